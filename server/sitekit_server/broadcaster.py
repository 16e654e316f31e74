"""One message to every site and a reply from each, with timeouts, however sites disconnect and reconnect."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

from flwr.app import Message
from flwr.serverapp import Grid

from sitekit_calibration.errors import InputError

DEFAULT_TIMEOUT_SECONDS = 600.0
_STEP_TIMEOUT_FACTOR = 20  # a connected site may work on one step for this many timeouts
_MAX_FAILED_UPLOADS = 3  # by one site in one step, while it stays connected
_REPLY_POLL_SECONDS = 0.03
_PRESENCE_POLL_SECONDS = 0.5


class RunStoppedError(InputError):
    """The run cannot continue as it is. Its checkpoint is intact."""


class MessageLostError(Exception):
    """A site restarted, and Flower never delivers a message twice, so the step needs a new attempt."""


class Broadcaster:
    """Sends to `sites`, which maps node ids to names in the roster's order.

    `on_wait` is told which sites are awaited, and may raise `RunStoppedError`.
    """

    def __init__(
        self,
        grid: Grid,
        sites: Mapping[int, str],
        timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
        on_wait: Callable[[list[str]], None] = lambda _: None,
    ) -> None:
        self.grid = grid
        self.sites = sites
        self._timeout_seconds = timeout_seconds
        self._on_wait = on_wait
        self._sessions: dict[int, str] = {}  # as they were when the current messages were sent
        self._pulled_node = 0
        self._last_check_time = 0.0
        self.start_step()

    def start_step(self) -> None:
        """Restart the timeouts, which span all attempts at one step."""
        self._step_start_time = time.monotonic()
        self._last_seen_times: dict[int, float] = {}
        self._failed_uploads = Counter[int]()

    def broadcast_messages(self, create_messages: Callable[[], Iterable[Message]]) -> list[Message]:
        """Send the messages once every site is connected, and return the replies in the roster's order."""
        while len(sessions := self._check_sessions(self.sites)) < len(self.sites):
            time.sleep(_PRESENCE_POLL_SECONDS)
        self._sessions = sessions
        messages = list(create_messages())
        pending = dict(
            zip((message.metadata.dst_node_id for message in messages), self.grid.push_messages(messages), strict=True)
        )
        replies: dict[int, Message] = {}
        # After a loss the other replies are still collected, so that no site has two requests queued.
        while pending:
            # One site at a time, because a pull blocks during that site's upload and must be attributable to it.
            for self._pulled_node, message_id in list(pending.items()):
                for reply in self.grid.pull_messages([message_id]):
                    replies[self._pulled_node] = reply
                    del pending[self._pulled_node]
            for node in self._find_restarted_nodes(pending):
                del pending[node]
            time.sleep(_REPLY_POLL_SECONDS if pending else 0)
        self._count_failed_uploads([node for node, reply in replies.items() if reply.has_error()])
        if len(replies) < len(self.sites) or any(reply.has_error() for reply in replies.values()):
            raise MessageLostError
        return [replies[node] for node in self.sites]

    def is_upload_alive(self) -> bool:
        """Return whether the site whose reply is being pulled still has the session in which it began the upload."""
        return not self._find_restarted_nodes([self._pulled_node])

    def _find_restarted_nodes(self, nodes: Collection[int]) -> list[int]:
        if not nodes or time.monotonic() - self._last_check_time < _PRESENCE_POLL_SECONDS:
            return []
        sessions = self._check_sessions(nodes)
        return [node for node in nodes if sessions.get(node) != self._sessions[node]]

    def _count_failed_uploads(self, nodes: Iterable[int]) -> None:
        self._failed_uploads.update(nodes)
        if failed := [node for node, count in self._failed_uploads.items() if count >= _MAX_FAILED_UPLOADS]:
            raise RunStoppedError(
                f"{self._join_names(failed)} could not finish an upload in {_MAX_FAILED_UPLOADS} attempts. "
                "Check its connection."
            )

    def _check_sessions(self, awaited_nodes: Iterable[int]) -> dict[int, str]:
        """Return when each connected site last connected, and stop the run if one has timed out."""
        sessions = {
            node.node_id: node.last_activated_at for node in self.grid.get_nodes() if node.node_id in self.sites
        }
        now = self._last_check_time = time.monotonic()
        self._last_seen_times |= dict.fromkeys(sessions, now)
        absent = [node for node in self.sites if node not in sessions]
        if timed_out := [
            node
            for node in absent
            if now - self._last_seen_times.get(node, self._step_start_time) > self._timeout_seconds
        ]:
            raise RunStoppedError(
                f"{self._join_names(timed_out)} stayed away past the deadline of {self._timeout_seconds:g} seconds."
            )
        awaited = absent or list(awaited_nodes)
        if now - self._step_start_time > _STEP_TIMEOUT_FACTOR * self._timeout_seconds:
            raise RunStoppedError(
                f"{self._join_names(awaited)} gave no complete answer in {_STEP_TIMEOUT_FACTOR} times the deadline."
            )
        self._on_wait([self.sites[node] for node in awaited])
        return sessions

    def _join_names(self, nodes: Iterable[int]) -> str:
        return ", ".join(self.sites[node] for node in nodes)
