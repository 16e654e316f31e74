"""`preprocess`: features without a site."""

import shutil
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sitekit.readers.discovery import DiscoveryOptions
from sitekit.readers.records import AcceptedSpectrum, ExcludedSource
from sitekit.readers.sources import read_sources
from sitekit.spectra.feature_space import PROFILE_SPACE, Features, FeatureSpace
from sitekit.system.files import GROUP_READABLE_MODE, open_atomic_writer, require_distinct_output


@dataclass(frozen=True)
class PreprocessingResult:
    """The id of each row of features, the defective spectra, and what was never a sample."""

    ids: list[str]
    refused: list[ExcludedSource]
    skipped: list[ExcludedSource]
    space: FeatureSpace


def preprocess(sources: Sequence[Path | str]) -> tuple[Features, PreprocessingResult]:
    """Return one row of features for each spectrum in `sources` that passes quality control."""
    rows: list[Features] = []
    result = _read_features(sources, rows.append)
    return np.array(rows, np.float32).reshape(-1, result.space.feature_count), result


def preprocess_to_file(sources: Sequence[Path], output_path: Path) -> PreprocessingResult:
    """Write the arrays `ids`, `features` and `fingerprint` as an npz file, without holding the features in memory."""
    require_distinct_output(output_path, sources)
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=output_path.parent) as spool:
        result = _read_features(sources, spool.write, [output_path])
        spool.seek(0)
        with open_atomic_writer(output_path, mode=GROUP_READABLE_MODE) as file, zipfile.ZipFile(file, "w") as archive:
            for name, values in (("ids", result.ids), ("fingerprint", result.space.fingerprint)):
                with archive.open(f"{name}.npy", "w") as member:
                    np.save(member, np.array(values, np.str_))
            with archive.open("features.npy", "w", force_zip64=True) as member:
                shape = (len(result.ids), result.space.feature_count)
                np.lib.format.write_array_header_1_0(
                    member, {"fortran_order": False, "shape": shape, "descr": np.dtype(np.float32).str}
                )
                shutil.copyfileobj(spool, member, 1 << 20)
    return result


def _read_features(
    sources: Sequence[Path | str], on_features: Callable[[Features], object], excluded_paths: Sequence[Path] = ()
) -> PreprocessingResult:
    ids = []
    refused: list[ExcludedSource] = []
    skipped: list[ExcludedSource] = []
    space = None
    for result in read_sources(sources, DiscoveryOptions(excluded_paths=excluded_paths)):
        acquisition = result.acquisition
        if isinstance(result, AcceptedSpectrum):
            space = space or acquisition.space
            space.require_match(acquisition.space, "an earlier source", acquisition.source)
            ids.append(acquisition.sample_id)
            on_features(result.features)
        else:
            (refused if result.reason.is_refusal else skipped).append(
                ExcludedSource(acquisition.source, result.message)
            )
    return PreprocessingResult(ids, refused, skipped, space or PROFILE_SPACE)
