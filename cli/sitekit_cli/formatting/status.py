"""The output of `status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit.models.calibrating import ALL_INSTRUMENTS
from sitekit.reports.advice import format_agent_status, format_undelivered
from sitekit.reports.formatting import format_percentage
from sitekit_cli.formatting.common import format_notices
from sitekit_cli.output import format_table, format_truncated_list

if TYPE_CHECKING:
    from sitekit.workflows.get_status import SiteStatus


def format_status(status: SiteStatus, next_step: str) -> Iterator[str]:
    """Describe a site, and end with `next_step`."""
    target = status.target
    yield from format_notices(is_synthetic=status.synthetic)
    yield f"Target: {target}"
    yield (
        f"{status.samples} samples ({status.features or 'no features yet'}): "
        f"{target.describe_counts(status.positive_count, status.negative_count)} usable, "
        f"{status.unlabelled} unlabelled."
    )
    rows = [
        (f"  {name}", counts.positive_count, counts.negative_count)
        for name, counts in status.partitions.items()
        if name != "validation"
    ]
    yield from format_table([("Patients", *target.class_names), *rows])
    instruments = []
    for name in status.instruments:
        needed = status.labels_needed_by_instrument.get(name)
        instruments.append(
            f"{name}: needs {target.describe_counts(needed.positive_count, needed.negative_count, 'more')} labels"
            if needed
            else name
        )
    yield from format_truncated_list("Instruments", instruments)
    yield from format_truncated_list(
        "Imports, newest first",
        [f"{entry.number}  {entry.started[:10]}  {entry.description}" for entry in reversed(status.imports)],
    )
    limits = status.limits
    yield (
        f"Limits: {format_percentage(limits.very_major_limit)} very major and {format_percentage(limits.major_limit)} "
        "major errors, "
        f"with {format_percentage(limits.confidence)} confidence."
    )
    for instrument, first_day in status.since.items():
        yield f"Calibration uses isolates from {first_day} on" + (
            "." if instrument == ALL_INSTRUMENTS else f" for {instrument}."
        )
    yield f"Active model: {status.active_model or 'none'}"
    if status.federation:
        yield f"Federation: {format_agent_status(status.federation)}"
    yield from format_truncated_list("HL7 messages not delivered", list(map(format_undelivered, status.undelivered)))
    yield next_step
