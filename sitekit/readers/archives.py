"""Extraction of zip files into a temporary directory."""

import errno
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.system.zip_files import ZIP_DAMAGE_ERRORS, ExtractionQuota, ZipTooLargeError, open_zip, split_relative_path


def open_archive(path: Path, quota: ExtractionQuota) -> zipfile.ZipFile:
    """Open the zip at `path` within `quota`, or raise `SpectrumExcludedError`."""
    try:
        return open_zip(path, quota)
    except ZipTooLargeError as error:
        raise SpectrumExcludedError(ExclusionReason.TOO_LARGE, str(error)) from None
    except ZIP_DAMAGE_ERRORS:
        raise SpectrumExcludedError(ExclusionReason.TRUNCATED, "the zip is truncated or damaged") from None


def extract_archive(archive: zipfile.ZipFile, directory: Path) -> Iterator[tuple[str, SpectrumExcludedError]]:
    """Write every member as a regular file below `directory`, and yield the name and error of each that fails."""
    directory.mkdir(parents=True)
    for member in archive.infolist():
        if not member.filename.endswith(("/", "\\")):
            try:
                _extract_member(archive, member, directory)
            except SpectrumExcludedError as error:
                yield member.filename, error


def _extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, directory: Path) -> None:
    parts = split_relative_path(member.filename)
    if not parts:
        raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "its path leads outside the zip")
    if member.flag_bits & 1:
        raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "it is encrypted; extract the zip first")
    destination = directory.joinpath(*parts)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as compressed_file, destination.open("xb") as file:
            shutil.copyfileobj(compressed_file, file)
    except ZIP_DAMAGE_ERRORS:
        destination.unlink(missing_ok=True)
        raise SpectrumExcludedError(ExclusionReason.TRUNCATED, "this member of the zip is damaged") from None
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE, f"this member of the zip cannot be extracted ({error.strerror})"
        ) from None
