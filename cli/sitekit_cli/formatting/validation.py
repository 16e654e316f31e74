"""The output of `evaluate`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit.reports.formatting import format_interval, format_metric, format_verdict, get_metric_headings
from sitekit.reports.validation import list_notices
from sitekit_cli.formatting.common import format_notices
from sitekit_cli.output import format_table

if TYPE_CHECKING:
    from sitekit.analysis.validation import Validation


def format_validation(validation: Validation) -> Iterator[str]:
    """State the facts, the verdicts, the metrics and the confusion matrix."""
    target = validation.target
    metrics = validation.assessment.metrics
    yield from format_notices(is_synthetic=validation.synthetic)
    yield from (f"{heading}: {fact}" for heading, fact in validation.facts.items())
    yield from list_notices(validation)
    yield from (format_verdict(limit, target) for limit in validation.limits)
    rows = [
        (heading, format_metric(metrics, name, 4), format_interval(metrics, name))
        for name, heading in get_metric_headings(target).items()
        if getattr(metrics, name) is not None
    ]
    yield from ("", *format_table([("", "Value", "95% interval"), *rows]), "")
    positive, negative = target.class_names
    confusion = metrics.confusion
    columns: list[tuple[object, ...]] = [
        ("Laboratory", positive, negative),
        ("p ≥ 0.5", confusion.true_positive, confusion.false_positive),
        ("p < 0.5", confusion.false_negative, confusion.true_negative),
    ]
    if calls := metrics.calls:
        columns += [
            (f"Called {positive}", calls.positive_called_positive, calls.negative_called_positive),
            (f"Called {negative}", calls.positive_called_negative, calls.negative_called_negative),
            ("await-ast", calls.positive_withheld, calls.negative_withheld),
        ]
    yield from format_table(zip(*columns, strict=True))
