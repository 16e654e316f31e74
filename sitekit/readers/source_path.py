"""A path with its display name and cache key."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sitekit.readers.records import Acquisition, ExcludedSpectrum, SourceFormat
from sitekit.spectra.exclusions import SpectrumExcludedError
from sitekit.system.files import escape_surrogates
from sitekit_calibration.errors import InputError

_CONVERTED_ACQUISITION = re.compile(r"(?P<id>.+)_\d+_(?P<spot>[A-Z]{1,2}\d{1,2})_\d+_1SLin", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class SourcePath:
    """An absolute `path`. Inside a zip, whose extracted files get new paths and times, `archive_key` is stable."""

    path: Path
    display_name: str
    archive_key: str = ""

    @classmethod
    def from_path(cls, source: Path | str | SourcePath) -> SourcePath:
        """Wrap `source`, which must exist."""
        if isinstance(source, SourcePath):
            return source
        if not Path(source).exists():
            raise InputError(f"{source} does not exist.")
        absolute_path = Path(os.path.abspath(source))  # noqa: PTH100  # unlike resolve(), keeps a link's name
        return cls(absolute_path, escape_surrogates(str(Path(source))))

    def __truediv__(self, name: str) -> SourcePath:
        prefix = f"{self.display_name.rstrip('/')}/" if self.display_name else ""
        return SourcePath(
            self.path / name, prefix + escape_surrogates(name), self.archive_key and f"{self.archive_key}/{name}"
        )

    def compute_cache_key(self, *files: Path) -> str:
        """Return a string that changes when `files`, or by default this path, are modified."""
        if self.archive_key:
            return self.archive_key
        states = [f"{state.st_size}:{state.st_mtime_ns}" for state in map(Path.stat, files or [self.path])]
        return "|".join([str(self.path), *states])

    def get_ancestor(self, level_count: int) -> str:
        """Return the stable path of the directory `level_count` levels above."""
        stable_path = Path(self.archive_key or self.path)
        if level_count:
            stable_path = stable_path.parents[min(level_count, len(stable_path.parents)) - 1]
        return escape_surrogates(str(stable_path))

    def describe_file(self, source_format: SourceFormat = SourceFormat.TEXT, cache_key: str = "") -> Acquisition:
        """Describe this file. Its id is its name, or the `<id>` of `<id>_0_<spot>_<n>_1SLin`."""
        stem = escape_surrogates(self.path.stem)
        converted = _CONVERTED_ACQUISITION.fullmatch(stem)
        sample_id, spot = converted.groups() if converted else (stem, "")
        return Acquisition(
            source=self.display_name,
            sample_id=sample_id,
            run=escape_surrogates(self.path.parent.name),
            run_path=self.get_ancestor(1),
            path=self.path,
            format=source_format,
            cache_key=cache_key,
            spot=spot.upper(),
        )

    def exclude_file(self, error: SpectrumExcludedError | OSError) -> ExcludedSpectrum:
        """Record that this file is excluded because of `error`."""
        return ExcludedSpectrum.from_error(self.describe_file(), error)
