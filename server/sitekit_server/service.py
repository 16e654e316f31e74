"""`coordinator serve`: the public proxy, the SuperLink, and whichever run is open in the hub's directory."""

import asyncio
import logging
from datetime import UTC, datetime

import uvicorn

from sitekit.system.locks import acquire_file_lock
from sitekit.system.sockets import is_loopback, open_listener
from sitekit_calibration.errors import InputError
from sitekit_server.fleet_proxy import FleetProxy
from sitekit_server.hub import Hub
from sitekit_server.superlink import start_superlink
from sitekit_server.supervisor import Supervisor

logger = logging.getLogger(__name__)

_RENEWAL_NOTICE_DAYS = 60
_SYNC_INTERVAL_SECONDS = 0.25


def serve_coordinator(hub: Hub, bind_address: str | None = None) -> None:
    """Serve until stopped. By default it binds all addresses, unless the hub's host is loopback."""
    endpoint = hub.read_endpoint()
    _check_certificate(hub)
    any_address = "::" if ":" in endpoint.host else "0.0.0.0"
    with (
        open_listener(
            bind_address or (endpoint.host if is_loopback(endpoint.host) else any_address), endpoint.port
        ) as listener,
        acquire_file_lock(hub.serving_lock, f"A coordinator is already serving {hub.path}.", timeout_seconds=1),
        start_superlink(hub) as superlink,
    ):
        proxy = FleetProxy(superlink.address, superlink.authority)
        config = uvicorn.Config(
            proxy.app,
            ssl_certfile=hub.certificate_path,
            log_level="error",
            server_header=False,
            ws="none",
            limit_concurrency=1000,
            timeout_keep_alive=30,
            timeout_graceful_shutdown=2,
            proxy_headers=False,
        )
        config.load()
        supervisor = Supervisor(hub, superlink, proxy, config.ssl)
        supervisor.sync_state()
        logger.info("The coordinator is serving %s.", endpoint.address)

        async def serve_and_supervise() -> None:
            server_task = asyncio.create_task(uvicorn.Server(config).serve([listener]))
            while not (await asyncio.wait([server_task], timeout=_SYNC_INTERVAL_SECONDS))[0]:
                await asyncio.to_thread(supervisor.sync_state)

        asyncio.run(serve_and_supervise())


def _check_certificate(hub: Hub) -> None:
    expiry = hub.read_certificate_expiry()
    advice = f"Renew it with: sitekit coordinator renew {hub.path}"
    if expiry < datetime.now(UTC):
        raise InputError(f"The coordinator's certificate expired on {expiry.date()}. {advice}")
    if (expiry - datetime.now(UTC)).days < _RENEWAL_NOTICE_DAYS:
        logger.warning("The coordinator's certificate expires on %s. %s", expiry.date(), advice)
