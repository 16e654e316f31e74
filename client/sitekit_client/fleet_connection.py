"""The agent's outbound connection. All of this side's use of Flower's private API is here."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import Message
from flwr.app.message import remove_content_from_message
from flwr.common.serde import message_to_proto
from flwr.proto.fleet_pb2 import ActivateNodeRequest, DeactivateNodeRequest, PullMessagesRequest, PushMessagesRequest
from flwr.proto.heartbeat_pb2 import SendNodeHeartbeatRequest
from flwr.proto.node_pb2 import Node
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
    no_object_id_recompute,
)
from flwr.supercore.inflatable.inflatable_protobuf_utils import (
    make_confirm_message_received_fn_protobuf,
    make_pull_object_fn_protobuf,
    make_push_object_fn_protobuf,
)
from flwr.supercore.inflatable.inflatable_utils import (
    ObjectPullError,
    ObjectPushError,
    pull_and_inflate_object_from_tree,
    push_objects,
)
from flwr.supercore.primitives.asymmetric import public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor

from sitekit.federation.roster import CoordinatorEndpoint
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit_calibration.errors import InputError
from sitekit_client.connection_errors import FleetConnectionError, explain_status, explain_transport_error
from sitekit_client.proxy_settings import disable_environment_proxies, find_proxy

_HEARTBEAT_TIMEOUT_SECONDS = 10  # the shortest that Flower accepts
_HEARTBEAT_INTERVAL_SECONDS = 5
_REQUEST_TIMEOUT_SECONDS = 300  # Flower rejects a signature that is older
_CONNECT_TIMEOUT_SECONDS = 30
_MAX_OBJECTS = 250  # of 5 MiB each; the paper's network has 95


class FleetConnection:
    """An active session of the node `node_id`."""

    def __init__(self, client: FleetHttpClient, node_id: int) -> None:
        self._client = client
        self._node = Node(node_id=node_id)

    def receive_message(self) -> Message | None:
        """Return the next message, if there is one."""
        client = self._client
        pulled = client.PullMessages(PullMessagesRequest(node=self._node))
        if not pulled.messages_list:
            return None
        run_id = pulled.messages_list[0].metadata.run_id
        tree = pulled.message_object_trees[0]
        if sum(1 for _ in iterate_object_tree(tree)) > _MAX_OBJECTS:
            raise FleetConnectionError(f"The coordinator sent a message of more than {_MAX_OBJECTS} objects.")
        with no_object_id_recompute():
            message = pull_and_inflate_object_from_tree(
                tree,
                make_pull_object_fn_protobuf(client.PullObject, self._node, run_id),
                make_confirm_message_received_fn_protobuf(client.ConfirmMessageReceived, self._node, run_id),
                return_type=Message,
                initial_backoff=0.02,
                backoff_cap=0.5,
            )
        message.metadata.__dict__["_message_id"] = tree.object_id
        return message

    def send_reply(self, reply: Message) -> None:
        """Announce `reply`, and upload its objects."""
        with no_object_id_recompute():
            reply.metadata.__dict__["_message_id"] = reply.object_id
            request = PushMessagesRequest(
                node=self._node,
                messages_list=[message_to_proto(remove_content_from_message(reply))],
                message_object_trees=[get_object_tree(reply)],
                clientapp_runtime_list=[0],
            )
            pushed = self._client.PushMessages(request)
            push_object = make_push_object_fn_protobuf(
                self._client.PushObject, self._node, reply.metadata.run_id, pushed.session_id
            )
            push_objects(get_all_nested_objects(reply), push_object, object_ids_to_push=set(pushed.objects_to_push))

    def send_heartbeats(self, stop_event: threading.Event) -> None:
        """Send heartbeats until `stop_event` is set. A failure is reported by the next poll."""
        request = SendNodeHeartbeatRequest(node=self._node, heartbeat_interval=_HEARTBEAT_TIMEOUT_SECONDS)
        while not stop_event.wait(_HEARTBEAT_INTERVAL_SECONDS):
            with suppress(httpx.HTTPError, RuntimeError, ValueError):
                self._client.SendNodeHeartbeat(request)


@contextmanager
def open_fleet_connection(
    coordinator: CoordinatorEndpoint, key: EllipticCurvePrivateKey, session_path: Path
) -> Iterator[FleetConnection]:
    """Connect, trusting only the federation's CA. Any failure in the block becomes a `FleetConnectionError`."""
    stop_event = threading.Event()
    with _create_client(coordinator, key) as client:
        try:
            # A killed agent's session would block this one until its heartbeat expired.
            _end_session(client, session_path)
            request = ActivateNodeRequest(
                public_key=public_key_to_bytes(key.public_key()), heartbeat_interval=_HEARTBEAT_TIMEOUT_SECONDS
            )
            node_id = client.ActivateNode(request).node_id
            write_file(session_path, str(node_id), mode=PRIVATE_MODE)
            connection = FleetConnection(client, node_id)
            threading.Thread(target=connection.send_heartbeats, args=(stop_event,), daemon=True).start()
            yield connection
        except httpx.HTTPStatusError as error:
            raise explain_status(error.response) from None
        except httpx.HTTPError as error:
            raise explain_transport_error(error, coordinator.address) from None
        except (ObjectPullError, ObjectPushError, ValueError, KeyError, TypeError) as error:
            raise FleetConnectionError(f"A message was not transferred completely ({type(error).__name__}).") from None
        finally:
            stop_event.set()
            client._client.timeout = httpx.Timeout(3)
            _end_session(client, session_path)


def _create_client(coordinator: CoordinatorEndpoint, key: EllipticCurvePrivateKey) -> FleetHttpClient:
    trust = ssl.create_default_context(cadata=coordinator.authority)
    with disable_environment_proxies():
        client = FleetHttpClient(
            f"https://{coordinator.address}",
            interceptors=[NodeAuthHttpInterceptor(key, key.public_key())],
            verify=trust,
        )
    client._client.close()
    try:
        # Unlike Flower's own client, this one follows no redirect, so the coordinator cannot point the agent elsewhere.
        timeout = httpx.Timeout(_REQUEST_TIMEOUT_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS)
        client._client = httpx.Client(
            verify=trust, timeout=timeout, trust_env=False, proxy=find_proxy(coordinator.host, coordinator.port)
        )
    except (ValueError, httpx.InvalidURL) as error:
        raise InputError(f"HTTPS_PROXY or ALL_PROXY is not a valid URL ({error}).") from None
    return client


def _end_session(client: FleetHttpClient, session_path: Path) -> None:
    with suppress(httpx.HTTPError, FileNotFoundError, ValueError):
        client.DeactivateNode(DeactivateNodeRequest(node_id=int(session_path.read_bytes())))
