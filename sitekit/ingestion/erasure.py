"""Deleting samples and patients by the rules of label matching, and keeping erased patients out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date

from sitekit.ingestion.label_matching import MAX_LABEL_DELAY_DAYS
from sitekit.readers.records import Acquisition
from sitekit.samples import MAX_SAMPLE_SPAN_DAYS
from sitekit.site.pseudonyms import Pseudonymizer
from sitekit.storage.changed_ids import mark_ids_changed
from sitekit.storage.database import Database
from sitekit.storage.erasures import (
    Deletion,
    IdUse,
    Tombstones,
    delete_rows,
    find_patient_ids,
    list_id_uses,
    redact_names,
    write_tombstones,
)
from sitekit.storage.labels import StoredLabel, find_labels_as_written, find_resolved_labels


class ErasureFilter:
    """Recognises the spectra and labels of erased patients."""

    def __init__(self, tombstones: Tombstones, pseudonymizer: Pseudonymizer) -> None:
        self._tombstones = tombstones
        self._pseudonymizer = pseudonymizer

    def is_erased_key(self, key: bytes | None) -> bool:
        """Return whether `key`, a patient's hash or a spectrum's digest, was erased."""
        return key in self._tombstones.keys

    def is_erased_id(self, sample_id: str, day: date | None) -> bool:
        """Return whether an erased patient's label would match `sample_id` on `day`."""
        if not (sample_id and self._tombstones.id_days):
            return False
        erased_days = self._tombstones.id_days.get(self._pseudonymizer.hash_sample_id(sample_id), ())
        return any(_is_near(day, erased_day, MAX_SAMPLE_SPAN_DAYS) for erased_day in erased_days)

    def is_erased_spectrum(self, acquisition: Acquisition, digest: bytes | None) -> bool:
        """Return whether `acquisition` is an erased patient's, by its digest, its own patient or else its id."""
        if digest in self._tombstones.keys:
            return True
        if acquisition.label and acquisition.label.patient:
            return self.is_erased_key(self._pseudonymizer.hash_patient(acquisition.label.patient))
        return any(self.is_erased_id(name, acquisition.day) for name in (acquisition.sample_id, acquisition.alias))


def _is_near(first: date | None, second: date | None, max_days: int) -> bool:
    return first is None or second is None or abs((first - second).days) <= max_days


def _may_belong(item: IdUse | StoredLabel, patient: bytes, label_days: Iterable[date | None]) -> bool:
    return item.patient == patient or (
        not item.patient and any(_is_near(item.day, day, MAX_LABEL_DELAY_DAYS) for day in label_days)
    )


def _find_all_labels(database: Database, sample_id: str) -> set[StoredLabel]:
    return {
        *find_resolved_labels(database, "spectrum_id", sample_id),
        *find_resolved_labels(database, "predicted_id", sample_id),
    }


def _delete_uses(
    database: Database, sample_id: str, uses: Sequence[IdUse], labels: Iterable[StoredLabel]
) -> set[bytes]:
    digests = {use.digest for use in uses}
    mark_ids_changed(database, [sample_id, *(use.alias for use in uses)])
    delete_rows(
        database,
        Deletion(digests, {use.logged_sample for use in uses if use.logged_sample}, {label.id for label in labels}),
    )
    return digests


def delete_sample(database: Database, sample_id: str) -> set[bytes]:
    """Delete everything that has or stands for exactly `sample_id`, and return the digests."""
    digests = _delete_uses(
        database, sample_id, list_id_uses(database, sample_id), _find_all_labels(database, sample_id)
    )
    redact_names(database, sample_id)
    return digests


def erase_patient(database: Database, patient: bytes, pseudonymizer: Pseudonymizer) -> tuple[set[bytes], list[str]]:
    """Delete everything that is or may be `patient`'s, leave tombstones, and return the digests and the ids."""
    tombstones = Tombstones({patient}, defaultdict(set))
    sample_ids = find_patient_ids(database, patient)
    labels_by_id = {sample_id: _find_all_labels(database, sample_id) for sample_id in sample_ids}
    own_labels = [label for label in set().union(*labels_by_id.values()) if label.patient == patient]
    days_by_id = {}
    for sample_id, labels in labels_by_id.items():
        label_days = {label.day for label in own_labels if label in labels or label.sample_id == sample_id}
        # What no patient is matched to may be this patient's, if one of this patient's labels could match it.
        candidate_days = {label.day for label in own_labels if label in labels}
        uses = [use for use in list_id_uses(database, sample_id) if _may_belong(use, patient, candidate_days)]
        erased_labels = [label for label in labels if _may_belong(label, patient, candidate_days)]
        tombstones.keys.update(_delete_uses(database, sample_id, uses, erased_labels))
        redact_names(database, sample_id)
        days_by_id[sample_id] = (label_days | {use.day for use in uses}) - {None} or {None}
    for sample_id, days in days_by_id.items():
        others: list[IdUse | StoredLabel] = [
            *list_id_uses(database, sample_id, any_case=True),
            *find_labels_as_written(database, sample_id),
        ]
        # An id that someone else has at the same time stays usable. The digests still keep these spectra out.
        if not any(_is_near(other.day, day, MAX_SAMPLE_SPAN_DAYS) for other in others for day in days):
            tombstones.id_days[pseudonymizer.hash_sample_id(sample_id)] |= days
    write_tombstones(database, tombstones)
    return tombstones.keys - {patient}, sample_ids


def delete_erased_uses(database: Database, sample_id: str, erasures: ErasureFilter) -> None:
    """Delete whatever `erasures` recognises under `sample_id`, in a store that predates the link to its patient."""
    uses = [
        use
        for use in list_id_uses(database, sample_id)
        if erasures.is_erased_key(use.digest) or (not use.patient and erasures.is_erased_id(sample_id, use.day))
    ]
    labels = [
        label
        for label in find_labels_as_written(database, sample_id)
        if not label.patient and erasures.is_erased_id(sample_id, label.day)
    ]
    if uses or labels:
        _delete_uses(database, sample_id, uses, labels)
        redact_names(database, sample_id)
