"""Thresholds that tighten as errors exceed their limit, and never become looser than the signed ones.

In any run of n rows of a class, the errors are at most `limit · n + 11`, plus those whose labels were pending or
later corrected.
"""

from dataclasses import dataclass

import numpy as np

from sitekit_calibration.arrays import BoolArray, FloatArray
from sitekit_calibration.policy import Policy
from sitekit_calibration.thresholds import Thresholds

RECENT_SCORE_COUNT = 300
TOLERATED_EXCESS = 3
MAX_EXCESS = 10


def compute_excess(errors: BoolArray, limit: float | FloatArray, initial_excess: float = 0) -> float:
    """Apply `excess = max(0, excess + error − limit)` for each of `errors`, and return the final value."""
    totals = np.cumsum(np.r_[initial_excess, errors - limit])
    return float(totals[-1] - min(totals.min(), 0))


def compute_error_level(excess: float, limit: float) -> float:
    """Return the error rate to aim for: `limit` up to an excess of 3, falling linearly to 0 at an excess of 10."""
    return limit * min(max((MAX_EXCESS - excess) / (MAX_EXCESS - TOLERATED_EXCESS), 0), 1)


@dataclass(frozen=True)
class ClassBudget:
    """One class's excess, and its last `RECENT_SCORE_COUNT` labelled scores."""

    excess: float
    recent_scores: FloatArray


def tighten_thresholds(signed: Thresholds, policy: Policy, positive: ClassBudget, negative: ClassBudget) -> Thresholds:
    """Return the thresholds in force. Under `policy.reject` there is no limit, so they are the `signed` ones."""
    if policy.reject is not None:
        return signed
    return Thresholds(
        negative_below=_tighten_threshold(signed.negative_below, policy.very_major_limit, positive, direction=1),
        positive_above=_tighten_threshold(signed.positive_above, policy.major_limit, negative, direction=-1),
    )


def _tighten_threshold(signed: float | None, limit: float, budget: ClassBudget, direction: int) -> float | None:
    """`direction` is 1 if errors lie below the threshold, and -1 if above."""
    level = compute_error_level(budget.excess, limit)
    if signed is None or not level:
        return None
    scores = np.sort(direction * budget.recent_scores)
    # This tightens only if `signed` makes more than `level` errors on the recent scores, and those are enough to tell.
    allowed_error_count = int(level * len(scores))
    if not len(scores) or (not allowed_error_count and level == limit):
        return signed
    return direction * min(direction * signed, float(scores[allowed_error_count]))
