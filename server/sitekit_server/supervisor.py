"""Applies what other commands change in the hub's directory to the running service."""

import json
import ssl
import time
from typing import NamedTuple

from sitekit.federation.roster import PublicIdentity
from sitekit.system.files import write_file
from sitekit.system.locks import is_locked
from sitekit_server.fleet_proxy import FleetProxy
from sitekit_server.hub import Hub
from sitekit_server.run_store import RunState, RunStore
from sitekit_server.superlink import SuperLink

_LAUNCH_TIMEOUT_SECONDS = 120


class _Launch(NamedTuple):
    run: RunStore
    attempts: int
    start_time: float


class Supervisor:
    """Keeps the roster, the certificate and the open run of `hub` in effect."""

    def __init__(self, hub: Hub, superlink: SuperLink, proxy: FleetProxy, tls_context: ssl.SSLContext | None) -> None:
        self._hub = hub
        self._superlink = superlink
        self._proxy = proxy
        self._tls_context = tls_context
        self._node_ids: dict[str, int] = {}  # by node key
        self._cards: tuple[PublicIdentity, ...] = ()
        self._certificate = hub.certificate_path.read_bytes()
        self._contact_times: dict[str, int] = {}
        self._launch: _Launch | None = None

    def sync_state(self) -> None:
        """Apply every change since the last call."""
        self._superlink.require_running()
        self._sync_roster()
        certificate = self._hub.certificate_path.read_bytes()
        if certificate != self._certificate and self._tls_context:
            self._tls_context.load_cert_chain(self._hub.certificate_path)
            self._certificate = certificate
        contact_times = {name: int(contact_time) for name, contact_time in self._proxy.contact_times.copy().items()}
        if contact_times != self._contact_times:
            write_file(self._hub.contact_times_path, json.dumps(contact_times))
            self._contact_times = contact_times
        run = RunStore.find_latest(self._hub)
        if run and run.read_record().is_open and not is_locked(self._hub.running_lock):
            self._launch_run(run)

    def _sync_roster(self) -> None:
        cards = self._hub.read_roster().cards
        if cards != self._cards:
            self._node_ids |= {
                card.node_key: self._superlink.register_node(card)
                for card in cards
                if card.node_key not in self._node_ids
            }
            write_file(
                self._hub.node_ids_path, json.dumps({card.name: self._node_ids[card.node_key] for card in cards})
            )
            self._proxy.admit_sites(cards)
            self._cards = cards

    def _launch_run(self, run: RunStore) -> None:
        """Start an open run that no process holds: a new one, or one that was interrupted."""
        record = run.read_record()
        if self._launch and self._launch[:2] == (run, record.attempts):
            if time.monotonic() - self._launch.start_time > _LAUNCH_TIMEOUT_SECONDS:
                run.update_open_record(
                    state=RunState.STOPPED, message="Flower did not start the run; see superlink.log."
                )
                self._launch = None
        elif record.is_open:
            self._superlink.start_run(run.path)
            self._launch = _Launch(run, record.attempts, time.monotonic())
