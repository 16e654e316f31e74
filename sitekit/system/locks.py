"""Inter-process file locks, which the operating system releases when their holder exits."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from sitekit.system.files import PRIVATE_MODE
from sitekit_calibration.errors import InputError

logger = logging.getLogger(__name__)

_SILENT_WAIT_SECONDS = 1


@contextmanager
def acquire_file_lock(path: Path, busy_message: str, timeout_seconds: float = 0) -> Iterator[None]:
    """Hold the lock at `path`, or raise `InputError` with `busy_message` after `timeout_seconds`."""
    lock = FileLock(path, mode=PRIVATE_MODE)
    with suppress(Timeout):
        lock.acquire(min(timeout_seconds, _SILENT_WAIT_SECONDS))
    if not lock.is_locked:
        if timeout_seconds > _SILENT_WAIT_SECONDS:
            logger.info("%s Waiting for it.", busy_message)
        try:
            lock.acquire(timeout_seconds)
        except Timeout:
            raise InputError(f"{busy_message} Try again when it has finished.") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(path: Path) -> bool:
    """Return whether another holder has the lock at `path`."""
    try:
        with acquire_file_lock(path, ""):
            return False
    except InputError:
        return True
