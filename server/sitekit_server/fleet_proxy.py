"""The one public port: a reverse proxy that passes the Fleet calls of the roster's sites, and nothing else."""

import base64
import ssl
import time
from collections.abc import Iterable

import httpx
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from sitekit.federation.roster import PublicIdentity
from sitekit_server.superlink import PUBLIC_KEY_HEADER

_MAX_CONTROL_BYTES = 100_000
_MAX_OBJECT_BYTES = 6_000_000  # Flower sends arrays in chunks of 5 MiB
_CONTROL_CALLS = (
    "activate-node",
    "deactivate-node",
    "send-node-heartbeat",
    "pull-messages",
    "push-messages",
    "pull-object",
    "confirm-message-received",
)
_MAX_BYTES_BY_CALL = dict.fromkeys(_CONTROL_CALLS, _MAX_CONTROL_BYTES) | {"push-object": _MAX_OBJECT_BYTES}


class FleetProxy:
    """Forwards to the SuperLink at `upstream_address`, whose certificate `authority` has signed."""

    def __init__(self, upstream_address: str, authority: str) -> None:
        self.contact_times: dict[str, float] = {}
        self._names_by_key: dict[str, str] = {}
        trust = ssl.create_default_context(cadata=authority)
        self._upstream = httpx.AsyncClient(
            base_url=f"https://{upstream_address}", verify=trust, timeout=60, trust_env=False
        )
        self.app = Starlette(
            routes=[Route(f"/v1/fleet/{call}", self._forward_request, methods=["POST"]) for call in _MAX_BYTES_BY_CALL]
        )
        self.app.router.redirect_slashes = False

    def admit_sites(self, cards: Iterable[PublicIdentity]) -> None:
        """Pass only requests that claim a key of `cards`. The SuperLink verifies each one's signature."""
        self._names_by_key = {base64.b64encode(card.node_key.encode()).decode(): card.name for card in cards}

    async def _forward_request(self, request: Request) -> Response:
        call = request.scope["path"].rpartition("/")[2]
        name = self._names_by_key.get(request.headers.get(PUBLIC_KEY_HEADER, ""))
        if name is None:
            return PlainTextResponse("This key is not on the roster.", 403)
        body = bytearray()
        try:
            async for chunk in request.stream():
                body += chunk
                if len(body) > _MAX_BYTES_BY_CALL[call]:
                    return PlainTextResponse("The request is too large.", 413)
            headers = {
                key: value
                for key, value in request.headers.items()
                if key.startswith("flwr-") or key in ("content-type", "accept")
            }
            response = await self._upstream.post(f"/v1/fleet/{call}", content=bytes(body), headers=headers)
        except ClientDisconnect, httpx.TransportError:
            return PlainTextResponse("The call was not forwarded.", 502)
        if response.is_success:
            self.contact_times[name] = 0 if call == "deactivate-node" else time.time()
        return Response(response.content, response.status_code, media_type=response.headers.get("content-type"))
