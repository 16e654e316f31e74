"""Opening zip files within size limits."""

import lzma
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

MAX_ZIP_MEMBERS = 300_000
MAX_EXTRACTED_BYTES = 10_000_000_000
_MAX_COMPRESSION_RATIO = 100  # spectra compress about threefold
_RATIO_EXEMPT_BYTES = 100_000_000
_MAX_CENTRAL_DIRECTORY_BYTES = 400 * MAX_ZIP_MEMBERS
ZIP_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


class ZipTooLargeError(Exception):
    """A zip file exceeds its quota."""


@dataclass
class ExtractionQuota:
    """The members and bytes that one zip, with the zips nested in it, may still extract."""

    member_count: int = MAX_ZIP_MEMBERS
    byte_count: int = MAX_EXTRACTED_BYTES


def read_central_directory_size(path: Path) -> tuple[int, int]:
    """Return the member count and the byte size of the central directory, without loading it."""
    with path.open("rb") as file:
        # The public API loads every member before it can count them.
        end_record = zipfile._EndRecData(file)  # type: ignore[attr-defined]
    return (end_record[4], end_record[5]) if end_record else (0, 0)


def open_zip(path: Path, quota: ExtractionQuota) -> zipfile.ZipFile:
    """Open the zip at `path` and subtract its size from `quota`.

    Raises `ZipTooLargeError`, or one of `ZIP_DAMAGE_ERRORS`.
    """
    member_count, directory_bytes = read_central_directory_size(path)
    if member_count > quota.member_count or directory_bytes > _MAX_CENTRAL_DIRECTORY_BYTES:
        raise ZipTooLargeError(f"the zip has more than the limit of {MAX_ZIP_MEMBERS:,} members")
    archive = zipfile.ZipFile(path)
    byte_count = sum(member.file_size for member in archive.infolist())
    limit = min(quota.byte_count, max(_RATIO_EXEMPT_BYTES, _MAX_COMPRESSION_RATIO * path.stat().st_size))
    if byte_count > limit:
        archive.close()
        raise ZipTooLargeError(f"the zip extracts to {byte_count:,} bytes, and its limit is {limit:,}")
    quota.member_count -= len(archive.infolist())
    quota.byte_count -= byte_count
    return archive


def split_relative_path(name: str) -> tuple[str, ...]:
    """Split an untrusted relative path into its parts, or return none if it could escape its directory."""
    path = PureWindowsPath(name)
    is_unsafe = path.anchor or "\0" in name or any(not part.strip(". ") or part[1:2] == ":" for part in path.parts)
    return () if is_unsafe else path.parts
