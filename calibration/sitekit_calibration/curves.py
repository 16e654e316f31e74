"""Curves quantized to a grid from which no single score can be recovered."""

from dataclasses import dataclass

import numpy as np

from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.score_histogram import ScoreHistogram
from sitekit_calibration.scores import LabelledScores

_RATE_GRID = np.linspace(0, 1, 21)
_REJECTION_GRID = np.linspace(0, 0.8, 17)
_MIN_ROWS = 20
_MIN_ROWS_PER_BIN = 5

type Points = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Curves:
    """Points (x, y), rounded to two decimals. All are empty for fewer than 20 rows."""

    roc: Points = ()
    precision_recall: Points = ()
    reliability: Points = ()
    accuracy_rejection: Points = ()


def compute_curves(data: LabelledScores) -> Curves:
    """Compute the quantized curves of `data`."""
    histogram = ScoreHistogram.from_scores(data)
    if len(data) < _MIN_ROWS or not histogram.has_both_classes:
        return Curves()
    false_positive_rates, true_positive_rates = histogram.compute_roc_curve()
    roc_indexes = np.searchsorted(false_positive_rates, _RATE_GRID, side="right") - 1
    recalls, precisions = histogram.compute_precision_recall_curve()
    bins = np.array(histogram.compute_reliability_bins())
    row_counts, expected, observed = bins[:, bins[0] >= _MIN_ROWS_PER_BIN]
    return Curves(
        roc=_round_points(_RATE_GRID, true_positive_rates[roc_indexes]),
        precision_recall=_round_points(_RATE_GRID, precisions[np.searchsorted(recalls, _RATE_GRID)]),
        reliability=_round_points(expected / row_counts, observed / row_counts),
        accuracy_rejection=_round_points(_REJECTION_GRID, histogram.compute_accuracy_after_rejection(_REJECTION_GRID)),
    )


def _round_points(x: FloatArray, y: FloatArray) -> Points:
    return tuple(zip(x.round(2).tolist(), y.round(2).tolist(), strict=True))
