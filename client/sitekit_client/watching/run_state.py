"""What the watcher has done with each run. It is kept in the site, because results may be taken away."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from sitekit.site.directory import Site
from sitekit.storage.watched_runs import read_watched_runs, write_watched_runs
from sitekit.system.hashing import hash_text

_STARTED_KEY = ""


@dataclass(frozen=True)
class WatchedRun:
    """The signatures of the files behind a run's last result, and the identifications that it has had.

    A run without a result has `handled_until`, the time up to which its files count as old. `species` is by a keyed
    hash of the sample id and spot, and `spot_file` is the hash of the shared file of spots that belongs to the run.
    """

    spectra: str = ""
    identifications: str = ""
    changed_at: float = 0
    handled_until: float = 0
    is_skipped: bool = False
    species: dict[str, tuple[str, bool, bool]] = field(default_factory=dict)
    spot_file: str = ""


class WatchedRuns:
    """The states of one watcher's runs, by run name."""

    def __init__(self, site: Site, watcher_key: str) -> None:
        self._site = site
        self._watcher_key = watcher_key
        with site.open_database() as database:
            self._encoded = read_watched_runs(database, watcher_key)

    @property
    def is_first_start(self) -> bool:
        """Whether the watcher has stored nothing yet."""
        return not self._encoded

    def get_state(self, name: str) -> WatchedRun:
        """Return the state of the run `name`."""
        return WatchedRun(**json.loads(self._encoded.get(hash_text(name).hex(), "{}")))

    def save_states(self, states: Mapping[str, WatchedRun]) -> None:
        """Store `states`, and that the watcher has started."""
        encoded = {hash_text(name).hex(): json.dumps(vars(state)) for name, state in states.items()} | {
            _STARTED_KEY: "{}"
        }
        with self._site.begin_transaction() as database:
            write_watched_runs(database, self._watcher_key, encoded)
        self._encoded |= encoded

    def is_spot_file_used(self, digest: str) -> bool:
        """Return whether the shared file of spots with `digest` belongs to some run."""
        return any(digest in state for state in self._encoded.values())
