"""Metrics of probabilities and decisions, with 95% intervals. An undefined metric is None, never 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sitekit_calibration.arrays import BoolArray, divide_or_none
from sitekit_calibration.binomial import compute_exact_interval
from sitekit_calibration.bootstrap import Statistic, compute_bootstrap_intervals
from sitekit_calibration.decisions import Decision, DecisionArray
from sitekit_calibration.score_histogram import ScoreHistogram
from sitekit_calibration.scores import LabelledScores

type MetricName = Literal[
    "accuracy",
    "precision",
    "recall",
    "f1",
    "log_loss",
    "auroc",
    "auprc",
    "ece",
    "accuracy_at_20pct_rejection",
    "coverage",
    "very_major_error",
    "major_error",
    "wrong_mssa_calls",
    "wrong_mrsa_calls",
]

_BOOTSTRAPPED_METRICS: dict[MetricName, Statistic] = {
    "f1": ScoreHistogram.compute_f1,
    "log_loss": ScoreHistogram.compute_log_loss,
    "auroc": ScoreHistogram.compute_auroc,
    "auprc": ScoreHistogram.compute_auprc,
    "ece": ScoreHistogram.compute_ece,
    "accuracy_at_20pct_rejection": ScoreHistogram.compute_accuracy_at_20pct_rejection,
}


@dataclass(frozen=True)
class DecisionCounts:
    """The contingency table of true class against decision."""

    positive_called_positive: int
    positive_called_negative: int
    positive_withheld: int
    negative_called_positive: int
    negative_called_negative: int
    negative_withheld: int

    @classmethod
    def from_decisions(cls, labels: BoolArray, decisions: DecisionArray) -> DecisionCounts:
        """Count `decisions` for each class of `labels`."""
        return cls.from_counter(
            {
                (label, decision): int(np.sum((labels == label) & (decisions == decision)))
                for label in (0, 1)
                for decision in Decision
            }
        )

    @classmethod
    def from_counter(cls, counts: Mapping[tuple[int, int], int]) -> DecisionCounts:
        """Arrange `counts`, whose keys are a label and a decision."""
        column_order = (Decision.POSITIVE, Decision.NEGATIVE, Decision.ABSTAIN)
        return cls(*(counts.get((label, decision), 0) for label in (1, 0) for decision in column_order))

    def get_proportions(self) -> dict[MetricName, tuple[int, int]]:
        """Return the numerator and denominator of each metric of the decisions."""
        positive_count = self.positive_called_positive + self.positive_called_negative + self.positive_withheld
        negative_count = self.negative_called_positive + self.negative_called_negative + self.negative_withheld
        positive_calls = self.positive_called_positive + self.negative_called_positive
        negative_calls = self.positive_called_negative + self.negative_called_negative
        return {
            "coverage": (positive_calls + negative_calls, positive_count + negative_count),
            "very_major_error": (self.positive_called_negative, positive_count),
            "major_error": (self.negative_called_positive, negative_count),
            "wrong_mssa_calls": (self.positive_called_negative, negative_calls),
            "wrong_mrsa_calls": (self.negative_called_positive, positive_calls),
        }

    def get_called_proportions(self) -> dict[str, tuple[int, int]]:
        """Return the numerator and denominator of each laboratory measure, over the rows that got a decision."""
        true_positives, false_negatives = self.positive_called_positive, self.positive_called_negative
        true_negatives, false_positives = self.negative_called_negative, self.negative_called_positive
        positive_count = true_positives + false_negatives
        negative_count = true_negatives + false_positives
        return {
            "categorical_agreement": (true_positives + true_negatives, positive_count + negative_count),
            "sensitivity": (true_positives, positive_count),
            "specificity": (true_negatives, negative_count),
            "positive_predictive_value": (true_positives, true_positives + false_positives),
            "negative_predictive_value": (true_negatives, true_negatives + false_negatives),
            "very_major_error": (false_negatives, positive_count),
            "major_error": (false_positives, negative_count),
        }


@dataclass(frozen=True)
class ConfusionMatrix:
    """The counts when a probability of 0.5 or more is positive."""

    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int


@dataclass(frozen=True)
class Metrics:
    """Point estimates and intervals over `n` rows. The names of the metrics are public API."""

    n: int
    positive_count: int
    negative_count: int
    confusion: ConfusionMatrix
    calls: DecisionCounts | None
    intervals: dict[MetricName, tuple[float, float]]
    accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    log_loss: float | None = None
    auroc: float | None = None
    auprc: float | None = None
    ece: float | None = None
    accuracy_at_20pct_rejection: float | None = None
    coverage: float | None = None
    very_major_error: float | None = None  # false negatives over all positive rows
    major_error: float | None = None  # false positives over all negative rows
    wrong_mssa_calls: float | None = None  # false negatives over all negative decisions
    wrong_mrsa_calls: float | None = None  # false positives over all positive decisions


def compute_metrics(
    data: LabelledScores, decisions: DecisionArray | None = None, *, with_intervals: bool = True
) -> Metrics:
    """Compute the metrics of `data.scores` as probabilities, and of `decisions` if given."""
    histogram = ScoreHistogram.from_scores(data)
    confusion = ConfusionMatrix(*histogram.confusion_counts)
    decision_counts = None if decisions is None else DecisionCounts.from_decisions(data.labels, decisions)
    proportions: dict[MetricName, tuple[int, int]] = {
        "accuracy": (confusion.true_positive + confusion.true_negative, len(data)),
        "precision": (confusion.true_positive, confusion.true_positive + confusion.false_positive),
        "recall": (confusion.true_positive, confusion.true_positive + confusion.false_negative),
        **(decision_counts.get_proportions() if decision_counts else {}),
    }
    estimates = {str(name): divide_or_none(*counts) for name, counts in proportions.items()}
    estimates |= {name: statistic(histogram) for name, statistic in _BOOTSTRAPPED_METRICS.items()}
    intervals = {}
    if with_intervals:
        intervals = {name: compute_exact_interval(*counts) for name, counts in proportions.items() if counts[1]}
        if histogram.has_both_classes:
            intervals |= compute_bootstrap_intervals(histogram, _BOOTSTRAPPED_METRICS)
    positive_count, negative_count = data.class_counts
    return Metrics(len(data), positive_count, negative_count, confusion, decision_counts, intervals, **estimates)
