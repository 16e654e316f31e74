"""The site's alarms, and the models that have cleared them."""

from datetime import date
from typing import NamedTuple

from sitekit.storage.database import Database


class AlarmRow(NamedTuple):
    """A broken error limit of the class `result`."""

    id: int | None
    result: int
    raised_at: str
    day: date  # the estimated start of the break
    error_limit: float
    errors: int
    isolates: int
    first_prediction: int  # at which the evidence was sufficient
    last_prediction: int | None


_ALARM_QUERY = f"SELECT {', '.join(AlarmRow._fields)} FROM alarms"


def list_alarms(database: Database, result: int) -> list[AlarmRow]:
    """Return every alarm of the class `result`, oldest first."""
    return list(database.fetch_rows(AlarmRow, f"{_ALARM_QUERY} WHERE result = ? ORDER BY id", (result,)))


def list_active_alarms(database: Database, model: int | None) -> list[AlarmRow]:
    """Return the latest alarm of each class, unless `model` has cleared it."""
    query = f"""{_ALARM_QUERY} WHERE id IN (SELECT max(id) FROM alarms GROUP BY result)
        AND id NOT IN (SELECT alarm FROM alarm_clearances WHERE model = ?) ORDER BY result DESC"""
    return list(database.fetch_rows(AlarmRow, query, (model,)))


def write_alarm(database: Database, alarm: AlarmRow) -> None:
    """Insert `alarm` if it has no id, or update its evidence."""
    if alarm.id is None:
        database.insert_row("alarms", alarm._asdict())
    else:
        statement = "UPDATE alarms SET day = :day, errors = :errors, isolates = :isolates WHERE id = :id"
        database.execute(statement, alarm._asdict())


def delete_alarm(database: Database, alarm: AlarmRow) -> None:
    """Delete an alarm whose labels have been corrected."""
    database.execute("DELETE FROM alarms WHERE id = ?", (alarm.id,))


def record_clearance(database: Database, alarm: AlarmRow, model: int, last_prediction: int) -> None:
    """Record that `model` holds the limit of `alarm`, which ends its period at `last_prediction` if it is open."""
    database.insert_row("alarm_clearances", {"alarm": alarm.id, "model": model}, "INSERT OR IGNORE")
    statement = "UPDATE alarms SET last_prediction = ? WHERE id = ? AND last_prediction IS NULL"
    database.execute(statement, (last_prediction, alarm.id))
