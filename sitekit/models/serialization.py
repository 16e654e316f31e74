"""A model's directory: JSON, arrays and LightGBM text under checksums, and never a pickle."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitekit.models.outlier_detector import OutlierBounds, OutlierDetector
from sitekit.models.site_model import InstrumentThresholds, Provenance, SiteModel
from sitekit.serialization.calibration_file import CALIBRATION_FORMAT
from sitekit.serialization.npz import decode_arrays, encode_arrays
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.spectra.alignment import MassAligner
from sitekit.spectra.feature_space import FeatureSpace
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.targets import MRSA_TARGET, Target
from sitekit.training.boosted_trees import BoostedTrees
from sitekit.training.dense_network import Architecture, Network
from sitekit.training.input_transform import InputTransform
from sitekit_calibration.errors import InputError

CHECKSUM_FILE_NAME = "SHA256SUMS"
_MANIFEST_FILE_NAME = "model.json"
_ARRAYS_FILE_NAME = "arrays.npz"
_CALIBRATION_FILE_NAME = "calibration.json"


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The content of `model.json`."""

    version: int
    target: Target
    fingerprint: str
    columns: tuple[str, ...]
    architecture: Architecture
    tree_weight: float
    outlier_bounds: OutlierBounds | None
    instruments: dict[str, InstrumentThresholds] | None  # None in version 1, whose instruments share thresholds
    provenance: Provenance


def upgrade_architecture(architecture: dict[str, Any]) -> dict[str, Any]:
    """Add the shape that format version 1 implied by the network's name."""
    is_paper = architecture["kind"] == "paper"
    hidden_sizes = [6000, 6000, 6000, 2000] if is_paper else [128]
    return architecture | {
        "hidden_sizes": hidden_sizes,
        "member_count": 1,
        "negative_slope": 0.05,
        "merges_bins": not is_paper,
    }


def _upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    return manifest | {
        "architecture": upgrade_architecture(manifest["architecture"]),
        "target": vars(MRSA_TARGET),
        "instruments": None,
    }


_MANIFEST_FORMAT = DocumentFormat("sitekit model", Manifest, upgrades=[_upgrade_manifest])


def _get_trees_file_name(member: int) -> str:
    return f"trees-{member}.txt" if member else "trees.txt"


def encode_model(model: SiteModel) -> dict[str, bytes]:
    """Return the content of each file of `model`, by name."""
    detector = model.outlier_detector
    manifest = Manifest(
        version=model.version,
        target=model.target,
        fingerprint=model.space.fingerprint,
        columns=model.space.columns,
        architecture=model.network.architecture,
        tree_weight=model.tree_weight,
        outlier_bounds=detector.bounds if detector else None,
        instruments=dict(model.instruments),
        provenance=model.provenance,
    )
    arrays = {"centre": model.network.input_mean, "weights": model.network.weights}
    if detector:
        arrays["mean"] = detector.mean
    if model.transform.aligner:
        arrays["reference"] = model.transform.aligner.reference
    files = {_MANIFEST_FILE_NAME: _MANIFEST_FORMAT.encode(manifest), _ARRAYS_FILE_NAME: encode_arrays(arrays)}
    for member, text in enumerate(model.trees.member_texts if model.trees else ()):
        files[_get_trees_file_name(member)] = text.encode()
    if model.calibration:
        files[_CALIBRATION_FILE_NAME] = CALIBRATION_FORMAT.encode(model.calibration)
    checksums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    return files | {CHECKSUM_FILE_NAME: checksums.encode()}


def write_model_files(files: Mapping[str, bytes], directory: Path) -> None:
    """Write the result of `encode_model` into `directory`."""
    for name, content in files.items():
        write_file(directory / name, content, mode=PRIVATE_MODE)


def read_model_files(directory: Path) -> dict[str, bytes]:
    """Read the files of the model in `directory`."""
    if not (directory / CHECKSUM_FILE_NAME).is_file():
        raise InputError(
            f"{directory} is not a model's directory, or is damaged: it has no {CHECKSUM_FILE_NAME} checksum file."
        )
    known_name = re.compile(rf"{CHECKSUM_FILE_NAME}|model\.json|arrays\.npz|calibration\.json|trees(-\d+)?\.txt")
    return {path.name: path.read_bytes() for path in directory.iterdir() if known_name.fullmatch(path.name)}


def compute_model_checksum(files: Mapping[str, bytes]) -> str:
    """Return the SHA-256 of the checksum file, which identifies the model."""
    return hashlib.sha256(files[CHECKSUM_FILE_NAME]).hexdigest()


def decode_model(files: Mapping[str, bytes], source_name: str) -> SiteModel:
    """Verify and decode the `files` of a model."""
    _verify_checksums(files, source_name)
    manifest = _MANIFEST_FORMAT.decode(files[_MANIFEST_FILE_NAME], f"{source_name}/{_MANIFEST_FILE_NAME}")
    space = FeatureSpace(manifest.columns)
    space.require_fingerprint(manifest.fingerprint, f"The model in {source_name}")
    arrays = decode_arrays(files[_ARRAYS_FILE_NAME], source_name)
    tree_names = map(_get_trees_file_name, range(manifest.architecture.member_count))
    tree_texts = tuple(files[name].decode() for name in tree_names if name in files)
    calibration = (
        CALIBRATION_FORMAT.decode(files[_CALIBRATION_FILE_NAME], source_name)
        if _CALIBRATION_FILE_NAME in files
        else None
    )
    instruments = manifest.instruments
    if instruments is None and calibration:
        shared = InstrumentThresholds(calibration.thresholds, calibration.positive_count, calibration.negative_count)
        instruments = dict.fromkeys(manifest.provenance.calibration.instruments, shared)
    bounds = manifest.outlier_bounds
    return SiteModel(
        space=space,
        target=manifest.target,
        transform=InputTransform(space.is_profile, MassAligner(arrays["reference"]) if "reference" in arrays else None),
        network=Network(manifest.architecture, arrays["centre"], arrays["weights"]),
        provenance=manifest.provenance,
        trees=BoostedTrees(tree_texts) if tree_texts else None,
        tree_weight=manifest.tree_weight,
        calibration=calibration,
        instruments=instruments or {},
        outlier_detector=OutlierDetector(arrays["mean"], space.is_profile, bounds) if bounds else None,
        version=manifest.version,
    )


def _verify_checksums(files: Mapping[str, bytes], source_name: str) -> None:
    expected = {line[66:]: line[:64] for line in files.get(CHECKSUM_FILE_NAME, b"").decode("latin-1").splitlines()}
    for name in sorted({*expected, *files, _MANIFEST_FILE_NAME, _ARRAYS_FILE_NAME} - {CHECKSUM_FILE_NAME}):
        if name not in files or hashlib.sha256(files[name]).hexdigest() != expected.get(name):
            raise InputError(
                f"The model in {source_name} is damaged: {name} does not match its checksum. "
                "Restore it from a backup, or activate another version."
            )
