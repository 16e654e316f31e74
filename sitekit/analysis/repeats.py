"""Means and paired intervals over repeated simulations."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from sitekit.federation.results import FederationResults
from sitekit.serialization.json_encoding import convert_to_json_value
from sitekit_calibration.metrics import MetricName
from sitekit_calibration.paired_comparison import Difference

if TYPE_CHECKING:
    import pandas as pd

SUMMARIZED_METRICS: tuple[MetricName, ...] = ("auroc", "coverage", "very_major_error", "major_error")
_TEST_TO_TRAINING_RATIO = 1 / 4


@dataclass(frozen=True)
class RepeatedMetric:
    """One metric's means over the repeats. `difference` is adapted minus local, and needs two repeats."""

    local: float
    adapted: float
    difference: Difference | None


@dataclass(frozen=True)
class SimulationResult:
    """The results of each run of a simulation. If `is_repeated`, they are from scratch copies with new partitions."""

    runs: list[FederationResults]
    is_repeated: bool = False

    def summarize_repeats(self) -> dict[str, dict[MetricName, RepeatedMetric]]:
        """Return the means of each site, over the runs in which a metric is defined for both of its models."""
        summary: dict[str, dict[MetricName, RepeatedMetric]] = {name: {} for name in self.runs[0].sites}
        for site_name, metric_name in product(summary, SUMMARIZED_METRICS):
            sites = [run.sites[site_name] for run in self.runs]
            pairs = [
                (getattr(site.local.metrics, metric_name), getattr(site.adapted.metrics, metric_name))
                for site in sites
                if site.local and site.adapted
            ]
            if pairs := [pair for pair in pairs if None not in pair]:
                local_values, adapted_values = zip(*pairs, strict=True)
                summary[site_name][metric_name] = RepeatedMetric(
                    statistics.fmean(local_values),
                    statistics.fmean(adapted_values),
                    compute_resampled_difference([adapted - local for local, adapted in pairs]),
                )
        return summary

    def to_dataframe(self) -> pd.DataFrame:
        """Return one row of metrics for each repeat, tested site and model."""
        import pandas as pd

        rows = []
        for repeat, run in enumerate(self.runs):
            for site_name, kind, source_name, metrics in run.list_metrics():
                values = {
                    name: value
                    for name, value in convert_to_json_value(metrics, run.target).items()
                    if name not in ("confusion", "calls", "intervals")
                }
                rows.append({"repeat": repeat, "site": site_name, "model": kind, "source": source_name, **values})
        return pd.DataFrame(rows)


def compute_resampled_difference(differences: Sequence[float]) -> Difference | None:
    """Return the mean of paired `differences` from random 4:1 splits of one data set, with its 95% interval.

    The splits overlap, so the variance has the correction of Nadeau and Bengio (2003).
    """
    from scipy.special import stdtrit

    if len(differences) < 2:
        return None
    mean = statistics.fmean(differences)
    variance = statistics.variance(differences) * (1 / len(differences) + _TEST_TO_TRAINING_RATIO)
    half_width = float(stdtrit(len(differences) - 1, 0.975)) * math.sqrt(variance)
    return Difference(mean, mean - half_width, mean + half_width)
