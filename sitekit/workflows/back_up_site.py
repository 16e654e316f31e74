"""`backup` and `restore`: a verified copy of a site in one tar file, made while its services run."""

import hashlib
import shutil
import tarfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from sitekit.ingestion.erasure import ErasureFilter, delete_erased_uses, delete_sample, erase_patient
from sitekit.prediction.csv_output import write_record_file
from sitekit.prediction.results import Result, describe_result
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.agent_status import AGENT_STATUS_FILE_NAME
from sitekit.site.audit_log import AUDIT_FILE_NAME
from sitekit.site.directory import Site
from sitekit.site.erasure_record import (
    ERASURE_FILE_NAME,
    ErasureRecord,
    extend_erasure_record,
    hash_deleted_id,
    read_erasure_record,
)
from sitekit.site.federation_ledger import LEDGER_FILE_NAME
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.pseudonyms import KEY_FILE_NAME, load_pseudonymizer
from sitekit.storage.changed_ids import reset_changed_ids
from sitekit.storage.copies import check_integrity, copy_database, overwrite_database
from sitekit.storage.erasures import list_all_ids, read_tombstones, write_tombstones
from sitekit.storage.metadata import read_feature_space, read_target
from sitekit.storage.predictions import get_last_prediction_id
from sitekit.storage.results import ResultFilter, list_logged_results
from sitekit.storage.samples import count_samples
from sitekit.storage.spectra import verify_features
from sitekit.system.files import PRIVATE_MODE, open_atomic_writer, write_file
from sitekit.system.scratch import create_scratch_directory
from sitekit.workflows.delete_data import remove_files_with_ids, update_derived_state
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.errors import InputError

_MANIFEST_NAME = "backup.json"
# What has left the site, and the privacy that it has spent, cannot be rolled back.
_FILES_KEPT_ON_RESTORE = (AUDIT_FILE_NAME, LEDGER_FILE_NAME, ERASURE_FILE_NAME)


@dataclass(frozen=True)
class _Manifest:
    created: float
    checksums: dict[str, str]


_MANIFEST_FORMAT = DocumentFormat("sitekit backup", _Manifest)


@dataclass(frozen=True)
class BackupResult:
    """A verified backup or restored site. `later_results` lists what a restore removed from the log, if anything."""

    path: Path
    samples: int
    models: list[int]
    verified: bool = True
    later_results: Path | None = None


def back_up_site(site: SiteArgument, output_path: Path) -> BackupResult:
    """Write a consistent copy of `site` to `output_path`, and verify it by reading it back."""
    site = open_site(site)
    if site.path.resolve() in output_path.resolve().parents:
        raise InputError(f"{output_path} is inside the site. Write the backup elsewhere.")
    with create_scratch_directory(site.scratch_root) as scratch_directory:
        snapshot = Site(scratch_directory / "snapshot")
        snapshot.path.mkdir()
        with site.acquire_write_lock():
            created = time.time()
            # Models are immutable and are recorded before they are activated, so the store is copied first.
            with site.open_database() as database:
                copy_database(database, snapshot.database_path)
            for path in _list_site_files(site):
                if path not in (site.database_path, site.import_report_path):
                    write_file(snapshot.path / path.relative_to(site.path), path.read_bytes(), mode=PRIVATE_MODE)
        result = _verify_site(snapshot)
        checksums = {
            path.relative_to(snapshot.path).as_posix(): _hash_file(path) for path in _list_site_files(snapshot)
        }
        _MANIFEST_FORMAT.write(snapshot.path / _MANIFEST_NAME, _Manifest(created, checksums), mode=PRIVATE_MODE)
        with (
            open_atomic_writer(output_path, mode=PRIVATE_MODE) as file,
            tarfile.open(fileobj=file, mode="w") as archive,
        ):
            for name in (_MANIFEST_NAME, *checksums):
                archive.add(snapshot.path / name, name)
        shutil.rmtree(snapshot.path)
        _extract_backup(output_path, snapshot)
    return replace(result, path=output_path)


