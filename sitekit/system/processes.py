"""Termination of child processes with their parent."""

import os
import threading
import time
from contextlib import suppress

_POLL_SECONDS = 0.3


def exit_with_parent(parent_pid: int) -> None:
    """Start a thread that exits this process when the process `parent_pid` has exited."""
    import psutil

    def wait_for_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
