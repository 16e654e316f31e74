"""A Grid that hands each message to a site's ClientApp in this process."""

import copy
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import override

from flwr.app import Message, RecordDict
from flwr.serverapp import Grid
from flwr.supercore.run import Run
from flwr.supercore.task_identity import TaskIdentity


class InProcessGrid(Grid):
    """Delivers each message by calling the function of its node."""

    def __init__(self, nodes: Mapping[int, Callable[[Message], Message]]) -> None:
        self._nodes = nodes
        self._run = Run.create_empty(1)
        self._sent: dict[str, Message] = {}
        # A Message cannot be made without these, which Flower's own runtime would set.
        TaskIdentity.run_id = TaskIdentity.task_id = TaskIdentity.node_id = 1

    @override
    def set_run(self, run: Run) -> None:
        self._run = run

    @property
    @override
    def run(self) -> Run:
        return self._run

    @override
    def create_message(
        self, content: RecordDict, message_type: str, dst_node_id: int, group_id: str, ttl: float | None = None
    ) -> Message:
        return Message(content, dst_node_id, message_type, ttl=ttl, group_id=group_id)

    @override
    def get_node_ids(self) -> Iterable[int]:
        return list(self._nodes)

    @override
    def push_messages(self, messages: Iterable[Message]) -> Iterable[str]:
        sent = {secrets.token_hex(32): message for message in messages}
        for message_id, message in sent.items():
            message.metadata.__dict__["_message_id"] = message_id
        self._sent |= sent
        return list(sent)

    @override
    def pull_messages(
        self, reply_to_message_ids: Iterable[str] | None = None, *, message_ids: Iterable[str] | None = None
    ) -> Iterable[Message]:
        # Messages are copied in both directions, so that neither side shares objects with the other.
        messages = [
            copy.deepcopy(self._sent.pop(message_id)) for message_id in reply_to_message_ids or message_ids or ()
        ]
        return [copy.deepcopy(self._nodes[message.metadata.dst_node_id](message)) for message in messages]

    @override
    def send_and_receive(self, messages: Iterable[Message], *, timeout: float | None = None) -> Iterable[Message]:
        return self.pull_messages(self.push_messages(messages))
