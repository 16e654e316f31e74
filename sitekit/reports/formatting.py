"""Metrics, limits and verdicts as text."""

from typing import TYPE_CHECKING

from sitekit_calibration.binomial import compute_exact_interval
from sitekit_calibration.limit_verdicts import LimitAssessment, Verdict

if TYPE_CHECKING:
    from sitekit.targets import Target
    from sitekit_calibration.calibration import Calibration
    from sitekit_calibration.metrics import MetricName, Metrics
    from sitekit_calibration.paired_comparison import Difference
    from sitekit_calibration.thresholds import Thresholds

SYNTHETIC_NOTICE = "All of this data is synthetic. It shows how sitekit works, and says nothing of any real hospital."
UNCHECKED_INDEPENDENCE = (
    "There are no patient ids for some isolates, so their independence is unchecked. The limits assume it."
)
UNDEFINED = "–"
_PERCENTAGE_METRICS = {"coverage", "very_major_error", "major_error", "wrong_mssa_calls", "wrong_mrsa_calls"}


def get_metric_headings(target: Target) -> dict[MetricName, str]:
    """Return the heading of each metric, in the order of display."""
    positive, negative = target.class_names
    return {
        "auroc": "AUROC",
        "auprc": "AUPRC",
        "accuracy": "Accuracy",
        "precision": "Precision",
        "recall": "Recall",
        "f1": "F1",
        "log_loss": "Log loss",
        "ece": "Calibration error (ECE)",
        "accuracy_at_20pct_rejection": "Accuracy at 20% rejection",
        "coverage": "Coverage: isolates called",
        "very_major_error": f"Very major error: {positive} called {negative}",
        "major_error": f"Major error: {negative} called {positive}",
        "wrong_mssa_calls": f"Wrong among {negative} calls",
        "wrong_mrsa_calls": f"Wrong among {positive} calls",
    }


def get_error_name(label: bool) -> str:
    """Return the name of a wrong call for an isolate of the class `label`."""
    return "very major error" if label else "major error"


def format_metric(metrics: Metrics | None, name: MetricName, digits: int = 3) -> str:
    """Format the estimate of the metric `name`."""
    value = getattr(metrics, name) if metrics else None
    return UNDEFINED if value is None else _format_value(value, name, digits)


def format_interval(metrics: Metrics | None, name: MetricName) -> str:
    """Format the 95% interval of the metric `name`, or return empty text."""
    bounds = metrics.intervals.get(name, ()) if metrics else ()
    return " to ".join(_format_value(bound, name, 3) for bound in bounds)


def _format_value(value: float, name: MetricName, digits: int) -> str:
    return f"{value:.1%}" if name in _PERCENTAGE_METRICS else f"{value:.{digits}f}"


def format_percentage(fraction: float) -> str:
    """Format a limit or a confidence level without trailing zeros."""
    return f"{100 * fraction:g}%"


def format_proportion(count: int, total: int) -> str:
    """Return text such as `2.5% (3/120)`."""
    return f"{count / total:.1%} ({count}/{total})" if total else UNDEFINED


def format_exact_interval(count: int, total: int) -> str:
    """Format the 95% interval of a proportion, or return empty text."""
    return " to ".join(f"{bound:.1%}" for bound in compute_exact_interval(count, total)) if total else ""


def format_difference(difference: Difference | None, number_format: str = "+.3f") -> str:
    """Format a paired difference with its 95% interval."""
    if difference is None:
        return UNDEFINED
    return (
        f"{difference.estimate:{number_format}} ({difference.low:{number_format}} to {difference.high:{number_format}})"
    )


def format_thresholds(thresholds: Thresholds, target: Target) -> str:
    """Format the two thresholds on the raw score."""
    sides = ((False, "below", thresholds.negative_below), (True, "above", thresholds.positive_above))
    return ", ".join(
        f"{target.get_class_name(label)} {'never' if value is None else f'{side} {value:.6g}'}"
        for label, side, value in sides
    )


def format_error_limits(calibration: Calibration, target: Target) -> list[str]:
    """Return, for each kind of call, the limit that its threshold holds or the labels that it lacks."""
    policy = calibration.policy
    if policy.reject is not None:
        return [
            f"The least confident {format_percentage(policy.reject)} of isolates get no call. "
            "This rule guarantees no error limit."
        ]
    sentences = []
    for label, threshold, needed_count in (
        (True, calibration.thresholds.negative_below, calibration.positives_needed),
        (False, calibration.thresholds.positive_above, calibration.negatives_needed),
    ):
        call = target.get_class_name(not label)
        if threshold is not None:
            sentences.append(
                f"At most {format_percentage(policy.get_limit(label))} of {target.describe_class(label)} are reported "
                f"as {call}, "
                f"with {format_percentage(policy.confidence)} confidence."
            )
        elif needed_count:
            sentences.append(
                f"No {call} calls are made yet: that needs {needed_count} more {target.get_class_name(label)} "
                "isolates for calibration."
            )
        else:
            sentences.append(f"No {call} calls are made: the model could not be calibrated.")
    return sentences


def format_verdict(limit: LimitAssessment, target: Target) -> str:
    """State the verdict on one limit, with its evidence."""
    subject = f"The {get_error_name(limit.label)} limit of {format_percentage(limit.limit)}"
    if not limit.isolates and limit.verdict is Verdict.NOT_ASSESSED:
        return f"{subject} is not assessed: there are no {target.describe_class(limit.label)}."
    evidence = (
        f"{limit.errors} of {limit.isolates} {target.describe_class(limit.label)} were called "
        f"{target.get_class_name(not limit.label)}"
    )
    if limit.isolates:
        evidence += (
            f" ({limit.errors / limit.isolates:.1%}; "
            f"95% interval {format_exact_interval(limit.errors, limit.isolates)})"
        )
    if limit.verdict is not Verdict.BROKEN:
        return f"{subject} is {limit.verdict}: {evidence}."
    if limit.interval[0] > limit.limit:
        return f"{subject} is broken: {evidence}. Do not use these thresholds for such isolates."
    return f"{subject} is broken in routine use, as the site's alarm shows. Here, {evidence}."


def format_early_calls(metrics: Metrics, target: Target) -> str:
    """State how many isolates got a call, and how many of those calls were wrong."""
    if metrics.calls is None or not metrics.n:
        return ""
    call_count, _ = metrics.calls.get_proportions()["coverage"]
    if not call_count:
        return f"None of the {metrics.n} isolates tested gets an early call."
    positive, negative = target.class_names
    return (
        f"{call_count} of the {metrics.n} isolates tested ({call_count / metrics.n:.0%}) get a call a day early. "
        f"{metrics.calls.positive_called_negative} of {metrics.positive_count} {target.describe_class(True)} were "
        f"called {negative}, "
        f"and {metrics.calls.negative_called_positive} of {metrics.negative_count} {target.describe_class(False)} "
        f"were called {positive}."
    )
