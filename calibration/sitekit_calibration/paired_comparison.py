"""Differences between two models on the same rows, with 95% intervals."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sitekit_calibration.arrays import BoolArray, FloatArray

_Z_95 = 1.959964


@dataclass(frozen=True)
class Difference:
    """The second model's value minus the first's."""

    estimate: float
    low: float
    high: float

    @classmethod
    def from_variance(cls, estimate: float, variance: float) -> Difference:
        """Return the normal interval around `estimate`."""
        half_width = _Z_95 * math.sqrt(variance)
        return cls(estimate, estimate - half_width, estimate + half_width)


def compare_auroc(labels: BoolArray, first_scores: FloatArray, second_scores: FloatArray) -> Difference | None:
    """Apply the paired test of DeLong et al. (1988), or return None if a class has fewer than two rows."""
    if min(labels.sum(), (~labels).sum()) < 2:
        return None
    positive_changes = _compute_placements(second_scores, labels) - _compute_placements(first_scores, labels)
    negative_changes = _compute_placements(second_scores, ~labels) - _compute_placements(first_scores, ~labels)
    variance = sum(changes.var(ddof=1) / len(changes) for changes in (positive_changes, negative_changes))
    return Difference.from_variance(float(positive_changes.mean()), float(variance))


def compare_proportions(first: BoolArray, second: BoolArray) -> Difference | None:
    """Compare the shares of true rows, with the adjusted paired interval of Bonett and Price (2012)."""
    if not len(first):
        return None
    gained, lost = ((int(np.sum(rows)) + 1) / (len(first) + 2) for rows in (second & ~first, first & ~second))
    interval = Difference.from_variance(gained - lost, (gained + lost - (gained - lost) ** 2) / (len(first) + 2))
    return replace(interval, estimate=float(second.mean() - first.mean()))


def _compute_placements(scores: FloatArray, mask: BoolArray) -> FloatArray:
    """Return, for each row in `mask`, the share of the other rows that score lower, with ties counted half."""
    others = np.sort(scores[~mask])
    return (np.searchsorted(others, scores[mask], "left") + np.searchsorted(others, scores[mask], "right")) / (
        2 * len(others)
    )
