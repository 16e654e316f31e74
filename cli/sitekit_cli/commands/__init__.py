"""The subcommands. Each imports its workflow when it runs, so that the others start quickly."""
