"""The output of `calibrate`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from sitekit.reports.formatting import (
    UNCHECKED_INDEPENDENCE,
    format_error_limits,
    format_interval,
    format_metric,
    format_thresholds,
    get_metric_headings,
)
from sitekit_cli.formatting.common import format_new_version, format_notices
from sitekit_cli.output import format_table

if TYPE_CHECKING:
    from sitekit.targets import Target
    from sitekit.workflows.calibrate_model import SiteCalibrationResult
    from sitekit.workflows.calibrate_scores import CalibrationResult


def format_calibration(result: CalibrationResult, target: Target, *, has_alarm: bool = False) -> Iterator[str]:
    """Describe a new calibration. Under an alarm that it does not end, its limits are not stated."""
    calibration = result.calibration
    policy = calibration.policy
    if not has_alarm:
        yield from format_error_limits(calibration, target)
    basis = "a cross-validated estimate" if result.after_is_estimate else f"on the test part of {result.after.n}"
    yield f"{format_metric(result.after, 'coverage')} of isolates get a result a day early ({basis})."
    counts = target.describe_counts(calibration.positive_count, calibration.negative_count)
    yield f"Thresholds on the raw score, from {counts}: {format_thresholds(calibration.thresholds, target)}.\n"
    rows = [
        (
            heading,
            format_metric(result.before, name),
            format_metric(result.after, name),
            format_interval(result.after, name),
        )
        for name, heading in get_metric_headings(target).items()
    ]
    yield from format_table([(policy.method, "Before", "After", "95% interval"), *rows])
    if result.coverage_projections:
        yield "\nExpected coverage with more labels (estimates):"
    for projection in result.coverage_projections:
        yield (
            f"  {target.describe_counts(projection.positive_count, projection.negative_count)}: "
            f"{projection.coverage:.0%} coverage"
        )
    if policy.prevalence is not None:
        yield (
            f"Adjusting to a prevalence of {policy.prevalence:.1%} removes {result.calls_removed_by_prevalence} calls "
            "on the calibration rows. The figures above are for these rows' own mix of classes."
        )
    if not result.independence_checked:
        yield UNCHECKED_INDEPENDENCE


def format_site_calibration(result: SiteCalibrationResult, site_path: Path) -> Iterator[str]:
    """Describe a recalibrated version."""
    target = result.target
    yield from format_notices(is_synthetic=result.synthetic)
    yield from format_calibration(result, target, has_alarm=result.alarm and result.active)
    if result.labelled_predictions:
        yield f"{result.labelled_predictions} of the calibration isolates are labelled predictions."
    for name, own in result.instruments.items() if len(result.instruments) > 1 else ():
        calibration = replace(result.calibration, **vars(own))
        yield f"Instrument {name or '(unnamed)'}: {' '.join(format_error_limits(calibration, target))}"
    yield from format_new_version(site_path, result.model, result.comparison, is_active=result.active)
    yield from format_notices(has_alarm=result.alarm)
