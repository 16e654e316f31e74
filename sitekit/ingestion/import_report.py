"""What became of everything that an import found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sitekit.ingestion.import_session import ImportSession, ImportStatus, LabelNoteKind
from sitekit.ingestion.label_matching import UnlabelledReason
from sitekit.ingestion.near_misses import describe_near_miss, normalize_sample_id
from sitekit.readers.labels import LabelTable
from sitekit.readers.records import ExcludedSource
from sitekit.readers.result_columns import UnreadColumn
from sitekit.serialization.csv_writer import write_csv
from sitekit.spectra.exclusions import ExclusionReason
from sitekit.storage.database import Database
from sitekit.storage.import_reports import (
    FoundOutcome,
    count_added_samples,
    count_matched_predictions,
    list_corrections,
    list_found_outcomes,
    list_unlabelled_samples,
    list_unmatched_labels,
)
from sitekit.storage.imports import list_label_notes
from sitekit.storage.metadata import read_target
from sitekit.storage.samples import SampleState, count_samples
from sitekit.storage.spectra import count_spectra
from sitekit.system.files import PRIVATE_MODE
from sitekit.targets import Target

_MAX_LISTED_REMARKS = 1000  # in the summary; the CSV has all
_REPLICATE = "replicate"
_UNLABELLED_MESSAGES = {
    UnlabelledReason.NO_LABEL: "no label",
    UnlabelledReason.REUSED_ID: "its id was reused, and no label's date points to this sample alone",
    UnlabelledReason.DISTANT_DATE: "its id's label is dated too far from the spectrum",
    UnlabelledReason.UNDATED_REUSE: "its id was reused, and the spectrum has no date to choose a label by",
    UnlabelledReason.SEVERAL_PATIENTS: "its id is given to different patients, and the dates do not say whose this is",
    UnlabelledReason.CONFLICTING_ROWS: "two rows of one file disagree on its result",
    UnlabelledReason.INDETERMINATE: "its result is in neither class, or its row is excluded",
    UnlabelledReason.OTHER_ORGANISM: "its label names another organism",
    UnlabelledReason.SEVERAL_ORGANISMS: "its id has several organisms, and no identifications tell its spots apart",
}
# These are reported with their own rows, or are no problem of the label file.
_UNREMARKABLE_REASONS = (UnlabelledReason.NO_LABEL, UnlabelledReason.INDETERMINATE, UnlabelledReason.OTHER_ORGANISM)


@dataclass(frozen=True, kw_only=True)
class Funnel:
    """The spectra in the sources. The counts after `found` add up to it."""

    found: int
    refused: dict[str, int]
    calibration_spots: int
    other_species: int
    duplicates: int
    erased: int
    replicates: int  # further spectra of a sample that is counted below
    unlabelled: int
    same_episode: int
    in_another_part: int
    usable_positive_count: int
    usable_negative_count: int
    screening_isolates: int


@dataclass(frozen=True)
class Remark:
    """A message about one sample."""

    sample_id: str
    message_text: str


@dataclass(frozen=True, kw_only=True)
class ImportReport:
    """The result of an import. The counts of samples and labels without a partner, and of each class, are site-wide."""

    target: Target
    import_number: int | None  # None if nothing changed
    added: int  # samples
    spectra_added: int
    already_imported: int
    refused: list[ExcludedSource]
    funnel: Funnel
    other_files: int
    unread_files: list[str]
    label_columns: dict[str, str]
    encoding: str
    unread_columns: list[UnreadColumn]
    identification_columns: dict[str, str] = field(default_factory=dict)
    labels_of_other_organisms: dict[str, int]
    labels_excluded: int
    labels_without_spectrum: int
    samples_without_label: int
    predictions_matched: int
    positive_count: int
    negative_count: int
    label_problems: list[Remark]
    discordant: list[Remark]
    corrections: list[Remark]
    near_misses: list[Remark]
    report_path: Path | None
    alarm: bool = False
    dry_run: bool = False

    @property
    def mrsa(self) -> int:
        """`positive_count`, under its name in the Python API."""
        return self.positive_count

    @property
    def mssa(self) -> int:
        """`negative_count`, under its name in the Python API."""
        return self.negative_count


def build_import_report(
    session: ImportSession, tables: Sequence[LabelTable], report_path: Path | None, *, has_changes: bool
) -> ImportReport:
    """Summarize the finished `session`, and write the full list to `report_path`. `tables[0]` is the main table."""
    database = session.database
    target = read_target(database)
    counts = Counter[str]()
    refused = []
    unread_files = []
    for found in list_found_outcomes(database):
        outcome, detail = _describe_outcome(found, target)
        counts.update([outcome, *([ImportStatus.KNOWN] if found.status == ImportStatus.KNOWN else [])])
        if found.reason and ExclusionReason(found.reason).is_refusal:
            refused.append(ExcludedSource(found.source, detail))
        elif found.reason == ExclusionReason.OTHER_FILE:
            unread_files.append(found.source)
    already_imported = counts.pop(ImportStatus.KNOWN, 0)
    remarks = {
        "label problem": list(_list_label_problems(database)),
        "discordant tests": [
            Remark(note.sample_id, f"row {note.row_number}: {note.message}")
            for note in list_label_notes(database, LabelNoteKind.DISCORDANT)
        ],
        "correction": list(_list_corrections(database, target)),
        "near miss": list(_list_near_misses(database)),
    }
    if report_path:
        write_csv(
            report_path,
            ("source", "sample_id", "outcome", "detail"),
            _list_csv_rows(database, target, remarks),
            mode=PRIVATE_MODE,
        )
    problems, discordant, corrections, near_misses = (entries[:_MAX_LISTED_REMARKS] for entries in remarks.values())
    samples = count_samples(database)
    return ImportReport(
        target=target,
        import_number=session.import_id if has_changes else None,
        added=count_added_samples(database),
        spectra_added=count_spectra(database, session.import_id),
        already_imported=already_imported,
        refused=refused,
        funnel=_build_funnel(counts, target),
        other_files=len(unread_files),
        unread_files=unread_files[:_MAX_LISTED_REMARKS],
        label_columns=tables[0].columns_used if tables else {},
        encoding=tables[0].table.encoding if tables else "",
        unread_columns=list(dict.fromkeys(column for labels in tables for column in labels.results.unread)),
        labels_of_other_organisms=dict(
            Counter(note.message for note in list_label_notes(database, LabelNoteKind.OTHER_ORGANISM)).most_common()
        ),
        labels_excluded=sum(1 for _ in list_label_notes(database, LabelNoteKind.EXCLUDED)),
        labels_without_spectrum=sum(1 for _ in list_unmatched_labels(database)),
        samples_without_label=samples.unlabelled,
        predictions_matched=count_matched_predictions(database),
        positive_count=samples.positive_count,
        negative_count=samples.negative_count,
        label_problems=problems,
        discordant=discordant,
        corrections=corrections,
        near_misses=near_misses,
        report_path=report_path,
    )


def _describe_outcome(found: FoundOutcome, target: Target) -> tuple[str, str]:
    """Return the outcome of `found` and its detail."""
    if found.reason or found.status in (ImportStatus.DUPLICATE, ImportStatus.ERASED):
        return found.reason or found.status, found.message
    if found.state is None:
        return ExclusionReason.OTHER_SPECIES, found.species_problem or ""
    detail = _UNLABELLED_MESSAGES[UnlabelledReason(found.unlabelled_reason)] if found.unlabelled_reason else ""
    if found.is_replicate:
        return _REPLICATE, detail
    return (
        f"usable {target.get_class_name(found.result or 0)}" if found.state == SampleState.USABLE else found.state,
        detail,
    )


def _build_funnel(counts: Counter[str], target: Target) -> Funnel:
    return Funnel(
        found=counts.total() - counts[ExclusionReason.OTHER_FILE],
        refused={reason.value: counts[reason] for reason in ExclusionReason if reason.is_refusal and counts[reason]},
        calibration_spots=counts[ExclusionReason.CALIBRANT],
        other_species=counts[ExclusionReason.OTHER_SPECIES],
        duplicates=counts[ImportStatus.DUPLICATE],
        erased=counts[ImportStatus.ERASED],
        replicates=counts[_REPLICATE],
        unlabelled=counts[SampleState.UNLABELLED],
        same_episode=counts[SampleState.SAME_EPISODE],
        in_another_part=counts[SampleState.OTHER_PARTITION],
        usable_positive_count=counts[f"usable {target.class_names.positive}"],
        usable_negative_count=counts[f"usable {target.class_names.negative}"],
        screening_isolates=counts[ExclusionReason.SCREENING],
    )


def _list_label_problems(database: Database) -> Iterator[Remark]:
    for note in list_label_notes(database, LabelNoteKind.PROBLEM):
        yield Remark(note.sample_id, f"row {note.row_number}: {note.message}")
    for sample in list_unlabelled_samples(database):
        if sample.reason not in _UNREMARKABLE_REASONS:
            yield Remark(
                sample.sample_id, f"rows {sample.row_numbers}: {_UNLABELLED_MESSAGES[UnlabelledReason(sample.reason)]}"
            )


def _list_corrections(database: Database, target: Target) -> Iterator[Remark]:
    for correction in list_corrections(database):
        current = (
            f"unlabelled: {_UNLABELLED_MESSAGES[UnlabelledReason(correction.reason)]}"
            if correction.reason
            else target.get_class_name(correction.result or 0)
        )
        yield Remark(correction.sample_id, f"was {target.get_class_name(correction.earlier_result)}, now {current}")


def _list_near_misses(database: Database) -> Iterator[Remark]:
    sample_ids = dict.fromkeys(sample.sample_id for sample in list_unlabelled_samples(database))
    labels = (
        {normalize_sample_id(label.sample_id): label for label in list_unmatched_labels(database)} if sample_ids else {}
    )
    for sample_id in sample_ids if labels else ():
        if message := describe_near_miss(sample_id, labels):
            yield Remark(sample_id, message)


def _list_csv_rows(
    database: Database, target: Target, remarks: Mapping[str, list[Remark]]
) -> Iterator[tuple[str, ...]]:
    for found in list_found_outcomes(database):
        yield found.source, found.sample_id, *_describe_outcome(found, target)
    for label in list_unmatched_labels(database):
        yield f"labels, row {label.row_number}", label.sample_id, "label without spectrum", ""
    for kind in (LabelNoteKind.OTHER_ORGANISM, LabelNoteKind.EXCLUDED):
        for note in list_label_notes(database, kind):
            yield f"labels, row {note.row_number}", note.sample_id, kind, note.message
    for sample in list_unlabelled_samples(database):
        if not sample.was_found:
            yield (
                "an earlier import",
                sample.sample_id,
                SampleState.UNLABELLED,
                _UNLABELLED_MESSAGES[UnlabelledReason(sample.reason)],
            )
    for name, entries in remarks.items():
        yield from (("labels", remark.sample_id, name, remark.message_text) for remark in entries)
