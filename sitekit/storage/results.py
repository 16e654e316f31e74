"""Queries over the result log."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from sitekit.storage.database import Database


class LoggedResult(NamedTuple):
    """One row of the log, with its sample, run and AST result."""

    id: int
    sample: int
    run_id: int
    sample_id: str
    probability: float | None
    call: str
    reason: str
    model: int
    run: str
    spot: str
    acquired: str
    reported_at: str
    status: str
    ast_result: int | None
    reason_code: str | None
    score: float | None
    negative_below: float | None
    positive_above: float | None
    model_decision: int | None
    instrument: str
    spot_calls: str


@dataclass(frozen=True)
class ResultFilter:
    """Conditions on results. `limit` keeps the newest."""

    since: date | None = None  # the date of the report
    run: str | None = None
    sample_id: str | None = None
    is_discordant: bool = False
    run_id: int | None = None
    sample: int | None = None
    result_id: int | None = None
    limit: int | None = None


_FILTER_CONDITIONS = {
    "since": "predictions.reported_at >= :since",
    "run": "logged.run IN (SELECT id FROM runs WHERE name = :run)",
    "sample_id": "sample_id = :sample_id COLLATE NOCASE AND (sample_id = :sample_id OR NOT EXISTS ("
    "SELECT 1 FROM predicted_samples WHERE sample_id = :sample_id COLLATE NOCASE AND +sample_id = :sample_id))",
    "is_discordant": "decision = 1 - ast_result",
    "run_id": "logged.run = :run_id",
    "sample": "sample = :sample",
    "result_id": "predictions.id = :result_id",
}


def list_logged_results(database: Database, result_filter: ResultFilter) -> Iterator[LoggedResult]:
    """Yield the results that pass `result_filter`, oldest first."""
    parameters = vars(result_filter)
    conditions = [
        sql
        for name, sql in _FILTER_CONDITIONS.items()
        if parameters[name] is not None and parameters[name] is not False
    ]
    query = f"""SELECT predictions.id, sample, runs.id, sample_id, probability, call, reason, model, name, spot,
            acquired,
            predictions.reported_at, status, ast_result, reason_code, score, negative_below, positive_above,
            model_decision, instrument, spot_calls
        FROM predictions JOIN predicted_samples AS logged ON logged.id = sample JOIN runs ON runs.id = logged.run
        WHERE {" AND ".join(conditions) or "1"} ORDER BY predictions.id"""
    if result_filter.limit is not None:
        query = f"SELECT * FROM ({query} DESC LIMIT :limit) ORDER BY 1"
    return database.fetch_rows(LoggedResult, query, parameters)


class RunRow(NamedTuple):
    """One run of the log. `reported_at` is the time of its newest result."""

    id: int
    name: str
    reported_at: str
    sample_count: int


def list_runs(database: Database, *, since: date | None, search_text: str, limit: int) -> list[RunRow]:
    """Return the newest runs from `since` whose name contains `search_text`."""
    query = """SELECT id, name, reported_at, (SELECT count(*) FROM predicted_samples WHERE run = runs.id) FROM (
        SELECT * FROM runs WHERE reported_at >= ? AND instr(lower(name), lower(?)) ORDER BY reported_at DESC, id DESC
        LIMIT ?) AS runs"""
    return list(database.fetch_rows(RunRow, query, (since or "", search_text, limit)))


class SampleHit(NamedTuple):
    """A logged sample that a search found."""

    id: int
    sample_id: str
    run_id: int
    run: str
    reported_at: str


def search_samples(database: Database, search_text: str, limit: int) -> list[SampleHit]:
    """Return the newest logged samples whose id contains `search_text`."""
    query = """SELECT logged.id, sample_id, run, name, reported_at FROM predicted_samples AS logged
        JOIN runs ON runs.id = run WHERE instr(lower(sample_id), lower(?)) ORDER BY logged.id DESC LIMIT ?"""
    return list(database.fetch_rows(SampleHit, query, (search_text, limit)))


def count_predicted_samples(database: Database, model: int | None = None) -> int:
    """Count the logged samples, or those that `model` reported."""
    if model is None:
        return database.fetch_count("SELECT count(*) FROM predicted_samples")
    return database.fetch_count("SELECT count(DISTINCT sample) FROM predictions WHERE model = ?", model)


class RecentResult(NamedTuple):
    """The fields of a result that monitoring uses without labels."""

    model: int
    reported_at: str
    after_import: int
    decision: int
    reason_code: str | None
    score: float | None
    similarity: float
    shift: float
    ast_result: int | None


def list_recent_results(
    database: Database, limit: int, *, before_import: int | None = None, before_day: date | None = None
) -> list[RecentResult]:
    """Return the newest results that passed quality control, or only those before `before_import` or `before_day`."""
    query = """SELECT model, reported_at, after_import, decision, reason_code, score, similarity, shift, ast_result
        FROM predictions JOIN predicted_samples AS logged ON logged.id = sample
        WHERE similarity IS NOT NULL AND (:day IS NULL OR after_import < :import OR +reported_at < :day)
        ORDER BY predictions.id DESC LIMIT :limit"""
    return list(database.fetch_rows(RecentResult, query, {"limit": limit, "import": before_import, "day": before_day}))


def get_last_label_import(database: Database) -> int:
    """Return the number of the last import that added labels, or 0."""
    return database.fetch_count("SELECT max(import_id) FROM labels")


def count_reason_codes(database: Database) -> dict[str, int]:
    """Count the logged results without a call by their main reason."""
    query = "SELECT reason_code, count(*) FROM predictions WHERE decision = -1 AND reason_code IS NOT NULL GROUP BY 1"
    return dict(database.execute(query))


def list_replicate_calls(database: Database) -> list[str]:
    """Return `spot_calls` of the last result of every sample with several spectra."""
    return database.fetch_column(
        """SELECT spot_calls FROM predictions WHERE json_array_length(spot_calls) > 1
        AND id = (SELECT max(id) FROM predictions AS later WHERE later.sample = predictions.sample)"""
    )
