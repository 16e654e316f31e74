"""Estimation and correction of a spectrum's mass shift against a reference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sitekit.spectra.feature_space import RECIPE, Features
from sitekit_calibration.arrays import FloatArray, IndexArray

MAX_SHIFT_PPM = 1000
_ALIGNMENT_SHIFTS_PPM = np.arange(-MAX_SHIFT_PPM, MAX_SHIFT_PPM + 1, 50)


def shift_spectrum(features: Features, shifts_ppm: NDArray[np.integer]) -> FloatArray:
    """Return `features` as they would be measured under each of `shifts_ppm`."""
    mz = RECIPE.bin_centres
    return np.array([np.interp(mz / (1 + shift / 1e6), mz, features) for shift in shifts_ppm])


def standardize_rows(rows: Features | FloatArray) -> FloatArray:
    """Centre each row and scale it to unit length, so that dot products are correlations."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30))


@dataclass(frozen=True)
class MassAligner:
    """Finds the shift at which a spectrum correlates best with `reference`."""

    reference: Features

    @cached_property
    def _templates(self) -> Features:
        return standardize_rows(shift_spectrum(self.reference, _ALIGNMENT_SHIFTS_PPM)).T.astype(np.float32)

    def estimate_shifts(self, features: Features) -> IndexArray:
        """Return the shift of each row of `features` in ppm."""
        return np.asarray(_ALIGNMENT_SHIFTS_PPM[(features @ self._templates).argmax(axis=1)])


def sum_aligned_bands(features: Features, shifts_ppm: IndexArray, band_edges: IndexArray) -> Features:
    """Undo each row's shift, and sum its bins between the bin indexes `band_edges`."""
    cumulative = np.zeros((len(features), RECIPE.bin_count + 2), np.float64)
    np.cumsum(features, axis=1, out=cumulative[:, 1:-1])
    cumulative[:, -1] = cumulative[:, -2]
    edge_mz = RECIPE.first_mz + RECIPE.bin_width * band_edges
    sums = np.empty((len(features), len(band_edges) - 1), np.float32)
    for shift in np.unique(shifts_ppm):
        positions = np.clip((edge_mz * (1 + shift / 1e6) - RECIPE.first_mz) / RECIPE.bin_width, 0, RECIPE.bin_count)
        indexes = positions.astype(np.intp)
        rows = cumulative[shifts_ppm == shift]
        lower = rows.take(indexes, axis=1)
        sums[shifts_ppm == shift] = np.diff(lower + (positions - indexes) * (rows.take(indexes + 1, axis=1) - lower))
    return np.maximum(sums, 0)
