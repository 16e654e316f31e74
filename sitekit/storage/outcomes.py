"""Logged predictions joined to their AST results."""

import json
import math
from datetime import date
from typing import Literal, NamedTuple

import numpy as np

from sitekit.storage.database import Database
from sitekit_calibration.arrays import BoolArray, FloatArray, IndexArray


class LabelLink(NamedTuple):
    """The label of a logged sample. All fields are None if it has none."""

    label: int | None = None
    label_import: int | None = None
    ast_result: int | None = None
    patient: bytes | None = None
    episode: bytes | None = None
    specimen: str | None = None
    label_day: str | None = None


class LinkedSample(NamedTuple):
    """A logged sample with its current label."""

    id: int
    run: int
    day: date | None
    instrument: str
    after_import: int  # of its first result
    is_confirmed: bool
    link: LabelLink


def list_changed_predicted_ids(database: Database) -> list[str]:
    """Return the `changed_ids` that are in the log, and that have or had a label."""
    return database.fetch_column(
        """SELECT sample_id FROM changed_ids AS changed WHERE EXISTS (
            SELECT 1 FROM predicted_samples WHERE sample_id = changed.sample_id COLLATE NOCASE
            AND +sample_id = changed.sample_id
            AND (label IS NOT NULL OR patient IS NOT NULL OR changed.sample_id IN (SELECT predicted_id FROM labels)))"""
    )


def list_linked_samples(database: Database, sample_id: str) -> list[LinkedSample]:
    """Return the logged samples with exactly `sample_id`, oldest first."""
    query = f"""SELECT logged.id, run, day, instrument, min(after_import), max(is_confirmed),
            {", ".join(LabelLink._fields)}
        FROM predicted_samples AS logged JOIN predictions ON sample = logged.id
        WHERE sample_id = ?1 COLLATE NOCASE AND +sample_id = ?1 GROUP BY logged.id"""
    return [
        LinkedSample(
            row_id, run, day and date.fromisoformat(day), instrument, after_import, is_confirmed, LabelLink(*link)
        )
        for row_id, run, day, instrument, after_import, is_confirmed, *link in database.execute(query, (sample_id,))
    ]


class StoredUse(NamedTuple):
    """A stored spectrum that uses the same id as a logged sample."""

    digest: bytes
    run_key: str
    day: date | None


def list_stored_uses(database: Database, sample_id: str) -> list[StoredUse]:
    """Return the stored spectra with `sample_id`."""
    return list(
        database.fetch_rows(StoredUse, "SELECT digest, run_key, day FROM spectra WHERE sample_id = ?", (sample_id,))
    )


def write_label_link(database: Database, sample: int, link: LabelLink) -> None:
    """Set the label of the logged `sample`."""
    assignments = ", ".join(f"{name} = ?" for name in LabelLink._fields)
    database.execute(f"UPDATE predicted_samples SET {assignments} WHERE id = ?", (*link, sample))


class ScoredPrediction(NamedTuple):
    """The fields of a result that determine an outcome."""

    id: int
    reported_at: str
    after_import: int
    model: int
    score: float
    probability: float
    decision: int
    model_decision: int | None
    signed_decision: int | None
    very_major_limit: float | None
    major_limit: float | None


def list_scored_predictions(database: Database, sample: int) -> list[ScoredPrediction]:
    """Return the results of `sample` that have a probability, oldest first."""
    query = (
        f"SELECT {', '.join(ScoredPrediction._fields)} FROM predictions WHERE sample = ? AND probability IS NOT NULL"
    )
    return list(database.fetch_rows(ScoredPrediction, query, (sample,)))


class Outcome(NamedTuple):
    """One labelled isolate; see the table `outcomes`. The two errors are None if it is not monitored."""

    prediction: int
    label: int
    label_import: int
    known_after: int
    result: int
    day: date
    error_limit: float | None
    is_error: bool | None
    is_signed_error: bool | None
    sample_id: str
    patient: bytes | None
    episode: bytes | None
    specimen: str
    instrument: str
    model: int
    score: float
    probability: float
    decision: int  # as reported: wrong if any result was, else a call if any result was
    is_counted: bool = False


