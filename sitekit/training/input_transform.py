"""The transform from features to model inputs: mass alignment, merging of bins, and intensity scaling."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from sitekit.spectra.alignment import MassAligner, sum_aligned_bands
from sitekit.spectra.feature_space import RECIPE, Features
from sitekit_calibration.arrays import FloatArray, IndexArray

# A linear instrument's peaks are about 2,000 ppm wide, so at high mass one peak spans many 3 Da bins. Bands of this
# width leave a third as many inputs, and still separate the peaks.
_BAND_WIDTH_PPM = 1200
_CHUNK_ROWS = 256


@cache
def compute_band_edges() -> IndexArray:
    """Return the first bin of each band, followed by the bin count."""
    band_widths = np.maximum(1, np.round(RECIPE.bin_centres * _BAND_WIDTH_PPM / 1e6 / RECIPE.bin_width)).astype(int)
    edges = [0]
    while edges[-1] < RECIPE.bin_count:
        edges.append(edges[-1] + int(band_widths[edges[-1]]))
    return np.minimum(edges, RECIPE.bin_count)


@dataclass(frozen=True)
class InputTransform:
    """A transform that uses no labels. Profiles are aligned only if there is an `aligner`."""

    is_profile: bool
    aligner: MassAligner | None = None

    def __call__(self, features: Features, *, merges_bins: bool = True) -> Features:
        """Transform `features`. A table gets a logarithm under which binary features stay 0 and 1."""
        if not self.is_profile:
            return np.asarray(np.sign(features) * np.log2(1 + np.abs(features)), np.float32)
        edges = compute_band_edges() if merges_bins else np.arange(RECIPE.bin_count + 1)
        scale = (RECIPE.bin_count / np.diff(edges)).astype(np.float32)
        inputs = np.empty((len(features), len(scale)), np.float32)
        for start in range(0, len(features), _CHUNK_ROWS):
            chunk = features[start : start + _CHUNK_ROWS]
            if self.aligner:
                bands = sum_aligned_bands(chunk, self.aligner.estimate_shifts(chunk), edges)
            else:
                bands = np.add.reduceat(chunk, edges[:-1], axis=1)
            inputs[start : start + _CHUNK_ROWS] = _scale_intensities(bands * scale)
        return inputs


def _scale_intensities(heights: Features) -> Features:
    """Scale `heights`, which are 1 for an average bin.

    The saturating term encodes whether a peak exceeds the noise, which distinguishes lineages. The logarithm keeps
    some of its height.
    """
    return np.asarray(0.75 * heights * heights / (heights * heights + 4) + np.log1p(heights) / 8)


def distribute_over_features(values: NDArray[np.floating], feature_count: int) -> FloatArray:
    """Divide each input's entry of `values` equally among its features."""
    if values.shape[-1] == feature_count:
        return values.astype(np.float64)
    band_widths = np.diff(compute_band_edges())
    return np.repeat(values / band_widths, band_widths, axis=-1)
