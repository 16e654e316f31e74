"""The two changes to Flower's private behaviour that the coordinator needs. As a script, it runs the SuperLink."""

import hmac
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, ObjectUnavailableError, pull_objects

from sitekit.system.processes import exit_with_parent

CONTROL_TOKEN_FILE_NAME = "control.token"


def supervise_uploads(is_upload_alive: Callable[[], bool]) -> None:
    """Make Flower's Grid wait for a reply's objects for exactly as long as `is_upload_alive` returns true.

    A reply is announced before its objects arrive. Flower would poll every 1 to 10 seconds, uninterruptibly.
    """
    from flwr.superlink.grid import http_grid

    def pull_while_alive(object_ids: list[str], pull_object_fn: Callable[[str], bytes]) -> dict[str, bytes]:
        lock = threading.Lock()

        def pull_object(object_id: str) -> bytes:
            try:
                return pull_object_fn(object_id)
            except ObjectUnavailableError:
                with lock:
                    if not is_upload_alive():
                        raise ObjectPullError(object_id, "the sender disconnected") from None
                raise

        return pull_objects(
            object_ids, pull_object, max_time=None, max_tries_per_object=None, initial_backoff=0.02, backoff_cap=0.3
        )

    http_grid.pull_objects = pull_while_alive  # type: ignore[attr-defined, assignment]


def require_control_token(token: str) -> None:
    """Make the Control API, which Flower leaves open by default, accept only the bearer `token`."""
    from flwr.superlink.auth_plugin import NoOpControlAuthnPlugin

    accept_any = NoOpControlAuthnPlugin.validate_tokens_in_metadata

    def validate_token(plugin: NoOpControlAuthnPlugin, metadata: Sequence[tuple[str, str | bytes]]) -> Any:
        is_valid = any(hmac.compare_digest(str(value).encode(), token.encode()) for _, value in metadata)
        return accept_any(plugin, metadata) if is_valid else (False, None)

    NoOpControlAuthnPlugin.validate_tokens_in_metadata = validate_token  # type: ignore[method-assign, assignment]


if __name__ == "__main__":
    from flwr.superlink.cli.flower_superlink import flower_superlink

    exit_with_parent(os.getppid())
    require_control_token(Path(CONTROL_TOKEN_FILE_NAME).read_text())
    flower_superlink()
