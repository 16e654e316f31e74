"""Files, locks, processes, sockets, keys and clocks, with no domain knowledge."""
