"""The HTTP proxy for one host, read without httpx, which fails on SOCKS proxies and on `[::1]` in `NO_PROXY`."""

import logging
import os
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

logger = logging.getLogger(__name__)


def find_proxy(host: str, port: int) -> str | None:
    """Return the URL of the HTTP proxy in `HTTPS_PROXY` or `ALL_PROXY`, unless `NO_PROXY` exempts `host`."""
    proxies = urllib.request.getproxies_environment()
    proxy = proxies.get("https") or proxies.get("all")
    exemptions = {"no": proxies.get("no", "").replace("[", "").replace("]", "")}
    if not proxy or any(urllib.request.proxy_bypass_environment(name, exemptions) for name in (host, f"{host}:{port}")):  # type: ignore[attr-defined]
        return None
    scheme, separator, _ = proxy.partition("://")
    if separator and scheme.lower() not in ("http", "https"):
        _warn_unsupported(scheme)
        return None
    return proxy if separator else f"http://{proxy}"


@cache
def _warn_unsupported(scheme: str) -> None:
    logger.warning(
        "The %s proxy in the environment is not supported, so the agent connects directly. "
        "Set HTTPS_PROXY to use an HTTP proxy.",
        scheme,
    )


@contextmanager
def disable_environment_proxies() -> Iterator[None]:
    """Make httpx clients that are created in the block ignore the environment's proxies."""
    saved = dict(os.environ)
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
