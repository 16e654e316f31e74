"""The output of `import`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit_cli.formatting.common import format_columns, format_exclusions, format_notices
from sitekit_cli.output import format_table, format_truncated_list

if TYPE_CHECKING:
    from sitekit.ingestion.import_report import Funnel, ImportReport
    from sitekit.targets import Target


def format_import_report(report: ImportReport) -> Iterator[str]:
    """Account for everything that an import found."""
    target = report.target
    yield from format_columns("Columns used", report.label_columns)
    if report.encoding:
        yield f"Encoding: {report.encoding}"
    unread_columns = [f"{unread.column}: {unread.reason}" for unread in report.unread_columns]
    yield from format_truncated_list("Columns not read", unread_columns, len(unread_columns))
    yield from format_columns("Columns of the identifications", report.identification_columns)
    yield from format_exclusions("Refused", report.refused)
    yield from format_truncated_list("Files not read", report.unread_files)
    remark_lists = {
        "Labels not used": report.label_problems,
        "Tests that disagree": report.discordant,
        "Corrections": report.corrections,
        "Near misses": report.near_misses,
    }
    for title, remarks in remark_lists.items():
        yield from format_truncated_list(title, [f"{remark.sample_id}: {remark.message_text}" for remark in remarks])
    if report.funnel.found:
        yield from _format_funnel(report.funnel, target)
    other_organisms = [
        f"{name or '(no organism)'}: {count}" for name, count in report.labels_of_other_organisms.items()
    ]
    yield from format_truncated_list(f"Label rows skipped as not {target.short_organism}", other_organisms)
    if report.labels_excluded:
        yield f"{report.labels_excluded} label rows were excluded."
    yield (
        f"{report.added} samples added, and {report.already_imported} spectra were there already. The site has "
        f"{target.describe_counts(report.positive_count, report.negative_count)}, "
        f"{report.samples_without_label} samples with no label, "
        f"and {report.labels_without_spectrum} labels with no spectrum."
    )
    if report.label_columns:
        yield f"{report.predictions_matched} labels matched logged predictions."
    if report.report_path:
        yield f"The full list is in {report.report_path}."
    if report.dry_run:
        yield "This was a dry run: nothing was stored."
    else:
        yield f"This is import {report.import_number}." if report.import_number else "Nothing changed."
        yield from format_notices(has_alarm=report.alarm)


def _format_funnel(funnel: Funnel, target: Target) -> Iterator[str]:
    counts = {f"refused: {reason}": count for reason, count in funnel.refused.items()} or {"refused": 0}
    counts |= {"other species": funnel.other_species, "duplicates": funnel.duplicates}
    occasional_counts = {
        "calibration spots": funnel.calibration_spots,
        "screening isolates": funnel.screening_isolates,
        "of erased patients": funnel.erased,
        "further replicates": funnel.replicates,
        "same patient episode": funnel.same_episode,
        "patient in another part": funnel.in_another_part,
    }
    counts |= {name: count for name, count in occasional_counts.items() if count} | {"unlabelled": funnel.unlabelled}
    return format_table(
        [
            ("Found", funnel.found),
            *((f"  {name}", count) for name, count in counts.items()),
            (f"Usable {target.class_names.positive}", funnel.usable_positive_count),
            (f"Usable {target.class_names.negative}", funnel.usable_negative_count),
        ]
    )
