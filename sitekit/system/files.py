"""Atomic file writes: after a kill or a full disk, a file has either its old or its whole new content."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sitekit_calibration.errors import InputError

PRIVATE_MODE = 0o600
GROUP_READABLE_MODE = 0o640  # for outputs with sample ids, which a laboratory system may have to read
DEFAULT_MODE = 0o666
_TEMPORARY_SUFFIX = ".draft"


@contextmanager
def open_atomic_writer(path: Path, *, text: bool = False, mode: int = DEFAULT_MODE) -> Iterator[IO[Any]]:
    """Open a temporary file with permissions `mode`, and rename it to `path` when the block succeeds."""
    path.parent.mkdir(0o700 if mode == PRIVATE_MODE else 0o777, parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{secrets.token_hex(8)}{_TEMPORARY_SUFFIX}")
    try:
        with open(
            temporary_path,
            "x" if text else "xb",
            encoding="utf-8" if text else None,
            errors="backslashreplace" if text else None,
            newline="" if text else None,
            opener=lambda name, flags: os.open(name, flags, mode),
        ) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
        sync_directory(path.parent)
    finally:
        temporary_path.unlink(missing_ok=True)


def sync_directory(directory: Path) -> None:
    """Flush the entries of `directory`, so that a rename survives a power cut, where the file system supports it."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_temporary_files(directory: Path) -> None:
    """Delete what killed calls of `open_atomic_writer` left in `directory`."""
    for path in directory.glob(f".*{_TEMPORARY_SUFFIX}"):
        path.unlink(missing_ok=True)


@contextmanager
def mark_output_stale(path: Path) -> Iterator[None]:
    """Rename an existing `path` to `<name>.stale` while the block runs, and delete that if the block succeeds."""
    stale_path = path.with_name(f"{path.name}.stale")
    if path.is_file():
        path.replace(stale_path)
    yield
    stale_path.unlink(missing_ok=True)


def write_file(path: Path, content: str | bytes, *, mode: int = DEFAULT_MODE) -> None:
    """Replace `path` with `content` atomically."""
    with open_atomic_writer(path, text=isinstance(content, str), mode=mode) as file:
        file.write(content)


def require_distinct_output(output_path: Path | None, input_paths: Iterable[Path]) -> None:
    """Raise `InputError` if `output_path` is one of `input_paths`."""
    if (
        output_path
        and output_path.exists()
        and any(path.exists() and output_path.samefile(path) for path in input_paths)
    ):
        raise InputError(f"{output_path} is also an input, and would be overwritten. Give another output path.")


def escape_surrogates(name: str) -> str:
    """Escape the undecodable bytes of a file name, so that it can be stored and displayed."""
    return name.encode("utf-8", "backslashreplace").decode()
