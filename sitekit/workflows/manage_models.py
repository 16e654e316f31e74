"""`models list`, `activate`, `rollback` and `export`, and storing a new version."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sitekit.models.serialization import encode_model, write_model_files
from sitekit.models.sharing import prepare_shared_model
from sitekit.models.site_model import Provenance, SiteModel
from sitekit.monitoring.alarm import find_cleared_alarms
from sitekit.monitoring.safety_state import refresh_safety_state
from sitekit.site.audit_log import Disclosure, record_disclosure
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.site_policy import adopt_model_policy
from sitekit.storage.alarms import list_active_alarms, record_clearance
from sitekit.storage.metadata import read_target
from sitekit.storage.models import Activation, SpectrumUsage, get_active_version, insert_activation, list_activations
from sitekit.storage.predictions import get_last_prediction_id
from sitekit.system.clock import get_timestamp, get_user_name
from sitekit.system.files import escape_surrogates
from sitekit.targets import Target
from sitekit.workflows.compare_models import ModelComparison, compare_models
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.errors import InputError

EXPORT_DISCLOSURES = (
    "the network's weights, and its mean input and alignment reference with noise added",
    "the trees, which were fitted on this site alone and can reveal more about its training isolates than the network",
    "the calibration curve and its two thresholds, rounded",
    "the site's name, its instruments' ids, and the counts and date ranges of its parts",
    "totals from its test part",
)


@dataclass(frozen=True)
class ListedModel:
    """One version. A damaged one has `damage` in place of its provenance."""

    version: int
    active: bool
    provenance: Provenance | None
    damage: str = ""


@dataclass(frozen=True)
class ModelList:
    """A site's models, the record of their activations, and whether the site has an alarm."""

    target: Target
    models: list[ListedModel]
    active_model: int | None
    activations: list[Activation]
    alarm: bool


def list_models(site: SiteArgument) -> ModelList:
    """List every version of `site`."""
    registry = ModelRegistry(open_site(site))
    active_version = registry.get_active_version()
    models = []
    for version in registry.list_versions():
        try:
            models.append(ListedModel(version, version == active_version, registry.load_model(version).provenance))
        except InputError as error:
            models.append(ListedModel(version, version == active_version, None, str(error)))
    with registry.site.open_database() as database:
        return ModelList(
            read_target(database),
            models,
            active_version,
            list_activations(database),
            bool(list_active_alarms(database, active_version)),
        )


@dataclass(frozen=True)
class ActivationResult:
    """The active version, and whether the site has an alarm under it."""

    active_model: int
    alarm: bool


def activate_model(
    site: SiteArgument, version: int, reason: str = "", *, is_rollback: bool = False
) -> ActivationResult:
    """Make `version` the model that makes calls. It ends an alarm only if its thresholds hold the broken limit."""
    site = open_site(site)
    model = ModelRegistry(site).load_model(version)
    with site.begin_transaction() as database:
        for alarm in find_cleared_alarms(database, model):
            record_clearance(database, alarm, version, get_last_prediction_id(database))
        if version != get_active_version(database):
            insert_activation(
                database, Activation(version, get_timestamp(), get_user_name(), escape_surrogates(reason), is_rollback)
            )
            adopt_model_policy(database, model)
        refresh_safety_state(database)
        return ActivationResult(version, bool(list_active_alarms(database, version)))


def roll_back_model(site: SiteArgument, reason: str = "") -> ActivationResult:
    """Activate the model that was active before the current one."""
    registry = ModelRegistry(open_site(site))
    registry.resolve_version()
    history = registry.list_active_history()
    if len(history) < 2:
        raise InputError("No other model has been active, so there is nothing to roll back to.")
    return activate_model(site, history[-2], reason, is_rollback=True)


@dataclass(frozen=True)
class StoredModel:
    """A new version, and its comparison with the model that was active before, if that can be loaded."""

    model: SiteModel
    is_active: bool
    has_alarm: bool
    comparison: ModelComparison | None


def store_model(
    site: Site, model: SiteModel, usage: Iterable[SpectrumUsage], *, activate: bool, reason: str = ""
) -> StoredModel:
    """Store `model` as the next version. It is activated only on request, or if no model is."""
    registry = ModelRegistry(site)
    model = registry.add_model(model, usage)
    previous_version = registry.get_active_version()
    comparison = None
    if previous_version is not None:
        with suppress(InputError):
            comparison = compare_models(site, previous_version, model.version)
    is_active = activate or previous_version is None
    if is_active:
        activate_model(site, model.version, reason)
    with site.open_database() as database:
        return StoredModel(
            model, is_active, bool(list_active_alarms(database, get_active_version(database))), comparison
        )


def export_model(site: SiteArgument, output_directory: Path, version: int | None = None) -> int:
    """Write a model for another hospital to evaluate, audit that, and return its version."""
    site = open_site(site)
    model = ModelRegistry(site).load_model(version)
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory} is not empty. Give a new directory.")
    files = dict(sorted(encode_model(prepare_shared_model(model)).items()))
    disclosure = Disclosure(
        recipient=f"the directory {output_directory}",
        kind="model export",
        payload=files.values(),
        content={"model": model.version},
        binary_fields=files,
        run=model.provenance.run,
    )
    record_disclosure(site, disclosure)
    write_model_files(files, output_directory)
    return model.version
