"""The report of `compare`."""

from pathlib import Path

from sitekit.analysis.model_comparison import BaselineComparison
from sitekit.reports.plots import BLUE, create_plot
from sitekit.reports.rendering import render_template, write_report
from sitekit.serialization.json_encoding import get_serialized_fields
from sitekit_calibration.metrics import MetricName

COMPARED_METRICS: tuple[MetricName, ...] = ("auroc", "auprc", "accuracy", "precision", "recall", "f1", "log_loss")
_PLOTTED_METRICS: dict[MetricName, str] = {"auroc": "AUROC", "accuracy": "Accuracy"}


def serialize_comparison(comparison: BaselineComparison) -> dict[str, object]:
    """Return the content of `results.json`."""
    models = {
        name: get_serialized_fields(score.metrics) | {"seconds": score.seconds, "years": score.years}
        for name, score in comparison.models.items()
    }
    return get_serialized_fields(comparison) | {"models": models}


def write_comparison_report(comparison: BaselineComparison, site_name: str, directory: Path) -> Path:
    """Write the report into `directory`, and return its path."""
    ranked = dict(sorted(comparison.models.items(), key=lambda item: -(item[1].metrics.auroc or 0)))
    with create_plot(11, 0.9 + 0.3 * len(ranked), column_count=2) as plot:
        for axes, (name, title) in zip(plot.axes, _PLOTTED_METRICS.items(), strict=True):
            for rank, score in enumerate(ranked.values()):
                if bounds := score.metrics.intervals.get(name):
                    axes.plot(bounds, [rank, rank], color=BLUE, alpha=0.45, linewidth=2)
                    axes.plot(getattr(score.metrics, name), rank, "o", color=BLUE)
            axes.set_yticks(range(len(ranked)), list(ranked))
            axes.set(title=f"{title}, with its 95% interval", ylim=(len(ranked) - 0.5, -0.5))
    html = render_template(
        "comparison.html",
        comparison.target,
        site_name=site_name,
        comparison=comparison,
        ranked=ranked,
        metric_names=COMPARED_METRICS,
        plot=plot.uri,
        synthetic=comparison.synthetic,
    )
    return write_report(directory, html, serialize_comparison(comparison), comparison.target)
