"""Class counts for each distinct score, and the metrics that follow from them. An undefined metric is None."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sitekit_calibration.arrays import FloatArray, divide_or_none
from sitekit_calibration.scores import LabelledScores

RELIABILITY_BIN_COUNT = 10
_EPSILON = np.finfo(np.float64).eps


@dataclass(frozen=True)
class ScoreHistogram:
    """The count of each class at each distinct probability, in descending order of probability."""

    probabilities: FloatArray
    positive_counts: FloatArray
    negative_counts: FloatArray

    @classmethod
    def from_scores(cls, data: LabelledScores) -> ScoreHistogram:
        """Count the rows of `data`."""
        negated_scores, bin_indexes = np.unique(-data.scores, return_inverse=True)
        return cls(
            probabilities=-negated_scores,
            positive_counts=np.bincount(bin_indexes, data.labels).astype(float),
            negative_counts=np.bincount(bin_indexes, ~data.labels).astype(float),
        )

    @cached_property
    def row_count(self) -> float:
        """The number of rows."""
        return float(self.positive_counts.sum() + self.negative_counts.sum())

    @cached_property
    def has_both_classes(self) -> bool:
        """Whether each class has a row."""
        return bool(self.positive_counts.any() and self.negative_counts.any())

    @cached_property
    def confusion_counts(self) -> tuple[int, int, int, int]:
        """True positives, false positives, false negatives and true negatives at a threshold of 0.5."""
        is_above_half = self.probabilities >= 0.5
        return (
            int(self.positive_counts @ is_above_half),
            int(self.negative_counts @ is_above_half),
            int(self.positive_counts @ ~is_above_half),
            int(self.negative_counts @ ~is_above_half),
        )

    def compute_roc_curve(self) -> tuple[FloatArray, FloatArray]:
        """Return the false positive rates and the true positive rates."""
        false_positives = np.cumsum(np.r_[0, self.negative_counts])
        true_positives = np.cumsum(np.r_[0, self.positive_counts])
        return false_positives / false_positives[-1], true_positives / true_positives[-1]

    def compute_precision_recall_curve(self) -> tuple[FloatArray, FloatArray]:
        """Return the recalls and the precisions."""
        predicted_positives = np.cumsum(self.positive_counts + self.negative_counts)
        is_defined = predicted_positives > 0
        true_positives = np.cumsum(self.positive_counts)[is_defined]
        return np.r_[0, true_positives / true_positives[-1]], np.r_[1, true_positives / predicted_positives[is_defined]]

    def compute_reliability_bins(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the rows, the expected positives and the observed positives in each probability bin."""
        bins = np.minimum((self.probabilities * RELIABILITY_BIN_COUNT).astype(int), RELIABILITY_BIN_COUNT - 1)
        counts = self.positive_counts + self.negative_counts
        row_counts, expected, observed = (
            np.bincount(bins, weights, RELIABILITY_BIN_COUNT).astype(float)
            for weights in (counts, counts * self.probabilities, self.positive_counts)
        )
        return row_counts, expected, observed

    def compute_accuracy_after_rejection(self, rejected_shares: FloatArray) -> FloatArray:
        """Return the accuracy after rejecting each share of the least confident rows. Ties count in proportion."""
        order = np.argsort(-np.abs(self.probabilities - 0.5), kind="stable")
        correct_counts = np.where(self.probabilities >= 0.5, self.positive_counts, self.negative_counts)[order]
        cumulative_counts = np.cumsum(np.r_[0, (self.positive_counts + self.negative_counts)[order]])
        kept_counts = np.maximum(np.round(self.row_count * (1 - rejected_shares)), 1)
        return np.asarray(np.interp(kept_counts, cumulative_counts, np.cumsum(np.r_[0, correct_counts])) / kept_counts)

    def compute_auroc(self) -> float | None:
        """Return the area under the ROC curve."""
        return float(np.trapezoid(*self.compute_roc_curve()[::-1])) if self.has_both_classes else None

    def compute_auprc(self) -> float | None:
        """Return the trapezoid area under the precision-recall curve, as in the paper."""
        return float(np.trapezoid(*self.compute_precision_recall_curve()[::-1])) if self.has_both_classes else None

    def compute_f1(self) -> float | None:
        """Return the F1 score."""
        true_positives, false_positives, false_negatives, _ = self.confusion_counts
        return divide_or_none(2 * true_positives, 2 * true_positives + false_positives + false_negatives)

    def compute_log_loss(self) -> float | None:
        """Return the mean binary cross-entropy."""
        clipped = np.clip(self.probabilities, _EPSILON, 1 - _EPSILON)
        log_likelihood = self.positive_counts @ np.log(clipped) + self.negative_counts @ np.log1p(-clipped)
        return divide_or_none(-float(log_likelihood), self.row_count)

    def compute_ece(self) -> float | None:
        """Return the expected calibration error."""
        _, expected, observed = self.compute_reliability_bins()
        return divide_or_none(np.abs(expected - observed).sum(), self.row_count)

    def compute_accuracy_at_20pct_rejection(self) -> float | None:
        """Return the accuracy after rejecting the least confident 20% of rows."""
        return float(self.compute_accuracy_after_rejection(np.array([0.2]))[0]) if self.row_count else None


def compute_auroc(data: LabelledScores) -> float | None:
    """Return the area under the ROC curve of `data`, or None if a class is missing."""
    return ScoreHistogram.from_scores(data).compute_auroc()
