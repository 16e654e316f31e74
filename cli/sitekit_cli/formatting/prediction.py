"""The output of `predict`, `results` and `monitor`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sitekit.reports.advice import format_undelivered
from sitekit.reports.formatting import format_metric, format_thresholds
from sitekit.targets import Call
from sitekit_cli.formatting.common import format_columns, format_notices
from sitekit_cli.output import format_table, format_truncated_list

if TYPE_CHECKING:
    from sitekit.prediction.results import Result
    from sitekit.workflows.monitor_model import MonitoringResult
    from sitekit.workflows.predict_samples import PredictionResult
    from sitekit_calibration.metrics import MetricName

_MAX_THRESHOLD_CHANGES = 10


def count_calls(result: PredictionResult) -> dict[str, int]:
    """Count the predictions with each call of the target."""
    counts = Counter(prediction.call for prediction in result.predictions)
    return {call.value: counts[call] for call in result.target.calls}


def format_call_counts(result: PredictionResult) -> str:
    """Return text such as `96 samples: 30 MRSA, 31 MSSA, 35 await-ast, 0 invalid`."""
    return (
        f"{len(result.predictions)} samples: "
        f"{', '.join(f'{count} {call}' for call, count in count_calls(result).items())}"
    )


def format_predictions(result: PredictionResult, output_path: Path) -> Iterator[str]:
    """Summarize one request, and name everything that got no call because of its input."""
    yield from format_columns("Columns of the identifications", result.identification_columns)
    yield from (f"Not read: {unread.source} ({unread.reason})" for unread in result.unread_files)
    yield from format_truncated_list(
        "Invalid", [f"{row.sample_id}: {row.reason}" for row in result.predictions if row.call is Call.INVALID]
    )
    yield f"{format_call_counts(result)}. Wrote {output_path}."
    if result.unconfirmed_count:
        yield (
            f"{result.unconfirmed_count} samples get no call because their species is unconfirmed. "
            "Give --identifications that list them, or --species-confirmed."
        )
    yield from format_notices(has_alarm=result.alarm)


def format_results(results: Sequence[Result]) -> Iterator[str]:
    """List `results` as a table."""
    rows = [
        (
            result.reported_at[:16].replace("T", " "),
            result.run,
            result.sample_id,
            result.call,
            result.status,
            result.ast_result or "",
            result.model,
            result.reason,
        )
        for result in results
    ]
    header = ("Reported", "Run", "Sample", "Call", "Status", "AST", "Model", "Reason")
    yield from format_table([header, *rows], len(header)) if rows else ["No result matches."]


def format_monitoring(result: MonitoringResult, advice: str) -> Iterator[str]:
    """Describe the outcomes by month and the error budget, and end with the verdict."""
    yield from format_notices(is_synthetic=result.synthetic)
    yield (
        f"Model {result.model} is checked. {result.predictions} samples are logged, "
        f"and {result.labelled} are new isolates with an AST result."
    )
    if result.labelled:
        names: tuple[MetricName, ...] = ("accuracy", "coverage", "very_major_error", "major_error")
        rows = [
            (month, metrics.n, *(format_metric(metrics, name) for name in names))
            for month, metrics in (result.months | {"All": result.overall}).items()
        ]
        yield from format_table([("Month", "Isolates", "Accuracy", "Coverage", "Very major", "Major"), *rows])
        for name, budget in result.error_budget.items():
            yield (
                f"Budget for {name.replace('_', ' ')} errors: an excess of {budget.excess:.1f}, "
                f"so the aim is {budget.level:.1%}."
            )
    changes = [
        f"{change.reported_at[:16].replace('T', ' ')}  model {change.model}  {change.instrument}  "
        f"{format_thresholds(change.thresholds, result.target)}{' (tightened)' * change.is_tightened}"
        for change in reversed(result.threshold_history)
    ]
    yield from format_truncated_list("Thresholds in force, newest first", changes, _MAX_THRESHOLD_CHANGES)
    yield from format_truncated_list("HL7 messages not delivered", list(map(format_undelivered, result.undelivered)))
    yield from (f"Notice: {notice}" for notice in result.notices)
    if result.alarm:
        yield f"ALARM. {advice}"
    elif result.blind or not result.labelled:
        yield "The error limits are unchecked, because too few predictions have an AST result."
    elif not result.error_budget:
        yield "This model has no error limit to check."
    else:
        yield "No alarm: there is no evidence that an error limit is broken."
