"""Typed requests to every site, and validation of their responses."""

from collections.abc import Iterable

from flwr.app import Message, MessageType

from sitekit.federation.codec import MalformedMessageError, decode_response, encode_request
from sitekit.federation.limits import PROTOCOL_VERSION
from sitekit.federation.requests import Request
from sitekit.federation.responses import DescriptionResponse, FailureCode, FailureResponse, ProtocolMismatch, Response
from sitekit_server.broadcaster import Broadcaster, MessageLostError, RunStoppedError


def request_all[Body](
    broadcaster: Broadcaster, request: Request, expected_type: type[Body], message_type: str = MessageType.QUERY
) -> list[tuple[Body, Response]]:
    """Send `request` to every site, and return their responses in the roster's order."""
    content = encode_request(request)
    replies = broadcaster.broadcast_messages(
        lambda: [Message(content, node, message_type) for node in broadcaster.sites]
    )
    return read_responses(broadcaster.sites.values(), replies, expected_type)


def read_responses[Body](
    names: Iterable[str], replies: Iterable[Message], expected_type: type[Body]
) -> list[tuple[Body, Response]]:
    """Decode each site's reply. Anything but an `expected_type` stops the run and names the site."""
    responses: list[tuple[Body, Response]] = []
    problems = []
    has_stale_key = False
    for name, reply in zip(names, replies, strict=True):
        try:
            response = decode_response(reply.content)
        except MalformedMessageError:
            problems.append(f"{name} sent a reply of the wrong shape.")
            continue
        match response.body:
            case FailureResponse(code=FailureCode.STALE_KEY):
                has_stale_key = True
            case ProtocolMismatch(protocol=version):
                problems.append(_describe_mismatch(name, version))
            case FailureResponse(code=FailureCode.BAD_REQUEST) if expected_type is DescriptionResponse:
                problems.append(_describe_mismatch(name, 1))  # version 1 rejects the field that states the version
            case FailureResponse(code=code):
                problems.append(f"{name} {code.value}.")
            case body if isinstance(body, expected_type):
                responses.append((body, response))
            case _:
                problems.append(f"{name} sent a reply of the wrong kind.")
    if problems:
        raise RunStoppedError(" ".join(problems))
    if has_stale_key:
        raise MessageLostError
    return responses


def _describe_mismatch(name: str, version: int) -> str:
    return (
        f"{name} uses protocol version {version}, but the coordinator uses version {PROTOCOL_VERSION}. "
        "Install the same release of sitekit on both."
    )
