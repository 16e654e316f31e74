"""Opening and creating a site, including the part of an upgrade that SQL cannot do."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from sitekit.ingestion.sample_builder import rebuild_samples
from sitekit.models.serialization import compute_model_checksum, decode_model, read_model_files
from sitekit.models.site_model import SiteModel
from sitekit.monitoring.alarm import find_cleared_alarms
from sitekit.monitoring.safety_state import refresh_outcomes, refresh_safety_state
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.site_policy import adopt_model_policy
from sitekit.storage.alarms import record_clearance
from sitekit.storage.changed_ids import mark_all_changed, reset_changed_ids
from sitekit.storage.database import Database
from sitekit.storage.metadata import read_metadata, write_metadata
from sitekit.storage.models import Activation, insert_activation, insert_model, list_usage_by_sample, read_scorer
from sitekit.storage.predictions import backfill_model_settings, find_first_prediction_id, get_last_prediction_id
from sitekit.storage.watched_runs import write_watched_runs
from sitekit.system.hashing import hash_text
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Policy
from sitekit_calibration.thresholds import Thresholds

logger = logging.getLogger(__name__)

_UPGRADE_KEY = "upgrade_pending"

type SiteArgument = Site | Path | str


def open_site(site: SiteArgument) -> Site:
    """Open an existing site, check its settings, and upgrade it if an earlier release stored it."""
    site = site if isinstance(site, Site) else Site(Path(site))
    if not site.exists:
        raise InputError(f"{site.path} is not a site. Make one with: sitekit import {site.path} SPECTRA")
    site.read_settings()
    with site.open_database() as database:
        is_upgrade_pending = read_metadata(database, _UPGRADE_KEY)
    if is_upgrade_pending:
        _finish_upgrade(site)
    return site


def create_site(path: Path | str) -> Site:
    """Open the site at `path`, after creating it if there is none."""
    site = Site(Path(path))
    site.initialize_directory()
    return open_site(site)


@dataclass(frozen=True)
class _Activations:
    history: tuple[int, ...]


@dataclass(frozen=True)
class _WatcherProgress:
    signatures: dict[str, str]


def _finish_upgrade(site: Site) -> None:
    """Rebuild the derived state of a format version 1 site, and move its JSON state into the store, atomically."""
    activations_path = site.model_directory / "active.json"
    watcher_paths = list(site.path.glob("watch-*.json"))
    with site.acquire_write_lock(), site.begin_transaction() as database:
        if not read_metadata(database, _UPGRADE_KEY):
            return
        logger.info("Upgrading %s to the current format.", site.path)
        reset_changed_ids(database)
        mark_all_changed(database)
        rebuild_samples(database)
        models = _adopt_models(site, database)
        history = (
            DocumentFormat("sitekit activations", _Activations).read(activations_path).history
            if activations_path.exists()
            else ()
        )
        for version in history:
            insert_activation(database, Activation(version, "", "", "", is_rollback=False))
        for model in [models[version] for version in history if version in models][-1:]:
            adopt_model_policy(database, model)
        refresh_outcomes(database)
        if history and history[-1] in models:
            _clear_replaced_alarms(database, models[history[-1]])
        for path in watcher_paths:
            run_names = DocumentFormat("sitekit watcher", _WatcherProgress).read(path).signatures
            state = json.dumps({"handled_until": path.stat().st_mtime})
            write_watched_runs(
                database, path.stem.removeprefix("watch-"), {hash_text(name).hex(): state for name in run_names}
            )
        write_metadata(database, _UPGRADE_KEY, value=False)
    for path in (activations_path, *watcher_paths):
        path.unlink(missing_ok=True)


def _adopt_models(site: Site, database: Database) -> dict[int, SiteModel]:
    """Record the checksum of each model whose training set has the size that the store recorded for its number."""
    registry = ModelRegistry(site)
    models = {}
    for version in registry.list_versions():
        try:
            files = read_model_files(registry.get_directory(version))
            model = decode_model(files, str(version))
        except InputError as error:
            logger.warning("%s", error)
            backfill_model_settings(database, version, (Policy.very_major_limit, Policy.major_limit), Thresholds())
            continue
        rows = [row for row in list_usage_by_sample(database, version) if row.is_trained]
        training_count = model.provenance.training.positive_count + model.provenance.training.negative_count
        calibration = model.calibration or Calibration()
        # Samples may have been split, merged or deleted since, so only the spectrum count is a firm bound.
        if model.version == version and 0.9 * len({row.sample for row in rows} - {None}) <= training_count <= len(rows):
            base_version = model.provenance.recalibrated_from
            insert_model(
                database,
                version,
                compute_model_checksum(files),
                read_scorer(database, base_version) if base_version else version,
            )
            models[version] = model
        if calibration.policy.reject is None:
            backfill_model_settings(
                database,
                version,
                (calibration.policy.very_major_limit, calibration.policy.major_limit),
                calibration.thresholds,
            )
    return models


def _clear_replaced_alarms(database: Database, active: SiteModel) -> None:
    """End the alarms that earlier models raised, if the `active` one holds the limit."""
    first_prediction = find_first_prediction_id(database, active.version) or get_last_prediction_id(database) + 1
    for alarm in find_cleared_alarms(database, active):
        if alarm.first_prediction < first_prediction:
            record_clearance(database, alarm, active.version, first_prediction - 1)
    refresh_safety_state(database)