def restore_site(backup_path: Path, site_path: Path) -> BackupResult:
    """Replace or create the site at `site_path` from a verified backup. Erasures made since then stay in effect."""
    site = Site(site_path)
    is_new = not site_path.exists()
    if not (
        is_new
        or site.exists
        or site.database_path.exists()
        or all(path.name.startswith(".") for path in site_path.iterdir())
    ):
        raise InputError(f"{site_path} holds other files and is not a site. Give a new or empty directory.")
    site_path.mkdir(0o700, parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        if is_new:
            cleanup.callback(shutil.rmtree, site_path)
        with site.acquire_write_lock(), create_scratch_directory(site.scratch_root) as scratch_directory:
            restored = Site(scratch_directory / "restored")
            manifest = _extract_backup(backup_path, restored)
            _verify_site(restored)
            _require_same_site(site, restored)
            later_results_path = _carry_over_from_store(site, restored, backup_path)
            _apply_erasures(restored, read_erasure_record(site), manifest.created)
            _install_files(restored, site)
        cleanup.pop_all()
    site_path.chmod(0o700)
    return replace(_verify_site(site), later_results=later_results_path)


def _list_site_files(site: Site) -> list[Path]:
    paths = (
        path
        for path in site.path.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(site.path).parts)
    )
    return sorted(
        path
        for path in paths
        if path.is_file() and not path.name.endswith("-journal") and path.name != AGENT_STATUS_FILE_NAME
    )


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _extract_backup(backup_path: Path, destination: Site) -> _Manifest:
    try:
        with tarfile.open(backup_path, "r:") as archive:
            archive.extractall(destination.path, filter="data")
    except tarfile.TarError as error:
        raise InputError(f"{backup_path} is damaged, or is not a sitekit backup ({error}).") from None
    manifest_path = destination.path / _MANIFEST_NAME
    if not manifest_path.is_file():
        raise InputError(f"{backup_path} is not a sitekit backup: it has no {_MANIFEST_NAME}.")
    manifest = _MANIFEST_FORMAT.decode(manifest_path.read_bytes(), str(backup_path))
    manifest_path.unlink()
    actual = {path.relative_to(destination.path).as_posix(): _hash_file(path) for path in _list_site_files(destination)}
    if differences := sorted(actual.items() ^ manifest.checksums.items()):
        raise InputError(
            f"{backup_path} is damaged: {differences[0][0]} does not match its checksum. Use another backup."
        )
    return manifest


def _verify_site(site: Site) -> BackupResult:
    registry = ModelRegistry(open_site(site))
    with site.open_database() as database:
        check_integrity(database)
        if space := read_feature_space(database):
            verify_features(database, space)
            load_pseudonymizer(site, database)
        sample_count = count_samples(database).total
    if registry.get_active_version() is not None:
        registry.load_model()
    return BackupResult(
        site.path, sample_count, [model.version for model in registry.iterate_intact_models(registry.list_versions())]
    )


def _require_same_site(site: Site, restored: Site) -> None:
    keys = {path.read_bytes() for owner in (site, restored) if (path := owner.key_directory / KEY_FILE_NAME).exists()}
    if len(keys) > 1:
        # A key that is damaged, as opposed to another site's, no longer matches its own store.
        try:
            with site.open_database() as database:
                load_pseudonymizer(site, database)
        except InputError:
            return
        raise InputError(
            f"The backup is of another site than {site.path}: their patient keys differ. "
            "Restore it into a new directory."
        )


def _carry_over_from_store(site: Site, restored: Site, backup_path: Path) -> Path | None:
    """Record the readable store's tombstones, and save the results that it logged after the backup."""
    with restored.open_database() as database:
        last_id = get_last_prediction_id(database)
    try:
        with site.begin_transaction(write=False) as database:
            extend_erasure_record(site, read_tombstones(database), {})
            target = read_target(database)
            later = [
                describe_result(row, target)
                for row in list_logged_results(database, ResultFilter())
                if row.id > last_id
            ]
    except InputError:
        return None
    if not later:
        return None
    path = backup_path.with_name(f"{backup_path.name}.later-results-{datetime.now():%Y%m%d-%H%M%S}.csv")
    write_record_file(path, Result, later)
    return path


def _apply_erasures(site: Site, record: ErasureRecord, backup_time: float) -> None:
    tombstones = record.tombstones
    with site.begin_transaction() as database:
        pseudonymizer = load_pseudonymizer(site, database)
        reset_changed_ids(database)
        for patient in tombstones.keys - read_tombstones(database).keys:
            erase_patient(database, patient, pseudonymizer)
        write_tombstones(database, tombstones)
        erasures = ErasureFilter(tombstones, pseudonymizer)
        for sample_id in list_all_ids(database) if record != ErasureRecord() else ():
            if record.deleted_samples.get(hash_deleted_id(pseudonymizer, sample_id), 0) > backup_time:
                delete_sample(database, sample_id)
            delete_erased_uses(database, sample_id, erasures)
        update_derived_state(database)


def _install_files(restored: Site, site: Site) -> None:
    """Move the files of `restored` into `site`. The store comes last, so that it never refers to a missing model."""
    restored_paths = [path.relative_to(restored.path) for path in _list_site_files(restored)]
    for path in restored_paths:
        if restored.path / path != restored.database_path and not (
            str(path) in _FILES_KEPT_ON_RESTORE and (site.path / path).exists()
        ):
            write_file(site.path / path, (restored.path / path).read_bytes(), mode=PRIVATE_MODE)
    with restored.open_database() as database:
        overwrite_database(database, site.database_path)
    for path in _list_site_files(site):
        if site.model_directory in path.parents and path.relative_to(site.path) not in restored_paths:
            path.unlink()
    for directory in site.model_directory.glob("*/"):
        with suppress(OSError):
            directory.rmdir()
    remove_files_with_ids(site)
