"""The global weights that a site received from each federated run, from which `train` can start."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitekit.models.serialization import upgrade_architecture
from sitekit.serialization.npz import decode_arrays, encode_arrays
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.spectra.feature_space import FeatureSpace
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.training.dense_network import Architecture, Vector

LEGACY_FILE_NAME = "shared-network.npz"


@dataclass(frozen=True)
class _Description:
    run: str
    fingerprint: str
    architecture: Architecture
    has_holdout: bool  # whether the site kept its held-out fold out of the run


def _upgrade_description(description: dict[str, Any]) -> dict[str, Any]:
    return description | {"architecture": upgrade_architecture(description["architecture"]), "has_holdout": True}


_DESCRIPTION_FORMAT = DocumentFormat("sitekit shared network", _Description, upgrades=[_upgrade_description])


@dataclass(frozen=True)
class GlobalModel:
    """The final weights of the federated `run`."""

    run: str
    architecture: Architecture
    weights: Vector
    has_holdout: bool


def _get_path(site: Site, run: str) -> Path:
    return site.model_directory / f"shared-network-{run}.npz"


def write_global_model(site: Site, model: GlobalModel, space: FeatureSpace) -> None:
    """Store `model`."""
    description = _DESCRIPTION_FORMAT.encode(
        _Description(model.run, space.fingerprint, model.architecture, model.has_holdout)
    )
    write_file(
        _get_path(site, model.run), encode_arrays({"about": description, "weights": model.weights}), mode=PRIVATE_MODE
    )


def read_global_model(site: Site, run: str, space: FeatureSpace) -> GlobalModel | None:
    """Return the weights of `run`, if the site has them and they are for `space`."""
    # Format version 1 kept the last run only, under a fixed name.
    for path in filter(Path.exists, (_get_path(site, run), site.model_directory / LEGACY_FILE_NAME)):
        arrays = decode_arrays(path.read_bytes(), str(path))
        description = _DESCRIPTION_FORMAT.decode(arrays["about"].tobytes(), str(path))
        if (description.run, description.fingerprint) == (run, space.fingerprint):
            return GlobalModel(run, description.architecture, arrays["weights"], description.has_holdout)
    return None
