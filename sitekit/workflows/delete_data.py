"""`forget`: removing a sample, a patient or one import."""

import time
from dataclasses import dataclass

from sitekit.ingestion.erasure import delete_sample, erase_patient
from sitekit.ingestion.sample_builder import rebuild_samples
from sitekit.monitoring.labelled_predictions import update_outcomes
from sitekit.monitoring.safety_state import refresh_safety_state
from sitekit.site.directory import Site
from sitekit.site.erasure_record import extend_erasure_record, hash_deleted_id
from sitekit.site.pseudonyms import load_pseudonymizer
from sitekit.storage.alarms import list_active_alarms
from sitekit.storage.changed_ids import mark_import_changed, reset_changed_ids
from sitekit.storage.database import Database
from sitekit.storage.erasures import (
    count_rows,
    delete_anonymous_outcomes,
    list_import_digests,
    list_models_using,
    read_tombstones,
)
from sitekit.storage.imports import delete_import
from sitekit.storage.labels import resolve_known_ids, transfer_repeated_labels
from sitekit.storage.models import get_active_version
from sitekit.system.files import remove_temporary_files
from sitekit.system.scratch import remove_abandoned_directories
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.errors import InputError


@dataclass(frozen=True)
class DeletionResult:
    """The rows removed, and the models that were trained or calibrated on them."""

    spectra: int
    labels: int
    predictions: int
    models: list[int]
    alarm: bool


def forget(
    site: SiteArgument, *, sample: str | None = None, patient: str | None = None, import_number: int | None = None
) -> DeletionResult:
    """Delete the id `sample`, erase `patient` permanently, or undo the import `import_number`."""
    site = open_site(site)
    with site.acquire_write_lock(), site.begin_transaction() as database:
        pseudonymizer = load_pseudonymizer(site, database)
        reset_changed_ids(database)
        counts_before = count_rows(database)
        digests: set[bytes] = set()
        sample_ids = resolve_known_ids(database, sample) if sample else set()
        for sample_id in sample_ids:
            digests |= delete_sample(database, sample_id)
        if patient_hash := pseudonymizer.hash_patient((patient or "").strip()):
            digests |= erase_patient(database, patient_hash, pseudonymizer)[0]
        if import_number is not None:
            digests |= _undo_import(database, import_number)
        spectrum_count, label_count, prediction_count = (
            before - after for before, after in zip(counts_before, count_rows(database), strict=True)
        )
        if import_number is None and not (spectrum_count or label_count or prediction_count):
            raise InputError(f"{site.path} holds nothing for that {'patient' if sample is None else 'sample'}.")
        update_derived_state(database)
        extend_erasure_record(
            site,
            read_tombstones(database),
            {hash_deleted_id(pseudonymizer, sample_id): time.time() for sample_id in sample_ids},
        )
        remove_files_with_ids(site)
        has_alarm = bool(list_active_alarms(database, get_active_version(database)))
        return DeletionResult(
            spectrum_count, label_count, prediction_count, list_models_using(database, digests), has_alarm
        )


def update_derived_state(database: Database) -> None:
    """Rebuild the samples, outcomes and alarms after a deletion."""
    rebuild_samples(database)
    update_outcomes(database)
    refresh_safety_state(database)


def remove_files_with_ids(site: Site) -> None:
    """Delete the last import's list, and whatever killed processes left in the site."""
    site.import_report_path.unlink(missing_ok=True)
    remove_temporary_files(site.path)
    remove_abandoned_directories(site.scratch_root)


def _undo_import(database: Database, import_id: int) -> set[bytes]:
    digests = set(list_import_digests(database, import_id))
    mark_import_changed(database, import_id)
    transfer_repeated_labels(database, import_id)
    delete_anonymous_outcomes(database, import_id)
    if not delete_import(database, import_id):
        raise InputError(f"There is no import {import_id}. `sitekit status` lists them.")
    return digests
