"""A site's numbered, immutable models."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from sitekit.models.serialization import (
    compute_model_checksum,
    decode_model,
    encode_model,
    read_model_files,
    write_model_files,
)
from sitekit.models.site_model import InstrumentThresholds, SiteModel
from sitekit.site.directory import Site
from sitekit.storage.database import Database
from sitekit.storage.models import (
    SpectrumUsage,
    get_active_version,
    get_last_model_version,
    insert_model,
    list_activations,
    list_usage_by_sample,
    read_model_checksum,
    read_scorer,
)
from sitekit.system.files import sync_directory
from sitekit.system.locks import acquire_file_lock
from sitekit.system.scratch import create_scratch_directory
from sitekit_calibration.arrays import divide_or_none
from sitekit_calibration.errors import InputError
from sitekit_calibration.thresholds import Thresholds


@dataclass(frozen=True)
class ModelRegistry:
    """Stores and loads the models of `site`."""

    site: Site

    def get_directory(self, version: int) -> Path:
        """Return the directory of the model `version`, which must exist."""
        directory = self.site.model_directory / str(version)
        if not directory.is_dir():
            raise InputError(f"{self.site.path} has no model {version}. See: sitekit models list {self.site.path}")
        return directory

    def list_versions(self) -> list[int]:
        """Return the versions in the model directory."""
        return sorted(int(path.name) for path in self.site.model_directory.glob("*") if path.name.isdecimal())

    def get_active_version(self) -> int | None:
        """Return the version of the active model."""
        with self.site.open_database() as database:
            return get_active_version(database)

    def list_active_history(self) -> list[int]:
        """Return the versions that were activated and not rolled back. The last is active."""
        history: list[int] = []
        with self.site.open_database() as database:
            for activation in list_activations(database):
                history = history[:-1] if activation.is_rollback else [*history, activation.model]
        return history

    def resolve_version(self, version: int | None = None) -> int:
        """Return `version`, or by default the active one."""
        version = self.get_active_version() if version is None else version
        if version is None:
            raise InputError(f"{self.site.path} has no model yet. Make one with: sitekit train {self.site.path}")
        return version

    def load_model(self, version: int | None = None) -> SiteModel:
        """Load the model `version`, or the active one, and verify that this site made it."""
        version = self.resolve_version(version)
        directory = self.get_directory(version)
        files = read_model_files(directory)
        model = decode_model(files, str(directory))
        with self.site.open_database() as database:
            if compute_model_checksum(files) != read_model_checksum(database, version):
                raise InputError(
                    f"Model {version} was not made at this site, so its thresholds do not hold here. "
                    f"Restore {directory} "
                    "from a backup, or activate another version. To test it: "
                    f"sitekit evaluate {self.site.path} --model {directory}"
                )
            return _separate_shared_thresholds(database, model)

    def iterate_intact_models(self, versions: Iterable[int]) -> Iterator[SiteModel]:
        """Load each of `versions` that is not damaged."""
        for version in versions:
            with suppress(InputError):
                yield self.load_model(version)

    def add_model(self, model: SiteModel, usage: Iterable[SpectrumUsage]) -> SiteModel:
        """Store `model` as the next version, with the spectra that it used."""
        root = self.site.model_directory
        root.mkdir(exist_ok=True, mode=0o700)
        with acquire_file_lock(root / ".lock", f"Another sitekit command is changing {root}.", timeout_seconds=120):
            # The record comes first, so that no model exists without the list of spectra that it has seen.
            with self.site.begin_transaction() as database:
                version = max([get_last_model_version(database), *self.list_versions()]) + 1
                model = replace(model, version=version)
                files = encode_model(model)
                base_version = model.provenance.recalibrated_from
                scorer = read_scorer(database, base_version) if base_version else version
                insert_model(database, version, compute_model_checksum(files), scorer, usage)
            with create_scratch_directory(self.site.scratch_root) as scratch_directory:
                write_model_files(files, scratch_directory / "model")
                (scratch_directory / "model").rename(root / str(version))
            sync_directory(root)
        return model


def _separate_shared_thresholds(database: Database, model: SiteModel) -> SiteModel:
    """Limit a format version 1 model's shared thresholds to the instruments with enough isolates of their own."""
    calibration = model.calibration
    if (
        calibration is None
        or calibration.fitted_prevalence
        or len(model.instruments) < 2
        or calibration.policy.reject is not None
    ):
        return model
    samples = {
        (row.sample, row.instrument, row.result)
        for row in list_usage_by_sample(database, model.version)
        if not row.is_trained
    }
    counts = Counter((instrument, result) for _, instrument, result in samples)
    fitted_prevalence = divide_or_none(
        calibration.positive_count, calibration.positive_count + calibration.negative_count
    )
    instruments = {}
    for name in model.instruments:
        own = replace(calibration, positive_count=counts[name, 1], negative_count=counts[name, 0])
        thresholds = Thresholds(
            negative_below=None if own.positives_needed else calibration.thresholds.negative_below,
            positive_above=None if own.negatives_needed else calibration.thresholds.positive_above,
        )
        instruments[name] = InstrumentThresholds(thresholds, own.positive_count, own.negative_count)
    return replace(
        model, instruments=instruments, calibration=replace(calibration, fitted_prevalence=fitted_prevalence)
    )


class ModelCache:
    """The models that a long-running service uses, loaded again only when the version or its checksum changes."""

    def __init__(self, site: Site) -> None:
        self._registry = ModelRegistry(site)
        self._load_model = lru_cache(maxsize=3)(lambda version, _checksum: self._registry.load_model(version))

    def get_model(self, version: int | None = None) -> SiteModel:
        """Return the model `version`, or the active one."""
        version = self._registry.resolve_version(version)
        with self._registry.site.open_database() as database:
            checksum = read_model_checksum(database, version)
        return self._load_model(version, checksum)
