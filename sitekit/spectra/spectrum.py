"""A validated raw profile spectrum."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit_calibration.arrays import FloatArray

MAX_POINTS = 2_000_000  # a Biotyper spectrum has about 21,000
MAX_SPECTRUM_BYTES = 100_000_000
_MAX_MAGNITUDE = 1e30


def check_point_count(point_count: int) -> None:
    """Exclude a spectrum with more than `MAX_POINTS` points."""
    if point_count > MAX_POINTS:
        raise SpectrumExcludedError(
            ExclusionReason.TOO_LARGE, f"it has {point_count:,} points, and the limit is {MAX_POINTS:,}"
        )


def check_file_size(path: Path) -> None:
    """Exclude a spectrum file of more than `MAX_SPECTRUM_BYTES` bytes."""
    if path.stat().st_size > MAX_SPECTRUM_BYTES:
        raise SpectrumExcludedError(
            ExclusionReason.TOO_LARGE, f"the file is over the limit of {MAX_SPECTRUM_BYTES:,} bytes"
        )


def check_finite(values: FloatArray, name: str) -> None:
    """Exclude a spectrum whose `values` contain NaN or a magnitude of 1e30 or more."""
    invalid_indexes = np.flatnonzero(~(np.abs(values) < _MAX_MAGNITUDE))
    if invalid_indexes.size:
        index = invalid_indexes[0]
        raise SpectrumExcludedError(
            ExclusionReason.NOT_A_NUMBER, f"the {name} at point {index + 1} is {values[index]:g}"
        )


@dataclass(frozen=True)
class Spectrum:
    """Finite intensities on a non-decreasing m/z axis."""

    mz: FloatArray
    intensity: FloatArray

    def __post_init__(self) -> None:
        check_point_count(len(self.mz))
        if len(self.mz) != len(self.intensity):
            raise SpectrumExcludedError(
                ExclusionReason.TRUNCATED, f"{len(self.mz)} masses but {len(self.intensity)} intensities"
            )
        if not len(self.mz):
            raise SpectrumExcludedError(ExclusionReason.EMPTY, "it has no data points")
        check_finite(self.mz, "m/z")
        check_finite(self.intensity, "intensity")
        decreasing_indexes = np.flatnonzero(self.mz[1:] < self.mz[:-1])
        if decreasing_indexes.size:
            raise SpectrumExcludedError(
                ExclusionReason.CALIBRATION, f"the m/z axis decreases at point {decreasing_indexes[0] + 2}"
            )
