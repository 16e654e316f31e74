"""The watcher's schedule. It polls, because a network share sends no notice of changes.

Runs that are changing are inspected at every poll. All others are visited in turn, with a fixed share of the time.
"""

import hashlib
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from sitekit.site.directory import Site
from sitekit.storage.outbox import requeue_rejected
from sitekit.system.locks import acquire_file_lock
from sitekit_calibration.errors import InputError
from sitekit_client.hl7_delivery import DirectoryDestination, start_delivery
from sitekit_client.watching.run_discovery import FileSignature, Run, RunIndex, compute_file_signature
from sitekit_client.watching.run_publisher import RunInputs, RunPublisher, WatchOptions
from sitekit_client.watching.run_state import WatchedRun, WatchedRuns

logger = logging.getLogger(__name__)

_RECENT_SECONDS = 86_400
_RETRY_SECONDS = 60
_SWEEP_TIME_SHARE = 0.004  # for each of the three sweeps
_MAX_SWEEP_CREDIT_SECONDS = 0.05
_ACTIVE_SECONDS = 300
_MAX_ACTIVE_RUNS = 3


class _Sweep[Item]:
    """Calls `visit` on each of `list_items()` in turn, within `_SWEEP_TIME_SHARE` of the elapsed time."""

    def __init__(self, list_items: Callable[[], Iterable[Item]], visit: Callable[[Item], object]) -> None:
        self._list_items = list_items
        self._visit = visit
        self._queue = deque[Item]()
        self._credit_seconds = _MAX_SWEEP_CREDIT_SECONDS
        self._last_time = time.monotonic()

    def visit_next_items(self) -> None:
        """Continue the current pass, or start the next."""
        start_time = time.monotonic()
        credit = min(
            self._credit_seconds + _SWEEP_TIME_SHARE * (start_time - self._last_time), _MAX_SWEEP_CREDIT_SECONDS
        )
        self._queue = self._queue or deque(self._list_items())
        while self._queue and time.monotonic() - start_time < credit:
            self._visit(self._queue.popleft())
        self._last_time = time.monotonic()
        self._credit_seconds = credit - (self._last_time - start_time)


class _Attempt(NamedTuple):
    """The `inputs` of a run, and the monotonic time from which it may be published with them."""

    inputs: RunInputs
    due_time: float


