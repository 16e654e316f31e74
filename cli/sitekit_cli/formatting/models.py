"""The output of `models list` and `models compare`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit.reports.advice import format_activation_record, format_origin, format_recommendation
from sitekit.reports.formatting import format_metric
from sitekit_cli.formatting.common import format_notices
from sitekit_cli.output import format_table, format_truncated_list

if TYPE_CHECKING:
    from sitekit.workflows.compare_models import ModelComparison
    from sitekit.workflows.manage_models import ModelList
    from sitekit_calibration.metrics import MetricName

_LISTED_METRICS: tuple[MetricName, ...] = ("auroc", "coverage", "very_major_error", "major_error")
_METRIC_HEADINGS = ("AUROC", "Coverage", "Very major", "Major")


def format_model_list(listing: ModelList) -> Iterator[str]:
    """List the versions and their activations."""
    intact = [(model, model.provenance) for model in listing.models if model.provenance]
    yield from format_notices(
        is_synthetic=any(provenance.synthetic for _, provenance in intact), has_alarm=listing.alarm
    )
    rows = [
        (
            f"{model.version}{' active' * model.active}",
            provenance.created[:10],
            format_origin(provenance),
            provenance.test.n if provenance.test else 0,
            *(format_metric(provenance.test, name) for name in _LISTED_METRICS),
        )
        for model, provenance in intact
    ]
    yield from format_table([("Version", "Made", "Origin", "Tested on", *_METRIC_HEADINGS), *rows], 3)
    if len(rows) > 1:
        yield (
            "Each row is from the test part as it was then. To rank two versions, use: sitekit models compare SITE A B"
        )
    yield from format_truncated_list("Damaged", [model.damage for model in listing.models if model.damage])
    yield from format_truncated_list(
        "Activations, newest first",
        [
            f"model {activation.model}, {format_activation_record(activation)}"
            for activation in reversed(listing.activations)
        ],
    )


def format_model_comparison(comparison: ModelComparison) -> Iterator[str]:
    """Show both versions on the same isolates, and the recommendation."""
    rows = [
        (version, *(format_metric(metrics, name) for name in _LISTED_METRICS))
        for version, metrics in ((comparison.a, comparison.metrics_a), (comparison.b, comparison.metrics_b))
    ]
    yield from format_table([("Version", *_METRIC_HEADINGS), *rows])
    yield format_recommendation(comparison)
