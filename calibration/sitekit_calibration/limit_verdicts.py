"""Whether the errors on a fixed data set are within their limits."""

from dataclasses import dataclass
from enum import StrEnum

from sitekit_calibration.binomial import compute_exact_interval
from sitekit_calibration.metrics import Metrics
from sitekit_calibration.policy import Policy


class Verdict(StrEnum):
    """The values are printed."""

    MET = "met"
    WITHIN_CHANCE = "exceeded within chance"
    BROKEN = "broken"
    NOT_ASSESSED = "not assessed"


@dataclass(frozen=True)
class LimitAssessment:
    """The `errors` among the `isolates` of the class `label`, with the 95% interval of their rate."""

    label: bool
    limit: float
    errors: int
    isolates: int
    interval: tuple[float, float]
    verdict: Verdict


def assess_limits(metrics: Metrics, policy: Policy) -> list[LimitAssessment]:
    """Assess the very major and the major limit. A limit is broken if the whole interval lies above it."""
    if metrics.calls is None or policy.reject is not None:
        return []
    proportions = metrics.calls.get_proportions()
    assessments = []
    for label, (error_count, row_count) in (
        (True, proportions["very_major_error"]),
        (False, proportions["major_error"]),
    ):
        limit = policy.get_limit(label)
        interval = compute_exact_interval(error_count, row_count)
        if not row_count:
            verdict = Verdict.NOT_ASSESSED
        elif error_count <= limit * row_count:
            verdict = Verdict.MET
        else:
            verdict = Verdict.BROKEN if interval[0] > limit else Verdict.WITHIN_CHANCE
        assessments.append(LimitAssessment(label, limit, error_count, row_count, interval, verdict))
    return assessments
