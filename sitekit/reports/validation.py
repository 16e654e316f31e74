"""The validation report that a laboratory prints and files."""

from pathlib import Path
from typing import TYPE_CHECKING

from sitekit.reports.advice import ALARM_REMINDER
from sitekit.serialization.json_encoding import get_serialized_fields
from sitekit.system.files import GROUP_READABLE_MODE, write_file
from sitekit_calibration.arrays import divide_or_none

if TYPE_CHECKING:
    from sitekit.analysis.validation import Validation

FOREIGN_NOTICE = (
    "These are another site's thresholds. Their limits do not hold here, and sitekit makes no calls with them here."
)
FEDERATION_NOTICE = (
    "This model's federation included this site, so its network was trained on this site's isolates. "
    "These figures do not show how a foreign model travels."
)


def serialize_validation(validation: Validation) -> dict[str, object]:
    """Return the content of `results.json`."""
    metrics = validation.assessment.metrics
    proportions = metrics.calls.get_called_proportions() if metrics.calls else {}
    return get_serialized_fields(metrics) | {
        "about": validation.facts,
        "target": validation.target,
        "foreign": validation.foreign,
        "in_federation": validation.in_federation,
        "synthetic": validation.synthetic,
        "alarm": validation.alarm is not None,
        "limits": validation.limits,
        "among_called": {name: divide_or_none(*counts) for name, counts in proportions.items()},
        "replicate_agreement": validation.replicate_agreement,
        "exclusions": validation.exclusions,
    }


def list_notices(validation: Validation) -> list[str]:
    """Return what a reader must know before the figures."""
    notices = {
        FOREIGN_NOTICE: validation.foreign,
        FEDERATION_NOTICE: validation.in_federation,
        ALARM_REMINDER: validation.alarm,
    }
    return [notice for notice, applies in notices.items() if applies]


def write_validation_report(validation: Validation, output_path: Path) -> Path:
    """Write the report as the HTML file or into the directory `output_path`, and return the report's path."""
    from sitekit.reports.plots import plot_curves
    from sitekit.reports.rendering import render_template, write_report

    isolates = validation.isolates
    groupings = {"Instrument": isolates.instruments, "Specimen type": isolates.specimens} if isolates else {}
    if isolates and validation.is_prospective:
        groupings["Month"] = isolates.days.astype("U7")
    metrics = validation.assessment.metrics
    html = render_template(
        "validation.html",
        validation.target,
        validation=validation,
        synthetic=validation.synthetic,
        notices=list_notices(validation),
        groups={
            heading: validation.compute_group_metrics(values)
            for heading, values in groupings.items()
            if (values != "").any()
        },
        plot=plot_curves([("adapted", validation.assessment.curves)], validation.target)
        if metrics.auroc is not None
        else "",
    )
    # The report names the discordant isolates.
    if output_path.suffix.lower() in (".html", ".htm"):
        write_file(output_path, html, mode=GROUP_READABLE_MODE)
        return output_path
    return write_report(
        output_path, html, serialize_validation(validation), validation.target, mode=GROUP_READABLE_MODE
    )
