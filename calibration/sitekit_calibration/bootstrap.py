"""Bootstrap confidence intervals of metrics that are not proportions."""

from collections.abc import Callable, Mapping

import numpy as np

from sitekit_calibration.score_histogram import ScoreHistogram

type Statistic = Callable[[ScoreHistogram], float | None]

BOOTSTRAP_DRAWS = 400
_MAX_RESAMPLE_ROWS = 2000
_MIN_RESAMPLE_ROWS_PER_CLASS = 200


def compute_bootstrap_intervals[Name](
    histogram: ScoreHistogram, statistics: Mapping[Name, Statistic]
) -> dict[Name, tuple[float, float]]:
    """Return 95% percentile intervals from resampling within each class, with a fixed seed.

    A large set gets smaller resamples, whose deviations are scaled by the square root of their share of its rows.
    """
    rng = np.random.default_rng(0)
    bins_by_class = [
        np.repeat(np.arange(len(counts)), counts.astype(int))
        for counts in (histogram.positive_counts, histogram.negative_counts)
    ]
    share = min(
        1, max(_MAX_RESAMPLE_ROWS / histogram.row_count, _MIN_RESAMPLE_ROWS_PER_CLASS / min(map(len, bins_by_class)))
    )
    draws = []
    for _ in range(BOOTSTRAP_DRAWS):
        positive_bins, negative_bins = (rng.choice(bins, round(share * len(bins))) for bins in bins_by_class)
        drawn_bins, indexes = np.unique(np.r_[positive_bins, negative_bins], return_inverse=True)
        counts = (
            np.bincount(part, minlength=len(drawn_bins)).astype(float)
            for part in np.split(indexes, [len(positive_bins)])
        )
        resample = ScoreHistogram(histogram.probabilities[drawn_bins], *counts)
        draws.append([statistic(resample) for statistic in statistics.values()])
    intervals = {}
    for (name, statistic), values in zip(statistics.items(), np.array(draws).T, strict=True):
        # Resampling biases the calibration error upward, so its interval is always centred on the estimate.
        if share < 1 or statistic is ScoreHistogram.compute_ece:
            values = np.maximum((statistic(histogram) or 0) + np.sqrt(share) * (values - values.mean()), 0)
        low, high = np.quantile(values, [0.025, 0.975]).tolist()
        intervals[name] = (low, high)
    return intervals
