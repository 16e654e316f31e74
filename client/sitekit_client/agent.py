"""`agent`: one long-lived process that connects outward and answers with the installed ClientApp."""

import logging
import time

from sitekit.federation.roster import CoordinatorEndpoint
from sitekit.site.agent_status import AGENT_LOCK_NAME
from sitekit.site.directory import Site
from sitekit.system.locks import acquire_file_lock
from sitekit_calibration.errors import InputError
from sitekit_client.client_app import create_client_app, deliver_message
from sitekit_client.connection_errors import FleetConnectionError
from sitekit_client.enrollment import load_identity, read_pinned_roster
from sitekit_client.fleet_connection import FleetConnection, open_fleet_connection
from sitekit_client.request_handlers import Participant

logger = logging.getLogger(__name__)

_MIN_POLL_SECONDS = 0.05
_MAX_POLL_SECONDS = 1.0
_FIRST_RETRY_SECONDS = 0.25
_MAX_RETRY_SECONDS = 10.0
_MEMORY_RETENTION_SECONDS = 900


def run_agent(site: Site) -> None:
    """Answer the coordinator, retrying through outages. Exit if the site was never admitted or is off the roster."""
    participant = Participant(site, load_identity(site), lambda: read_pinned_roster(site))
    was_connected = False
    last_problem = ""
    retry_seconds = _FIRST_RETRY_SECONDS
    with acquire_file_lock(
        site.path / AGENT_LOCK_NAME, f"An agent is already running for {site.path}.", timeout_seconds=2
    ):
        participant.report_progress(connected=False, problem="The agent is connecting.")
        while coordinator := read_pinned_roster(site).coordinator:
            try:
                with open_fleet_connection(
                    coordinator, participant.identity.node_key, site.key_directory / "session"
                ) as connection:
                    participant.report_progress(connected=True, problem="")
                    logger.info("Connected to %s as %s.", coordinator.address, participant.identity.name)
                    was_connected, last_problem, retry_seconds = True, "", _FIRST_RETRY_SECONDS
                    _answer_messages(connection, participant, coordinator)
            except FleetConnectionError as error:
                participant.report_progress(connected=False, problem=str(error))
                if error.is_off_roster or (error.is_permanent and not was_connected):
                    raise InputError(str(error)) from None
                if str(error) != last_problem:
                    last_problem = str(error)
                    logger.warning("%s The agent keeps trying.", last_problem)
                retry_seconds = min(1.5 * retry_seconds, _MAX_RETRY_SECONDS)
                time.sleep(retry_seconds)


def _answer_messages(connection: FleetConnection, participant: Participant, coordinator: CoordinatorEndpoint) -> None:
    """Answer until `join` points the site at another coordinator."""
    app = create_client_app(participant, coordinator.address)
    last_message_time = time.monotonic()
    while True:
        if message := connection.receive_message():
            connection.send_reply(deliver_message(app, message))
            last_message_time = time.monotonic()
            continue
        # Requests come in bursts, so the poll interval grows with the idle time.
        idle_seconds = time.monotonic() - last_message_time
        poll_seconds = min(max(idle_seconds / 10, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
        if poll_seconds == _MAX_POLL_SECONDS and read_pinned_roster(participant.site).coordinator != coordinator:
            return
        if idle_seconds > _MEMORY_RETENTION_SECONDS:
            participant.release_memory()
        time.sleep(poll_seconds)
