"""A calibrator and its thresholds, which together turn a score into a decision."""

from dataclasses import dataclass, field

import numpy as np

from sitekit_calibration.arrays import FloatArray, divide_or_none, logit, sigmoid
from sitekit_calibration.binomial import compute_min_sample_size
from sitekit_calibration.calibrators import Calibrator, fit_calibrator
from sitekit_calibration.decisions import Decision, DecisionArray
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Policy
from sitekit_calibration.score_histogram import compute_auroc
from sitekit_calibration.scores import DEFAULT_CLASS_NAMES, ClassNames, LabelledScores
from sitekit_calibration.thresholds import Thresholds, fit_error_limit_thresholds, fit_fixed_share_thresholds


@dataclass(frozen=True)
class Calibration:
    """A fitted calibration. `Calibration()` leaves scores unchanged and always abstains."""

    policy: Policy = field(default_factory=Policy)
    calibrator: Calibrator = field(default_factory=Calibrator)
    thresholds: Thresholds = field(default_factory=Thresholds)
    positive_count: int = 0
    negative_count: int = 0
    fitted_prevalence: float | None = None  # of the calibrator's rows, if they are not those that are counted above

    def compute_probabilities(self, scores: FloatArray) -> FloatArray:
        """Calibrate `scores`, and adjust them to `policy.prevalence` if it is set."""
        probabilities = self.calibrator(scores)
        fitted_prevalence = self.fitted_prevalence or divide_or_none(
            self.positive_count, self.positive_count + self.negative_count
        )
        if self.policy.prevalence is None or not 0 < (fitted_prevalence or 0) < 1:
            return probabilities
        return sigmoid(logit(probabilities) + logit(self.policy.prevalence) - logit(fitted_prevalence or 0))

    def decide_classes(self, scores: FloatArray) -> DecisionArray:
        """Predict a class where the score passes its threshold and the probability is on the same side of 0.5.

        The probability must be so both before and after the prevalence adjustment, which thus only adds abstentions.
        """
        is_above_half = np.array([self.calibrator(scores), self.compute_probabilities(scores)]) >= 0.5
        decisions = np.full(len(scores), Decision.ABSTAIN, np.int8)
        if self.thresholds.negative_below is not None:
            decisions[(scores < self.thresholds.negative_below) & ~is_above_half.any(axis=0)] = Decision.NEGATIVE
        if self.thresholds.positive_above is not None:
            decisions[(scores > self.thresholds.positive_above) & is_above_half.all(axis=0)] = Decision.POSITIVE
        return decisions

    @property
    def positives_needed(self) -> int:
        """The additional positive rows without which the negative class is never predicted."""
        return self._count_missing_rows(self.policy.very_major_limit, self.positive_count)

    @property
    def negatives_needed(self) -> int:
        """The additional negative rows without which the positive class is never predicted."""
        return self._count_missing_rows(self.policy.major_limit, self.negative_count)

    def _count_missing_rows(self, limit: float, row_count: int) -> int:
        if self.policy.reject is not None:
            return 0
        return max(0, compute_min_sample_size(limit, self.policy.confidence) - row_count)


def fit_calibration(
    data: LabelledScores, policy: Policy | None = None, class_names: ClassNames = DEFAULT_CLASS_NAMES
) -> Calibration:
    """Fit a calibration on independent rows that the scoring model was not trained on."""
    data.require_both_classes(class_names)
    auroc = compute_auroc(data)
    if auroc is not None and auroc < 0.5:
        raise InputError(
            f"The score ranks backwards (AUROC {auroc:.3f}): {class_names.positive} isolates score lower than "
            f"{class_names.negative} ones. Check that the score is the probability of {class_names.positive}, "
            "and that the labels are not swapped."
        )
    return fit_unchecked_calibration(data, policy or Policy())


def fit_unchecked_calibration(
    data: LabelledScores, policy: Policy, assumed_counts: tuple[int, int] | None = None
) -> Calibration:
    """Fit on a subset of rows that `fit_calibration` accepted; see `fit_error_limit_thresholds`."""
    calibrator = fit_calibrator(data, policy.method) if all(data.class_counts) else Calibrator()
    if policy.reject is None:
        thresholds = fit_error_limit_thresholds(data, policy, assumed_counts)
    else:
        thresholds = fit_fixed_share_thresholds(data, calibrator, policy.reject)
    return Calibration(policy, calibrator, thresholds, *data.class_counts)
