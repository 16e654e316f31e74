"""The watcher's progress."""

from collections.abc import Mapping

from sitekit.storage.database import Database


def read_watched_runs(database: Database, watcher: str) -> dict[str, str]:
    """Return the state of each run that `watcher` has handled, by the hash of its name."""
    return dict(database.execute("SELECT run, state FROM watched_runs WHERE watcher = ?", (watcher,)))


def write_watched_runs(database: Database, watcher: str, states: Mapping[str, str]) -> None:
    """Set the `states` of runs of `watcher`."""
    rows = [(watcher, run, state) for run, state in states.items()]
    database.execute_many("REPLACE INTO watched_runs (watcher, run, state) VALUES (?, ?, ?)", rows)
