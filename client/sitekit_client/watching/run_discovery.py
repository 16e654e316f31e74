"""An index of the runs below a directory, which lists a directory again only when it has changed."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sitekit.readers.bruker_metadata import ACQUISITION_FILE_NAMES, SPOT_DIRECTORY
from sitekit.readers.discovery import IDENTIFICATIONS_STEM, SPECTRUM_SUFFIXES, TABLE_SUFFIXES, is_system_file
from sitekit.system.files import escape_surrogates
from sitekit.system.hashing import hash_text

_MAX_DEPTH = 8
_TIMESTAMP_RESOLUTION_SECONDS = 2  # on FAT and on some network shares


class FileSignature(NamedTuple):
    """A hash that changes when any of some files does, and the modification time of the newest."""

    digest: str
    newest_time: float


def compute_file_signature(paths: Iterable[Path | str]) -> FileSignature:
    """Combine the names, sizes and times of those of `paths` that exist."""
    states = []
    for path in sorted(map(str, paths)):
        with suppress(FileNotFoundError, NotADirectoryError):
            state = os.stat(path)  # noqa: PTH116  # a Path for each file would double the time
            states.append((path, state.st_size, state.st_mtime))
    return FileSignature(
        hash_text(repr(states)).hex() if states else "", max((state[2] for state in states), default=0)
    )


@dataclass(frozen=True)
class Run:
    """A directory of Bruker samples, a zip, or the loose spectrum files of one directory.

    `name` is unique below the watched directory. `metadata_files` are not spectra, but can change the ids.
    """

    name: str
    path: Path
    sources: tuple[Path, ...]
    identifications: Path | None = None
    metadata_files: tuple[Path, ...] = ()

    def compute_signature(self) -> FileSignature:
        """Return the signature of every file of the spectra."""
        paths: list[Path | str] = [path for path in (*self.sources, *self.metadata_files) if not path.is_dir()]
        for source in self.sources:
            for directory, _, names in os.walk(source):
                # Biotyper rewrites its status file long after the last spot.
                paths += (
                    f"{directory}{os.sep}{name}"
                    for name in names
                    if not is_system_file(name) and name != "statusInfo.json"
                )
        return compute_file_signature(paths)


@dataclass
class _Listing:
    modified_time: float | None  # None while a further change could get the same timestamp
    first_seen: tuple[float, float]  # a modification time, and the monotonic time at which it was first seen
    run_names: list[str]
    subdirectories: set[Path]


class RunIndex:
    """The runs below `root`, by name. `on_change` gets the name of each run that is found or listed differently."""

    def __init__(self, root: Path, ignored_paths: Collection[Path], on_change: Callable[[str], object]) -> None:
        self.root = root
        self.runs: dict[str, Run] = {}
        self.listings: dict[Path, _Listing] = {}
        self._ignored_paths = ignored_paths
        self._on_change = on_change

    def refresh_directory(self, directory: Path) -> None:
        """List `directory` and its new subdirectories, if it has changed. An unreadable root raises `OSError`."""
        try:
            modified_time = directory.stat().st_mtime
            listing = self.listings.get(directory)
            if listing is None or listing.modified_time != modified_time:
                self._list_directory(directory, modified_time)
        except OSError:
            if directory == self.root:
                raise
            self._remove_directory(directory)
            # It stays in the index, so that it is listed once it is readable.
            if directory.exists():
                self.listings[directory] = _Listing(None, (0, 0), [], set())

    def _list_directory(self, directory: Path, modified_time: float) -> None:
        previous = self.listings.get(directory) or _Listing(None, (0, 0), [], set())
        with os.scandir(directory) as iterator:
            entries = {entry.name: entry.is_dir() for entry in iterator if not is_system_file(entry.name)}
        if directory != self.root and any(map(_is_part_of_sample, entries)):
            # A directory that was empty has turned out to be a sample of its parent's run.
            self._remove_directory(directory)
            self._list_directory(directory.parent, directory.parent.stat().st_mtime)
            return
        paths = {directory / name: is_directory for name, is_directory in sorted(entries.items())}
        paths = {path: is_directory for path, is_directory in paths.items() if path not in self._ignored_paths}
        directories = [path for path, is_directory in paths.items() if is_directory]
        samples = [path for path in directories if path not in self.listings and _is_sample(path)]
        subdirectories = (
            set(directories) - set(samples) if len(directory.relative_to(self.root).parts) < _MAX_DEPTH else set()
        )

        first_seen = (
            previous.first_seen if previous.first_seen[0] == modified_time else (modified_time, time.monotonic())
        )
        is_final = max(time.time() - modified_time, time.monotonic() - first_seen[1]) > _TIMESTAMP_RESOLUTION_SECONDS
        runs = list(
            self._describe_runs(directory, samples, [path for path, is_directory in paths.items() if not is_directory])
        )
        listing = self.listings[directory] = _Listing(
            modified_time if is_final else None, first_seen, [run.name for run in runs], subdirectories
        )
        for name in set(previous.run_names) - set(listing.run_names):
            del self.runs[name]
        for run in runs:
            if self.runs.get(run.name) != run:
                self.runs[run.name] = run
                self._on_change(run.name)
        for path in previous.subdirectories - subdirectories:
            self._remove_directory(path)
        for path in sorted(subdirectories - self.listings.keys()):
            self.refresh_directory(path)

    def _describe_runs(self, directory: Path, samples: list[Path], files: list[Path]) -> Iterator[Run]:
        identifications = next((path for path in files if path.stem.lower() == IDENTIFICATIONS_STEM), None)
        files = [path for path in files if path != identifications]
        yield from (Run(self._name_run(path), path, (path,)) for path in files if path.suffix.lower() == ".zip")
        suffixes = (SPECTRUM_SUFFIXES if samples else SPECTRUM_SUFFIXES | TABLE_SUFFIXES) - {".zip"}
        if sources := (*samples, *(path for path in files if path.suffix.lower() in suffixes)):
            metadata_files = tuple(path for path in files if path.name == "runInfo.json")
            yield Run(self._name_run(directory), directory, sources, identifications, metadata_files)

    def _name_run(self, path: Path) -> str:
        parts = path.relative_to(self.root).parts
        name = escape_surrogates("__".join(parts) if parts else f"_{self.root.name}")
        is_taken = name in self.runs and self.runs[name].path != path
        return f"{name}-{hash_text(repr(parts)).hex()[:8]}" if is_taken else name

    def _remove_directory(self, directory: Path) -> None:
        if listing := self.listings.pop(directory, None):
            for name in listing.run_names:
                del self.runs[name]
            for path in listing.subdirectories:
                self._remove_directory(path)


def _is_part_of_sample(name: str) -> bool:
    return bool(SPOT_DIRECTORY.fullmatch(name)) or name.lower() in ACQUISITION_FILE_NAMES


def _is_sample(directory: Path) -> bool:
    try:
        return any(map(_is_part_of_sample, os.listdir(directory)))  # noqa: PTH208  # faster
    except OSError:
        return False
