"""Storing an import's labels without duplicating those that the site has, and guarding against mass changes."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from itertools import groupby

from sitekit.ingestion.label_matching import MAX_LABEL_DELAY_DAYS
from sitekit.readers.records import Susceptibility
from sitekit.storage.database import Database
from sitekit.storage.labels import (
    IncomingLabel,
    LabelValues,
    StoredLabel,
    find_labels_as_written,
    insert_label,
    is_id_in_use,
    list_staged_labels,
    record_repeated_labels,
)
from sitekit_calibration.errors import InputError

_MAX_UNCONFIRMED_CHANGES = 5
_MAX_UNCONFIRMED_SHARE = 0.03
_USABLE_RESULTS = (Susceptibility.RESISTANT, Susceptibility.SUSCEPTIBLE)


def merge_staged_labels(database: Database, import_id: int, *, accept_corrections: bool) -> None:
    """Store the staged labels that say something new.

    Raises `InputError` if they change too many of the existing results that they touch, unless `accept_corrections`.
    """
    repeated_ids: list[int] = []
    changed_ids: list[str] = []
    touched_count = 0
    for sample_id, staged in groupby(list_staged_labels(database), lambda label: label.values.sample_id):
        stored = [label for label in find_labels_as_written(database, sample_id) if label.import_id != import_id]
        for key, labels in _group_by_isolate(staged).items():
            earlier = [
                label for label in stored if _get_isolate_key(label.values) == key and label.sample_id == sample_id
            ]
            if earlier and not any(label.is_new_file for label in labels):
                continue  # a file that was imported before must not undo later corrections
            distinct = {label.values: label for label in labels}
            previous_results = _get_latest_results(
                [label for label in stored if _is_same_isolate(label.values, labels[0].values)]
            )
            latest = _get_latest(earlier)
            is_repeat = {label.values for label in latest} == distinct.keys()
            results = {values.result for values in distinct} - {None}
            if results and len(usable := previous_results.intersection(_USABLE_RESULTS)) == 1:
                touched_count += 1
                if not (is_repeat or usable <= results):
                    changed_ids.append(sample_id)
            if is_repeat:
                repeated_ids += [label.id for label in latest]
            elif results != {Susceptibility.OTHER_ORGANISM} or stored or is_id_in_use(database, sample_id):
                for label in distinct.values():
                    insert_label(database, label, import_id)
    if not accept_corrections and len(changed_ids) > max(
        _MAX_UNCONFIRMED_CHANGES, _MAX_UNCONFIRMED_SHARE * touched_count
    ):
        raise InputError(
            f"This import would change {len(changed_ids)} of the {touched_count} existing labels that it touches, "
            "such as "
            f"{', '.join(changed_ids[:3])}. Nothing was stored. Check that the file and its result column are right, "
            "and that "
            "reused ids have dates. If these are corrections, run it again with --accept-corrections."
        )
    record_repeated_labels(database, repeated_ids, import_id)


def _get_isolate_key(values: LabelValues) -> tuple[bytes | None, bytes | date | None]:
    return values.digest, values.patient or values.day


def _group_by_isolate(labels: Iterable[IncomingLabel]) -> dict[object, list[IncomingLabel]]:
    groups = defaultdict[object, list[IncomingLabel]](list)
    for label in labels:
        groups[_get_isolate_key(label.values)].append(label)
    return groups


def _is_same_isolate(first: LabelValues, second: LabelValues) -> bool:
    if first.digest and second.digest:
        return first.digest == second.digest
    if first.day and second.day and first.day != second.day:
        is_same_patient = first.patient is not None and first.patient == second.patient
        return is_same_patient and abs((first.day - second.day).days) <= MAX_LABEL_DELAY_DAYS
    return True


def _get_latest(labels: list[StoredLabel]) -> list[StoredLabel]:
    precedence = max((label.precedence for label in labels), default=None)
    return [label for label in labels if label.precedence == precedence]


def _get_latest_results(labels: list[StoredLabel]) -> set[int | None]:
    return {label.result for label in _get_latest([label for label in labels if label.result is not None])}
