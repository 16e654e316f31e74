"""Thresholds on the raw score, between which the classifier abstains."""

from dataclasses import dataclass

import numpy as np

from sitekit_calibration.arrays import FloatArray, logit, sigmoid
from sitekit_calibration.binomial import compute_threshold_rank
from sitekit_calibration.calibrators import Calibrator
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores

_ROUNDING_STEPS_PER_LOGIT = 20


@dataclass(frozen=True)
class Thresholds:
    """The abstention interval. It includes its ends, and a class whose threshold is None is never predicted."""

    negative_below: float | None = None
    positive_above: float | None = None

    def __post_init__(self) -> None:
        for threshold in (self.negative_below, self.positive_above):
            if threshold is not None and not 0 <= threshold <= 1:
                raise ValueError(f"a threshold must be from 0 to 1, got {threshold}")

    def round_outward(self) -> Thresholds:
        """Round both thresholds to a grid of 0.05 in the logit, in the direction that widens the interval."""
        return Thresholds(
            _round_threshold(self.negative_below, np.floor), _round_threshold(self.positive_above, np.ceil)
        )


def _round_threshold(threshold: float | None, round_function: np.ufunc) -> float | None:
    if threshold is None:
        return None
    return float(sigmoid(round_function(logit(threshold) * _ROUNDING_STEPS_PER_LOGIT) / _ROUNDING_STEPS_PER_LOGIT))


def fit_error_limit_thresholds(
    data: LabelledScores, policy: Policy, assumed_counts: tuple[int, int] | None = None
) -> Thresholds:
    """Fit the negative threshold on the positive scores, and the positive threshold on the negative scores.

    `assumed_counts` gives the thresholds to expect with that many positive and negative rows. It is for estimates
    only, and voids the guarantee.
    """

    def select_threshold(ordered_scores: FloatArray, sample_size: int, limit: float) -> float | None:
        rank = compute_threshold_rank(sample_size, limit, policy.confidence)
        score_count = len(ordered_scores)
        if not (rank and score_count):
            return None
        scaled_rank = round(rank * (score_count + 1) / (sample_size + 1))
        return float(ordered_scores[min(max(scaled_rank, 1), score_count) - 1])

    positive_count, negative_count = assumed_counts or data.class_counts
    return Thresholds(
        negative_below=select_threshold(np.sort(data.positive_scores), positive_count, policy.very_major_limit),
        positive_above=select_threshold(np.sort(data.negative_scores)[::-1], negative_count, policy.major_limit),
    )


def fit_fixed_share_thresholds(data: LabelledScores, calibrator: Calibrator, share: float) -> Thresholds:
    """Fit the paper's rule: abstain on the `share` of rows whose probability is nearest to 0.5."""
    abstention_count = round(share * len(data))
    if not abstention_count:
        return Thresholds(1.0, 0.0)
    margin = np.sort(np.abs(calibrator(data.scores) - 0.5))[abstention_count - 1]
    candidates = np.union1d(data.scores, [0, *sigmoid(np.linspace(-28, 28, 5601)), 1])
    abstention_scores = candidates[np.abs(calibrator(candidates) - 0.5) <= margin]
    return Thresholds(float(abstention_scores[0]), float(abstention_scores[-1]))