class Watcher:
    """Decides which runs to inspect and when to publish them."""

    def __init__(self, site: Site, options: WatchOptions, watcher_key: str) -> None:
        self._options = options
        self._states = WatchedRuns(site, watcher_key)
        self._publisher = RunPublisher(site, options, self._states)
        self._suspect_names: set[str] = set()  # to inspect at the next poll
        self._attempts: dict[str, _Attempt] = {}  # of runs that are settling, have failed or lack identifications
        self._recent_names: dict[str, float] = {}  # with the time of the last change, oldest first
        self._shared_signature = FileSignature("", 0)
        ignored_paths = [site.path, options.output_directory, options.identifications]
        ignored_paths += [
            destination.directory
            for destination in options.destinations
            if isinstance(destination, DirectoryDestination)
        ]
        self._index = RunIndex(
            options.directory.resolve(), {path.resolve() for path in ignored_paths if path}, self._suspect_names.add
        )
        self._index.refresh_directory(self._index.root)
        self._classify_existing_runs()
        self._sweeps: list[_Sweep[Any]] = [
            _Sweep(self._index.listings.keys, self._refresh_known_directory),
            _Sweep(self._recent_names.keys, self._inspect_run),
            _Sweep(self._index.runs.keys, self._inspect_run),
        ]

    def _classify_existing_runs(self) -> None:
        """Leave to the sweeps every run that appears not to have changed since it was handled."""
        if self._states.is_first_start:
            skipped = WatchedRun(handled_until=time.time() - _RECENT_SECONDS, is_skipped=True)
            self._states.save_states(dict.fromkeys(self._index.runs, skipped))
        for name, run in self._index.runs.items():
            state = self._get_state(name)
            if time.time() - state.changed_at < _RECENT_SECONDS:
                self._recent_names[name] = state.changed_at
                continue
            paths = [run.path, run.sources[-1], *self._publisher.list_own_identifications(run)]
            if compute_file_signature(paths).newest_time < (state.changed_at if state.spectra else state.handled_until):
                self._suspect_names.remove(name)

    def _get_state(self, name: str) -> WatchedRun:
        state = self._states.get_state(name)
        return WatchedRun() if state.is_skipped and self._options.includes_old_runs else state

    def poll_directory(self) -> bool:
        """Look for changes, publish the runs that have settled, and return whether any was due."""
        self._index.refresh_directory(self._index.root)
        for sweep in self._sweeps:
            sweep.visit_next_items()
        now = time.time()
        for name in [name for name, changed_at in self._recent_names.items() if now - changed_at > _RECENT_SECONDS]:
            del self._recent_names[name]
        if (path := self._options.identifications) and (
            signature := compute_file_signature([path])
        ) != self._shared_signature:
            self._shared_signature = signature
            self._suspect_names.update(self._recent_names, self._attempts)
        self._suspect_names.update(
            name
            for name, changed_at in list(self._recent_names.items())[-_MAX_ACTIVE_RUNS:]
            if now - changed_at < _ACTIVE_SECONDS
        )
        due_names = [name for name, attempt in self._attempts.items() if attempt.due_time <= time.monotonic()]
        for name in sorted(self._suspect_names.union(due_names)):
            self._inspect_run(name)
            self._suspect_names.discard(name)
            if name in due_names and name in self._attempts and self._attempts[name].due_time <= time.monotonic():
                self._publish_run(self._index.runs[name], self._attempts[name].inputs)
        return bool(due_names)

    def _refresh_known_directory(self, directory: Path) -> None:
        if directory in self._index.listings:
            self._index.refresh_directory(directory)

    def _inspect_run(self, name: str) -> None:
        """Start, keep or cancel the settling time of the run `name`."""
        if run := self._index.runs.get(name):
            self._refresh_known_directory(run.path)
        run = self._index.runs.get(name)
        try:
            inputs = self._publisher.inspect_inputs(run) if run else None
        except OSError:
            return
        if inputs is None or self._is_current(name, inputs):
            self._attempts.pop(name, None)
        elif name not in self._attempts or self._attempts[name].inputs != inputs:
            self._attempts[name] = _Attempt(inputs, time.monotonic() + self._options.settle_seconds)

    def _is_current(self, name: str, inputs: RunInputs) -> bool:
        state = self._get_state(name)
        own_newest_time = max(inputs.spectra.newest_time, 0 if inputs.is_shared else inputs.identifications.newest_time)
        if state.handled_until and own_newest_time <= state.handled_until:
            return True
        # A shared file that is replaced every day says nothing about an old run.
        ignores_file = inputs.is_shared and name not in self._recent_names
        return state.spectra == inputs.spectra.digest and (
            ignores_file or state.identifications == inputs.identifications.digest
        )

    def _publish_run(self, run: Run, inputs: RunInputs) -> None:
        is_only_new_run = not any(
            name != run.name and attempt.inputs.is_shared and not self._get_state(name).species
            for name, attempt in self._attempts.items()
        )
        try:
            is_published = self._publisher.publish_run(run, inputs, is_only_new_run=is_only_new_run)
        except (InputError, OSError) as error:
            self._attempts[run.name] = _Attempt(inputs, time.monotonic() + _RETRY_SECONDS)
            self._publisher.report_error(run, error)
            return
        if is_published:
            del self._attempts[run.name]
            self._recent_names.pop(run.name, None)
            self._recent_names[run.name] = self._get_state(run.name).changed_at
        else:
            logger.info("%s is waiting for its identifications.", run.name)
            self._attempts[run.name] = _Attempt(inputs, math.inf)


def watch_directory(site: Site, options: WatchOptions) -> None:
    """Publish the runs in `options.directory` until stopped."""
    directory, output_directory = options.directory.resolve(), options.output_directory.resolve()
    if not directory.is_dir():
        raise InputError(f"{options.directory} is not a directory.")
    if output_directory == directory:
        raise InputError("--out must be another directory than the one that is watched.")
    watcher_key = hashlib.sha256(repr((directory, output_directory)).encode()).hexdigest()[:12]
    with acquire_file_lock(
        site.path / f".watch-{watcher_key}", f"Another watcher is following {options.directory}.", timeout_seconds=2
    ):
        watcher = Watcher(site, options, watcher_key)
        output_directory.mkdir(parents=True, exist_ok=True)
        with site.begin_transaction() as database:
            for destination in options.destinations if options.resends_rejected else ():
                requeue_rejected(database, destination.name)
        delivery_events = [start_delivery(site, destination) for destination in options.destinations]
        logger.info("Watching %s.", options.directory)
        last_problem = ""
        while True:
            try:
                for event in delivery_events if watcher.poll_directory() else ():
                    event.set()
                last_problem = ""
            except (OSError, InputError) as error:  # the share is away, or the store is busy or damaged
                if str(error) != last_problem:
                    last_problem = str(error)
                    logger.warning("%s The watcher keeps trying.", last_problem)
            time.sleep(min(max(options.settle_seconds / 4, 0.1), 30))
