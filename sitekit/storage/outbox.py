"""The durable queue of results for delivery as HL7 messages."""

from enum import StrEnum
from typing import NamedTuple

from sitekit.storage.database import Database


class DeliveryState(StrEnum):
    """The state of one queued result. The values are stored."""

    PENDING = "pending"
    DELIVERED = "delivered"
    REJECTED = "rejected"


class OutboxEntry(NamedTuple):
    """One queued result. `detail` is the receiver's reason for a rejection."""

    destination: str
    prediction: int
    sample_id: str
    state: str
    detail: str


def enqueue_last_result(database: Database, destination: str, sample: int) -> None:
    """Queue the last result of the logged `sample` for `destination`, unless it has been queued before."""
    database.execute(
        """INSERT OR IGNORE INTO outbox (destination, prediction, state, detail)
        SELECT ?, max(id), 'pending', '' FROM predictions WHERE sample = ?""",
        (destination, sample),
    )


def list_undelivered(database: Database) -> list[OutboxEntry]:
    """Return every pending or rejected result, oldest first."""
    query = """SELECT destination, prediction, sample_id, state, detail FROM outbox
        CROSS JOIN predictions ON predictions.id = prediction
        CROSS JOIN predicted_samples AS logged ON logged.id = sample
        WHERE state != 'delivered' ORDER BY prediction"""
    return list(database.fetch_rows(OutboxEntry, query))


def record_delivery(database: Database, entry: OutboxEntry, state: DeliveryState, detail: str = "") -> None:
    """Set the state of `entry`."""
    statement = "UPDATE outbox SET state = ?, detail = ? WHERE destination = ? AND prediction = ?"
    database.execute(statement, (state, detail, entry.destination, entry.prediction))


def requeue_rejected(database: Database, destination: str) -> None:
    """Queue again what `destination` rejected, unless the sample has a later result that it must not overtake."""
    database.execute(
        """UPDATE outbox SET state = 'pending' WHERE destination = ? AND state = 'rejected' AND prediction = (
            SELECT max(id) FROM predictions WHERE sample = (SELECT sample FROM predictions WHERE id = prediction))""",
        (destination,),
    )
