"""`coordinator run`, `stop` and `status`, which communicate with `coordinator serve` through the hub's directory."""

import json
import logging
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from sitekit.federation.roster import format_fingerprint
from sitekit.system.locks import is_locked
from sitekit.training.network_spec import NETWORKS
from sitekit.training.settings import MAX_SEED, TrainingSettings
from sitekit.training.strategies import STRATEGIES
from sitekit_calibration.errors import InputError
from sitekit_server.broadcaster import DEFAULT_TIMEOUT_SECONDS
from sitekit_server.hub import Hub
from sitekit_server.run_store import STOP_REQUEST_MESSAGE, RunRecord, RunState, RunStore

logger = logging.getLogger(__name__)

_SERVICE_START_SECONDS = 20
_MAX_CONTACT_AGE_SECONDS = 12  # agents send a heartbeat every 5
_WAIT_NOTICE_SECONDS = 30


def conduct_run(
    hub: Hub,
    requested_settings: Mapping[str, Any],
    *,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    fresh: bool = False,
) -> Path:
    """Start a run with `requested_settings`, or resume a matching one, and return its directory once it ends."""
    settings = replace(TrainingSettings(secrets.randbelow(MAX_SEED)), **requested_settings)
    NETWORKS.get_extension(settings.network)
    STRATEGIES.get_extension(settings.strategy)
    _wait_for_service(hub, _SERVICE_START_SECONDS)
    with hub.acquire_change_lock():
        run = RunStore.find_latest(hub)
        roster_digest = hub.read_roster().compute_digest()
        last = run.read_record() if run else None
        is_resumable = (
            last is not None
            and not fresh
            and last.roster == roster_digest
            and requested_settings.items() <= vars(last.settings).items()
        )
        if last and last.is_open and not is_resumable:
            raise InputError("Another run is going on. Wait for it, or end it with: sitekit coordinator stop")
        if run and last and is_resumable and last.state is not RunState.FINISHED:
            logger.info("Resuming run %s after round %d.", run.path.name, last.round)
            run.stop_request_path.unlink(missing_ok=True)
            run.update_record(
                lambda record: (
                    replace(record, state=RunState.REQUESTED, timeout_seconds=timeout_seconds, message="")
                    if record.state is RunState.STOPPED
                    else record
                )
            )
        else:
            run = RunStore.create_run(hub, RunRecord(secrets.token_hex(8), roster_digest, settings, timeout_seconds))
            logger.info("Starting run %s with seed %d.", run.path.name, settings.seed)
    _wait_for_run(hub, run)
    return run.path


def _wait_for_service(hub: Hub, timeout_seconds: float) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not is_locked(hub.serving_lock):
        if time.monotonic() > deadline:
            raise InputError(
                f"The coordinator's service is not running. Start it with: sitekit coordinator serve {hub.path}"
            )
        time.sleep(0.3)


def _wait_for_run(hub: Hub, run: RunStore) -> None:
    logged_round = run.read_record().round
    last_log_time = time.monotonic()
    while (record := run.read_record()).is_open:
        if record.round != logged_round:
            logged_round, last_log_time = record.round, time.monotonic()
            logger.info(
                "Round %d is done."
                if logged_round
                else "The run restarts from round %d, because an earlier release began it.",
                logged_round,
            )
        elif time.monotonic() - last_log_time > _WAIT_NOTICE_SECONDS and record.waiting_for:
            last_log_time = time.monotonic()
            logger.info("Waiting for %s.", ", ".join(record.waiting_for))
        _wait_for_service(hub, record.timeout_seconds)
        time.sleep(0.1)
    if record.state is RunState.STOPPED:
        raise InputError(
            f"{record.message} The run stopped after round {record.round}. To resume it, run again: "
            f"sitekit coordinator run {hub.path}"
        )


def stop_run(hub: Hub) -> None:
    """Stop the open run, and wait until it has stopped."""
    run = RunStore.find_latest(hub)
    if run is None or not run.read_record().is_open:
        raise InputError("No run is going on.")
    run.stop_request_path.touch()
    while is_locked(hub.running_lock):
        time.sleep(0.2)
    run.update_open_record(state=RunState.STOPPED, message=STOP_REQUEST_MESSAGE)


@dataclass(frozen=True, kw_only=True)
class HubStatus:
    """The coordinator's state, and its latest run."""

    address: str
    fingerprint: str
    serving: bool
    certificate_expires: date
    sites: list[str]
    connected: list[str]
    run: RunRecord | None
    round: int | None


def get_hub_status(hub: Hub) -> HubStatus:
    """Describe `hub`."""
    roster = hub.read_roster()
    is_serving = is_locked(hub.serving_lock)
    contact_times: dict[str, float] = (
        json.loads(hub.contact_times_path.read_bytes()) if is_serving and hub.contact_times_path.exists() else {}
    )
    run = RunStore.find_latest(hub)
    record = run.read_record() if run else None
    return HubStatus(
        address=hub.read_endpoint().address,
        fingerprint=format_fingerprint(roster),
        serving=is_serving,
        certificate_expires=hub.read_certificate_expiry().date(),
        sites=roster.names,
        connected=[
            name for name in roster.names if time.time() - contact_times.get(name, 0) < _MAX_CONTACT_AGE_SECONDS
        ],
        run=record,
        round=record.round if record else None,
    )
