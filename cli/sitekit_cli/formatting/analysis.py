"""The output of `compare` and `explain`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit.reports.comparison import COMPARED_METRICS
from sitekit.reports.formatting import format_interval, format_metric, get_metric_headings
from sitekit_cli.formatting.common import format_notices
from sitekit_cli.output import format_table

if TYPE_CHECKING:
    from sitekit.analysis.feature_importance import Explanation
    from sitekit.analysis.model_comparison import BaselineComparison


def format_baseline_comparison(comparison: BaselineComparison) -> Iterator[str]:
    """List each model's metrics, by year if they were tested so."""
    yield from format_notices(is_synthetic=comparison.synthetic)
    yield f"{comparison.method} The baselines have the {comparison.settings} settings."
    rows = []
    for name, score in comparison.models.items():
        periods = {f"{name} {year}": metrics for year, metrics in score.years.items()} or {name: score.metrics}
        rows += [
            (
                title,
                *(format_metric(metrics, metric_name) for metric_name in COMPARED_METRICS),
                format_interval(metrics, "auroc"),
                f"{score.seconds:.1f}",
            )
            for title, metrics in periods.items()
        ]
    headings = get_metric_headings(comparison.target)
    yield from format_table([("Model", *(headings[name] for name in COMPARED_METRICS), "AUROC, 95%", "Seconds"), *rows])
    if comparison.not_installed:
        yield f'To add {" and ".join(comparison.not_installed)}, run in the sitekit directory: pip install ".[compare]"'


def format_explanation(explanation: Explanation) -> Iterator[str]:
    """List the top groups, and whether the paper's markers are among them."""
    yield from format_notices(is_synthetic=explanation.synthetic)
    yield from format_table(
        [
            ("Group", "Mean |SHAP|", "Points to"),
            *((group.name, f"{group.importance:.3f}", group.points_to) for group in explanation.groups),
        ]
    )
    for marker in explanation.markers:
        yield (
            f"The paper's marker {marker.mz_from}–{marker.mz_to}: "
            f"{f'group {marker.rank}' if marker.matters else 'not a top group'}."
        )
    yield (
        f"Accuracy on the top three groups alone: {format_metric(explanation.top_three, 'accuracy')}, "
        f"against {format_metric(explanation.whole_model, 'accuracy')}."
    )
