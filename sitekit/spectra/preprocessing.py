"""The recipe: square root, smoothing, baseline subtraction, binning and normalization."""

import numpy as np
from pybaselines import Baseline

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.feature_space import RECIPE, Features
from sitekit.spectra.quality_control import check_bins, check_raw_spectrum, check_signal
from sitekit.spectra.spectrum import Spectrum, check_finite
from sitekit_calibration.arrays import FloatArray

_HALF_WINDOW = RECIPE.smoothing_window // 2
_WINDOW_POLYNOMIALS = np.vander(np.linspace(-1, 1, RECIPE.smoothing_window), RECIPE.smoothing_order + 1)
# The Savitzky-Golay projection. Row i gives the fitted value at index i of a window: the middle row applies to the
# interior of a spectrum, and the others to its edges.
_SMOOTHING_MATRIX = _WINDOW_POLYNOMIALS @ np.linalg.pinv(_WINDOW_POLYNOMIALS)
_NONZERO_MZ_RANGE = RECIPE.bin_centres[[RECIPE.leading_zero_bins, -RECIPE.trailing_zero_bins]]


def preprocess_spectrum(spectrum: Spectrum) -> Features:
    """Apply quality control and the whole recipe to a raw spectrum."""
    check_raw_spectrum(spectrum)
    square_roots = np.sqrt(np.maximum(spectrum.intensity, 0))
    smoothed = smooth_intensities(square_roots)
    signal = subtract_baseline(smoothed)
    # Peaks that reach no feature are no evidence of a usable spectrum.
    feature_range = slice(*np.searchsorted(spectrum.mz, _NONZERO_MZ_RANGE))
    check_signal(signal[feature_range], (square_roots - smoothed)[feature_range])
    return normalize_bins(sum_into_bins(spectrum.mz, signal))


def preprocess_bins(bins: FloatArray) -> Features:
    """Apply quality control and normalization to the output of a published pipeline."""
    check_finite(bins, "intensity")
    check_bins(bins)
    return normalize_bins(np.maximum(bins, 0))


def smooth_intensities(values: FloatArray) -> FloatArray:
    """Apply the Savitzky-Golay filter with a polynomial fit at the edges, and clip at 0."""
    smoothed = np.convolve(values, _SMOOTHING_MATRIX[_HALF_WINDOW], "same")
    smoothed[:_HALF_WINDOW] = _SMOOTHING_MATRIX[:_HALF_WINDOW] @ values[: RECIPE.smoothing_window]
    smoothed[-_HALF_WINDOW:] = _SMOOTHING_MATRIX[-_HALF_WINDOW:] @ values[-RECIPE.smoothing_window :]
    return np.asarray(np.maximum(smoothed, 0))


def subtract_baseline(values: FloatArray) -> FloatArray:
    """Subtract the SNIP baseline."""
    fitter = Baseline(check_finite=False, assume_sorted=True)
    baseline, _ = fitter.snip(values, RECIPE.snip_iterations, decreasing=True, pad_kwargs={"mode": "edge"})
    return np.asarray(values - baseline)


def sum_into_bins(mz: FloatArray, intensity: FloatArray) -> FloatArray:
    """Sum `intensity` into the recipe's bins."""
    binned_range = slice(*np.searchsorted(mz, RECIPE.first_mz + RECIPE.bin_width * np.array([0, RECIPE.bin_count])))
    bin_indexes = ((mz[binned_range] - RECIPE.first_mz) / RECIPE.bin_width).astype(np.intp)
    sums = np.bincount(bin_indexes, intensity[binned_range], RECIPE.bin_count)
    return np.asarray(sums[: RECIPE.bin_count], np.float64)


def normalize_bins(bins: FloatArray) -> Features:
    """Zero the edge bins in place and scale to a sum of 1, which makes the published pipelines agree."""
    bins[: RECIPE.leading_zero_bins] = 0
    bins[-RECIPE.trailing_zero_bins :] = 0
    if not bins.any():
        raise SpectrumExcludedError(ExclusionReason.EMPTY, "it has no signal between 2,030 and 19,940 Da")
    return (bins / bins.sum()).astype(np.float32)
