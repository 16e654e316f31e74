"""Delivery of the site's queued results, in order, to a directory or an MLLP listener."""

import asyncio
import logging
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from hl7.exceptions import HL7Exception
from hl7.mllp import InvalidBlockError, open_hl7_connection

from sitekit.prediction.hl7_output import ENCODING, compute_control_id, encode_message, write_message_file
from sitekit.prediction.results import Result
from sitekit.site.directory import Site
from sitekit.site.settings import Hl7Settings
from sitekit.storage.outbox import DeliveryState, list_undelivered, record_delivery
from sitekit.storage.results import ResultFilter
from sitekit.system.files import escape_surrogates
from sitekit.system.sockets import format_address
from sitekit.targets import Target
from sitekit.workflows.list_results import list_results
from sitekit_calibration.errors import InputError

logger = logging.getLogger(__name__)

_FIRST_RETRY_SECONDS = 0.5
_MAX_RETRY_SECONDS = 15
_IDLE_POLL_SECONDS = 30
_ACCEPTED_CODES = ("AA", "CA")
_REJECTED_CODES = ("AE", "AR", "CE", "CR")
_MAX_DETAIL_LENGTH = 300


class Destination(Protocol):
    """A receiver of HL7 messages."""

    @property
    def name(self) -> str:
        """The key of its queue."""

    def send_result(self, result: Result, target: Target, settings: Hl7Settings) -> str | None:
        """Send `result`, and return the reason if it is rejected. Raise `OSError` if it must be sent again."""


@dataclass(frozen=True)
class DirectoryDestination:
    """A directory that gets one file for each message."""

    directory: Path

    @property
    def name(self) -> str:
        """The directory's absolute path."""
        return escape_surrogates(str(self.directory.resolve()))

    def send_result(self, result: Result, target: Target, settings: Hl7Settings) -> None:
        """Write the message of `result`."""
        write_message_file(self.directory, result, target, settings)


@dataclass(frozen=True)
class MllpDestination:
    """An MLLP listener. Each message has its own connection, so a late acknowledgement cannot be misattributed."""

    host: str
    port: int

    @classmethod
    def from_address(cls, address: str) -> MllpDestination:
        """Parse `HOST:PORT`."""
        with suppress(ValueError):
            parts = urlsplit(f"//{address}")
            if parts.hostname and parts.port:
                return cls(parts.hostname, parts.port)
        raise InputError(f"--mllp must be HOST:PORT, got {address!r}.")

    @property
    def name(self) -> str:
        """The listener's address."""
        return format_address(self.host, self.port)

    def send_result(self, result: Result, target: Target, settings: Hl7Settings) -> str | None:
        """Send the message of `result`, and wait for its acknowledgement."""
        exchange = self._exchange_message(encode_message(result, target, settings), compute_control_id(result))
        try:
            return asyncio.run(asyncio.wait_for(exchange, settings.timeout_seconds))
        except TimeoutError:
            raise ConnectionError(f"no acknowledgement in {settings.timeout_seconds:g} seconds") from None
        except (EOFError, HL7Exception, InvalidBlockError, LookupError, ValueError) as error:
            raise ConnectionError(f"no valid acknowledgement ({type(error).__name__})") from None

    async def _exchange_message(self, message: bytes, control_id: str) -> str | None:
        reader, writer = await open_hl7_connection(self.host, self.port, encoding=ENCODING, encoding_errors="replace")
        with closing(writer):
            writer.writeblock(message)
            await writer.drain()
            reply = await reader.readmessage()
        code, acknowledged_id, text, *_ = (*map(str, reply.segment("MSA")[1:]), "", "", "")
        if code in _ACCEPTED_CODES and acknowledged_id == control_id:
            return None
        # A listener that cannot parse a message cannot repeat its control id.
        if code in _REJECTED_CODES and acknowledged_id in (control_id, ""):
            errors = (str(segment) for segment in reply if str(segment[0]) == "ERR")
            return " ".join([code, text, *errors]).strip()[:_MAX_DETAIL_LENGTH]
        raise ConnectionError(f"the acknowledgement has the code {code!r} and the control id {acknowledged_id!r}")


def deliver_pending(site: Site, destination: Destination) -> None:
    """Send the pending results of `destination`, oldest first, until one must be sent again."""
    settings = site.read_settings().hl7
    target = site.read_target()
    with site.open_database() as database:
        entries = [
            entry
            for entry in list_undelivered(database)
            if (entry.destination, entry.state) == (destination.name, DeliveryState.PENDING)
        ]
    for entry in entries:
        # There is no result if its patient has been erased since.
        for result in list_results(site, ResultFilter(result_id=entry.prediction)):
            rejection = destination.send_result(result, target, settings)
            if rejection:
                logger.warning("%s rejected the result of %s: %s", destination.name, result.sample_id, rejection)
            with site.begin_transaction() as database:
                record_delivery(
                    database, entry, DeliveryState.REJECTED if rejection else DeliveryState.DELIVERED, rejection or ""
                )


def start_delivery(site: Site, destination: Destination) -> threading.Event:
    """Deliver in a thread, so that a slow receiver delays no prediction. Set the returned event after queueing."""
    has_new_results = threading.Event()

    def deliver_forever() -> None:
        retry_seconds = _FIRST_RETRY_SECONDS
        last_problem = ""
        while True:
            has_new_results.clear()
            try:
                deliver_pending(site, destination)
            except (OSError, InputError) as error:
                if str(error) != last_problem:
                    last_problem = str(error)
                    logger.warning("Cannot deliver to %s: %s. The results stay queued.", destination.name, error)
                time.sleep(retry_seconds)
                retry_seconds = min(1.5 * retry_seconds, _MAX_RETRY_SECONDS)
            else:
                retry_seconds = _FIRST_RETRY_SECONDS
                last_problem = ""
                has_new_results.wait(_IDLE_POLL_SECONDS)

    threading.Thread(target=deliver_forever, daemon=True).start()
    return has_new_results
