"""`serve`: on loopback, or on any other address with TLS, and always behind a token."""

import logging
import os
import secrets
import ssl
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import uvicorn
from cryptography import x509

from sitekit.site.directory import Site
from sitekit.system.scratch import remove_abandoned_directories
from sitekit.system.sockets import format_address, is_loopback, open_listener
from sitekit_calibration.errors import InputError
from sitekit_client.web.app import create_app

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """Where to listen, and whether every upload is already known to be the target organism."""

    host: str
    port: int
    certificate_path: Path | None = None
    key_path: Path | None = None
    species_confirmed: bool = False


def serve_site(site: Site, options: ServerOptions) -> None:
    """Serve until stopped. The token is `SITEKIT_TOKEN`, or else is generated and logged."""
    host = options.host
    if not (is_loopback(host) or options.certificate_path):
        raise InputError(
            f"Serving on {host} sends patient data over the network, so it needs TLS. Give --certificate and --key."
        )
    configured_token = os.environ.get("SITEKIT_TOKEN")
    token = configured_token or secrets.token_urlsafe(24)
    try:
        host_names = {"127.0.0.1", "localhost", host.lower(), *_read_certificate_names(options.certificate_path)}
        app = create_app(site, token, host_names, species_confirmed=options.species_confirmed)
        # An access log would record the token in the page's address.
        config = uvicorn.Config(
            app,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            proxy_headers=False,
            ssl_certfile=options.certificate_path,
            ssl_keyfile=options.key_path,
            timeout_graceful_shutdown=5,
        )
        config.load()
    except (ssl.SSLError, x509.ExtensionNotFound) as error:
        raise InputError(f"The TLS certificate or its key cannot be used: {error}.") from None
    remove_abandoned_directories(site.scratch_root)
    for module_name in ("sitekit.readers.bruker", "sitekit.spectra.preprocessing"):
        import_module(module_name)  # so that the first plate does not wait for it
    with open_listener(host, options.port) as listener:
        address = (
            f"{'https' if options.certificate_path else 'http'}://{format_address(host, listener.getsockname()[1])}/"
        )
        logger.info(
            "Open %s",
            f"{address} and enter the token in SITEKIT_TOKEN." if configured_token else f"{address}?token={token}",
        )
        uvicorn.Server(config).run([listener])


def _read_certificate_names(path: Path | None) -> set[str]:
    if path is None:
        return set()
    try:
        extensions = x509.load_pem_x509_certificate(path.read_bytes()).extensions
    except ValueError:
        raise InputError(f"{path} is not a certificate in PEM form.") from None
    return {str(name.value).lower() for name in extensions.get_extension_for_class(x509.SubjectAlternativeName).value}
