"""Scratch directories that the next process removes if their owner is killed."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sitekit.system.locks import acquire_file_lock, is_locked


@contextmanager
def create_scratch_directory(root: Path) -> Iterator[Path]:
    """Yield a new directory below `root`, and delete it afterwards."""
    root.mkdir(0o700, exist_ok=True)
    remove_abandoned_directories(root)
    directory = root / secrets.token_hex(8)
    lock_path = directory.with_suffix(".lock")
    # The timeout covers another process that is probing the lock.
    with acquire_file_lock(lock_path, f"{directory} is in use.", timeout_seconds=1):
        directory.mkdir(0o700)
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)
            with suppress(OSError):
                lock_path.unlink()


def remove_abandoned_directories(root: Path) -> None:
    """Delete the scratch directories below `root` whose process has exited."""
    for directory in root.glob("*/"):
        lock_path = directory.with_suffix(".lock")
        if not is_locked(lock_path):
            shutil.rmtree(directory, ignore_errors=True)
            lock_path.unlink(missing_ok=True)