_OUTCOME_QUERY = f"SELECT {', '.join(Outcome._fields)} FROM outcomes"


def find_outcomes(database: Database, column: Literal["sample_id", "patient"], value: str | bytes) -> list[Outcome]:
    """Return the outcomes whose `column` is `value`, in the order in which they became known."""
    query = f"{_OUTCOME_QUERY} WHERE {column} = ? ORDER BY known_after, prediction"
    return list(database.fetch_rows(Outcome, query, (value,)))


def write_outcome(database: Database, outcome: Outcome) -> None:
    """Insert or replace `outcome`."""
    database.insert_row("outcomes", outcome._asdict(), "REPLACE")


def delete_outcome(database: Database, prediction: int) -> None:
    """Delete the outcome of `prediction`."""
    database.execute("DELETE FROM outcomes WHERE prediction = ?", (prediction,))


class ErrorSequence(NamedTuple):
    """One class's monitored outcomes, in the order in which they became known."""

    predictions: IndexArray
    limits: FloatArray
    errors: BoolArray
    signed_errors: BoolArray

    def select_period(self, after_prediction: int, last_prediction: int | None) -> ErrorSequence:
        """Return the outcomes of the predictions after `after_prediction`, up to `last_prediction` if given."""
        mask = (self.predictions > after_prediction) & (
            self.predictions <= (math.inf if last_prediction is None else last_prediction)
        )
        return ErrorSequence(self.predictions[mask], self.limits[mask], self.errors[mask], self.signed_errors[mask])


_MONITORED = "is_counted AND result = ? AND error_limit IS NOT NULL AND is_error IS NOT NULL"


def read_error_sequence(database: Database, result: int) -> ErrorSequence:
    """Return the monitored outcomes of the class `result`."""
    query = f"""SELECT prediction, error_limit, is_error, is_signed_error FROM outcomes WHERE {_MONITORED}
        ORDER BY known_after, prediction"""
    table = np.fromiter(database.execute(query, (result,)), "i8, f8, ?, ?")
    return ErrorSequence(table["f0"], table["f1"], table["f2"], table["f3"])


def find_first_day(database: Database, predictions: IndexArray) -> date:
    """Return the earliest date among the outcomes of `predictions`."""
    query = "SELECT min(day) FROM outcomes WHERE prediction IN (SELECT value FROM json_each(?))"
    return date.fromisoformat(database.fetch_value(query, json.dumps(predictions.tolist())))


def read_recent_scores(database: Database, result: int, model: int, limit: int) -> FloatArray:
    """Return the scores that `model`'s scorer gave among the last `limit` monitored outcomes of the class `result`."""
    query = f"""SELECT score FROM (
            SELECT score, model FROM outcomes WHERE {_MONITORED} ORDER BY known_after DESC, prediction DESC LIMIT ?)
        WHERE model IN (SELECT version FROM models WHERE scorer = (SELECT scorer FROM models WHERE version = ?))"""
    return np.array(database.fetch_column(query, result, limit, model), float)


def list_counted_outcomes(database: Database, model: int | None = None) -> list[Outcome]:
    """Return the outcomes that monitoring counts, or those of `model`, without the erased ones."""
    query = f"{_OUTCOME_QUERY} WHERE +is_counted AND +sample_id IS NOT NULL AND (?1 IS NULL OR model = ?1)"
    return list(database.fetch_rows(Outcome, query, (model,)))


class OutcomeCount(NamedTuple):
    """The number of counted outcomes in one cell of the oversight tables."""

    month: str
    instrument: str
    result: int
    decision: int
    isolate_count: int


def count_outcomes(database: Database) -> list[OutcomeCount]:
    """Count the outcomes by month, instrument, class and reported decision."""
    query = """SELECT substr(day, 1, 7), instrument, result, decision, count(*) FROM outcomes
        WHERE +is_counted AND +sample_id IS NOT NULL GROUP BY 1, 2, 3, 4"""
    return list(database.fetch_rows(OutcomeCount, query))
