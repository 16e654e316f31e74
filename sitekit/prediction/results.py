"""A logged result as `results` lists it."""

from dataclasses import dataclass

from sitekit.storage.results import LoggedResult
from sitekit.targets import Target


@dataclass(frozen=True, slots=True)
class Result:
    """The columns of a `Prediction`, followed by what the log adds. The thresholds are those that were in force."""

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
    ast_result: str | None
    model_call: str | None
    score: float | None
    lower_threshold: float | None
    upper_threshold: float | None
    instrument: str
    result_id: int


def describe_result(row: LoggedResult, target: Target) -> Result:
    """Convert a row of the log."""
    return Result(
        sample_id=row.sample_id,
        probability=row.probability,
        call=row.call,
        reason=row.reason,
        model=row.model,
        run=row.run,
        spot=row.spot,
        acquired=row.acquired,
        reported_at=row.reported_at,
        status=row.status,
        ast_result=None if row.ast_result is None else target.get_class_name(row.ast_result),
        model_call=None if row.model_decision is None else target.get_call(row.model_decision),
        score=row.score,
        lower_threshold=row.negative_below,
        upper_threshold=row.positive_above,
        instrument=row.instrument,
        result_id=row.id,
    )
