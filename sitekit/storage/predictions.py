"""Writes to the append-only result log."""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from sitekit.spectra.feature_space import Features
from sitekit.storage.database import Database
from sitekit.storage.spectra import encode_features
from sitekit_calibration.thresholds import Thresholds


class ResultStatus(StrEnum):
    """Whether a result replaces a different call for the same sample. The values are stored and printed."""

    FINAL = "final"
    AMENDED = "amended"


class PredictedSampleRow(NamedTuple):
    """The identity of one sample of one run."""

    sample_id: str
    alias: str
    day: date | None
    instrument: str


class PredictionRow(NamedTuple):
    """One reported result; see the table `predictions`."""

    model: int
    call: str
    probability: float | None
    reason: str
    decision: int
    reason_code: str | None
    spot: str
    spot_calls: str
    acquired: str
    score: float | None
    model_decision: int | None
    signed_decision: int | None
    negative_below: float | None
    positive_above: float | None
    very_major_limit: float | None
    major_limit: float | None
    similarity: float | None
    shift: float | None
    is_confirmed: bool


class LoggedSample(NamedTuple):
    """The row ids of a sample in the log and of its run."""

    id: int
    run: int


def find_logged_sample(database: Database, sample_id: str, digests: Iterable[bytes]) -> LoggedSample | None:
    """Return the logged sample with `sample_id` and any of `digests`, which are tried in order."""
    query = """SELECT id, run FROM predicted_spectra JOIN predicted_samples ON id = sample
        WHERE digest = ? AND +sample_id = ?"""
    matches = (row for digest in digests for row in database.fetch_rows(LoggedSample, query, (digest, sample_id)))
    return next(matches, None)


def write_run(database: Database, run: int | None, name: str, reported_at: str) -> int:
    """Create a run, or set the time of the existing `run`, and return its id."""
    if run is None:
        return database.insert_row("runs", {"name": name, "reported_at": reported_at})
    database.execute(
        "UPDATE runs SET reported_at = ?, name = iif(name = '', ?, name) WHERE id = ?", (reported_at, name, run)
    )
    return run


def insert_predicted_sample(database: Database, run: int, row: PredictedSampleRow) -> int:
    """Add a sample to `run`, and return its row id."""
    return database.insert_row("predicted_samples", {"run": run, **row._asdict()})


def add_predicted_spectra(database: Database, sample: int, digests: Iterable[bytes]) -> None:
    """Record that `sample` has the spectra `digests`."""
    statement = "INSERT OR IGNORE INTO predicted_spectra (digest, sample) VALUES (?, ?)"
    database.execute_many(statement, [(digest, sample) for digest in digests])


def list_predicted_digests(database: Database, sample: int) -> list[bytes]:
    """Return the digests of the logged `sample`."""
    return database.fetch_column("SELECT digest FROM predicted_spectra WHERE sample = ?", sample)


def append_prediction(
    database: Database, sample: int, row: PredictionRow, reported_at: str, after_import: int
) -> int | None:
    """Append `row` and return its id, or return None if it repeats the last result of `sample`."""
    query = "SELECT status, call, model, probability, reason FROM predictions WHERE sample = ? ORDER BY id DESC"
    status = ResultStatus.FINAL
    if previous := database.execute(query, (sample,)).fetchone():
        if previous[1:] == (row.call, row.model, row.probability, row.reason):
            return None
        status = previous[0] if previous[1] == row.call else ResultStatus.AMENDED
    origin = {"sample": sample, "reported_at": reported_at, "after_import": after_import, "status": status}
    return database.insert_row("predictions", {**origin, **row._asdict()})


def get_last_prediction_id(database: Database) -> int:
    """Return the highest id that the log has ever had, or 0."""
    return database.fetch_count("SELECT seq FROM sqlite_sequence WHERE name = 'predictions'")


def find_first_prediction_id(database: Database, model: int) -> int | None:
    """Return the id of the first result of `model`."""
    return database.fetch_count("SELECT min(id) FROM predictions WHERE model = ?", model) or None


def backfill_model_settings(
    database: Database, model: int, limits: tuple[float, float], thresholds: Thresholds
) -> None:
    """Add the limits and thresholds to the results that format version 1 logged for `model`."""
    database.execute(
        "UPDATE predictions SET very_major_limit = ?, major_limit = ?, negative_below = ?, "
        "positive_above = ? WHERE model = ?",
        (*limits, thresholds.negative_below, thresholds.positive_above, model),
    )


def write_predicted_features(database: Database, sample: int, features: Features, stored_at: str) -> None:
    """Keep the mean spectrum of `sample` for display."""
    row = {"sample": sample, "stored_at": stored_at, "vector": encode_features(features)}
    database.insert_row("predicted_features", row, "REPLACE")


def read_predicted_features(database: Database, sample: int) -> Features | None:
    """Return the mean spectrum of `sample`, unless it has expired."""
    vector = database.fetch_value("SELECT vector FROM predicted_features WHERE sample = ?", sample)
    return None if vector is None else np.frombuffer(vector, "<f4")


def delete_expired_features(database: Database, first_kept_day: date) -> None:
    """Delete the spectra that were kept before `first_kept_day`."""
    database.execute("DELETE FROM predicted_features WHERE stored_at < ?", (first_kept_day,))


class ThresholdChange(NamedTuple):
    """The thresholds that were in force for one instrument from `reported_at`."""

    reported_at: str
    model: int
    instrument: str
    negative_below: float | None
    positive_above: float | None
    is_tightened: bool

    @property
    def thresholds(self) -> Thresholds:
        """The two thresholds."""
        return Thresholds(self.negative_below, self.positive_above)


_HISTORY_QUERY = f"SELECT {', '.join(ThresholdChange._fields)} FROM threshold_history"


def record_thresholds(database: Database, change: ThresholdChange) -> None:
    """Append `change` unless it equals the last entry of its instrument."""
    query = f"{_HISTORY_QUERY} WHERE instrument = ? ORDER BY id DESC LIMIT 1"
    previous = next(database.fetch_rows(ThresholdChange, query, (change.instrument,)), None)
    if previous is None or previous[1:] != change[1:]:
        database.insert_row("threshold_history", change._asdict())


def list_threshold_changes(database: Database) -> list[ThresholdChange]:
    """Return the history of the thresholds in force, oldest first."""
    rows = database.fetch_rows(ThresholdChange, f"{_HISTORY_QUERY} ORDER BY id")
    return [row._replace(is_tightened=bool(row.is_tightened)) for row in rows]
