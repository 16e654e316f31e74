"""Checks that a spectrum is a usable profile. Each raises `SpectrumExcludedError`."""

import numpy as np

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.spectrum import Spectrum
from sitekit_calibration.arrays import FloatArray

MAX_FIRST_MZ = 2100
MIN_LAST_MZ = 15000
_MAX_MEDIAN_STEP_DA = 3  # instruments sample every 0.3 to 1.5 Da
_MAX_GAP_DA = 30
_MIN_RAW_MAXIMUM = 0.1
_MIN_SIGNAL_TO_NOISE = 6  # pure noise reaches 3.5, and weak valid spectra go down to 10
_MIN_PEAK_COUNT = 5
_MIN_PEAK_TO_NOISE = 4
_MIN_PEAK_SPACING_POINTS = 25  # wider than the smoothing window, so that ringing around a spike is one peak
_MIN_PEAK_SPACING_BINS = 3
_MIN_PEAK_TO_MEDIAN_BIN = 7


def check_raw_spectrum(spectrum: Spectrum) -> None:
    """Check the m/z axis and the intensities before preprocessing."""
    mz = spectrum.mz
    _check_intensities(spectrum.intensity)
    steps = np.diff(mz)[(mz[1:] > MAX_FIRST_MZ) & (mz[:-1] < MIN_LAST_MZ)]
    if np.count_nonzero(steps > _MAX_MEDIAN_STEP_DA) > len(steps) / 2:
        raise SpectrumExcludedError(
            ExclusionReason.CENTROIDED, f"its {len(mz):,} points are a peak list; export the profile spectrum"
        )
    if mz[0] > MAX_FIRST_MZ or mz[-1] < MIN_LAST_MZ:
        raise SpectrumExcludedError(
            ExclusionReason.MASS_RANGE,
            f"m/z runs from {mz[0]:,.0f} to {mz[-1]:,.0f}, and must cover {MAX_FIRST_MZ:,} to {MIN_LAST_MZ:,}",
        )
    if steps.max() > _MAX_GAP_DA:
        raise SpectrumExcludedError(
            ExclusionReason.CENTROIDED, f"the m/z axis has a gap of {steps.max():,.0f} Da; export the whole profile"
        )
    if spectrum.intensity.max() < _MIN_RAW_MAXIMUM:
        raise SpectrumExcludedError(
            ExclusionReason.PROCESSED, "the intensities are normalised; export the raw spectrum"
        )


def check_signal(signal: FloatArray, smoothing_residual: FloatArray) -> None:
    """Check the baseline-subtracted `signal` against the noise in `smoothing_residual`.

    The noise is a standard deviation, because a median-based estimate is 0 on sparse counts.
    """
    noise = max(float(smoothing_residual.std()), 1e-3 * float(signal.max()), 1e-6)
    signal_to_noise = signal.max() / noise
    if signal_to_noise < _MIN_SIGNAL_TO_NOISE:
        raise SpectrumExcludedError(
            ExclusionReason.NOISE,
            f"the tallest peak is {signal_to_noise:.1f} times the noise, and needs {_MIN_SIGNAL_TO_NOISE}",
        )
    _check_peak_count(signal, _MIN_PEAK_TO_NOISE * noise, _MIN_PEAK_SPACING_POINTS)


def check_bins(bins: FloatArray) -> None:
    """Check data that is already binned. It has no noise estimate, so peaks are compared with the median bin."""
    _check_intensities(bins)
    _check_peak_count(bins, _MIN_PEAK_TO_MEDIAN_BIN * float(np.median(bins[bins > 0])), _MIN_PEAK_SPACING_BINS)


def _check_intensities(values: FloatArray) -> None:
    if not values.any():
        raise SpectrumExcludedError(ExclusionReason.EMPTY, "every intensity is zero, as on an empty spot")
    if np.count_nonzero(values < 0) > len(values) / 100:
        raise SpectrumExcludedError(
            ExclusionReason.PROCESSED, "over 1% of intensities are negative; export the raw spectrum"
        )
    if values.min() == values.max():
        raise SpectrumExcludedError(ExclusionReason.FLAT, f"every intensity is {values[0]:g}")


def _check_peak_count(signal: FloatArray, min_height: float, min_spacing: int) -> None:
    peak_indexes = np.flatnonzero(signal > min_height)
    peak_count = np.count_nonzero(np.diff(peak_indexes, prepend=-2 * min_spacing) > min_spacing)
    if peak_count < _MIN_PEAK_COUNT:
        raise SpectrumExcludedError(
            ExclusionReason.NOISE, f"it has {peak_count} peaks above the noise, and needs {_MIN_PEAK_COUNT}"
        )
