import numpy as np
import pytest
from scipy.signal import savgol_filter

from sitekit.readers.sources import read_spectrum
from sitekit.spectra.alignment import MassAligner
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.feature_space import PROFILE_SPACE
from sitekit.spectra.preprocessing import preprocess_bins, preprocess_spectrum, smooth_intensities
from sitekit.spectra.spectrum import Spectrum
from sitekit.training.input_transform import InputTransform
from tests.support.spectra import create_spectrum, read_single_features

GOOD = create_spectrum()
MZ = GOOD.mz
INDEXES = np.arange(len(MZ))
RNG = np.random.default_rng(0)
DEFECTIVE_SPECTRA = {
    "zeros": (MZ, 0.0 * INDEXES, ExclusionReason.EMPTY),
    "flat": (MZ, 7.0 + 0 * INDEXES, ExclusionReason.FLAT),
    "noise": (MZ, RNG.poisson(50, len(MZ)).astype(float), ExclusionReason.NOISE),
    "sparse noise": (MZ, RNG.poisson(0.02, len(MZ)).astype(float), ExclusionReason.NOISE),
    "noise on a baseline": (MZ, RNG.poisson(3000 * np.exp(-INDEXES / 4000) + 20).astype(float), ExclusionReason.NOISE),
    "spike": (MZ, 5 + 1e5 * (INDEXES == 9000), ExclusionReason.NOISE),
    "ramp": (MZ, INDEXES.astype(float), ExclusionReason.NOISE),
    "falling ramp": (MZ, INDEXES[::-1].astype(float), ExclusionReason.NOISE),
    "NaN": (MZ, np.where(INDEXES == 5, np.nan, GOOD.intensity), ExclusionReason.NOT_A_NUMBER),
    "peak list": (MZ[::150], GOOD.intensity[::150], ExclusionReason.CENTROIDED),
    "late start": (MZ[2000:], GOOD.intensity[2000:], ExclusionReason.MASS_RANGE),
    "early end": (MZ[:12000], GOOD.intensity[:12000], ExclusionReason.MASS_RANGE),
    "negative": (MZ, GOOD.intensity - 300, ExclusionReason.PROCESSED),
    "normalised": (MZ, GOOD.intensity / GOOD.intensity.sum(), ExclusionReason.PROCESSED),
    "shuffled": (RNG.permutation(MZ), GOOD.intensity, ExclusionReason.CALIBRATION),
}


@pytest.mark.parametrize("pipeline", ["driams", "hong_kong"])
def test_features_match_a_published_pipeline(data_directory, pipeline):
    golden = np.load(data_directory / "golden" / "binned.npz")
    actual = np.array([read_single_features(data_directory / path) for path in golden["paths"]])
    expected = golden[pipeline].astype(float)
    expected[:, :10] = expected[:, -20:] = 0
    expected /= expected.sum(axis=1, keepdims=True)
    assert len(actual) == 59
    assert np.abs(actual - expected).sum(axis=1).max() < 0.01
    np.testing.assert_allclose([preprocess_bins(row) for row in golden[pipeline].astype(float)], expected, atol=1e-8)


def test_mass_axes_match_read_bruker_flex_data(data_directory):
    for name, expected in np.load(data_directory / "golden" / "mz.npz").items():
        np.testing.assert_allclose(
            read_spectrum(data_directory.joinpath("bruker", *name.split("__"))).mz, expected, atol=1e-6, rtol=0
        )


def test_smoothing_matches_scipy():
    values = np.sqrt(GOOD.intensity)
    np.testing.assert_allclose(smooth_intensities(values), savgol_filter(values, 21, 3).clip(0), atol=1e-9)


@pytest.mark.parametrize("name", DEFECTIVE_SPECTRA)
def test_defective_spectrum_is_refused_with_its_reason(name):
    mz, intensity, expected = DEFECTIVE_SPECTRA[name]
    with pytest.raises(SpectrumExcludedError) as error:
        preprocess_spectrum(Spectrum(mz, intensity))
    assert error.value.reason is expected


def test_binned_noise_is_refused():
    with pytest.raises(SpectrumExcludedError, match="noise"):
        preprocess_bins(np.random.default_rng(0).random(6000))


def test_profile_fingerprint_is_the_released_one():
    assert PROFILE_SPACE.fingerprint == "profile-fc2c942b8e56145e"


@pytest.mark.parametrize("shift_ppm", [-700, 400])
def test_alignment_undoes_a_mass_shift(shift_ppm):
    features = np.array([preprocess_spectrum(Spectrum(MZ * (1 + ppm / 1e6), GOOD.intensity)) for ppm in (0, shift_ppm)])
    aligner = MassAligner(features[0])
    assert aligner.estimate_shifts(features) == pytest.approx([0, shift_ppm], abs=100)
    aligned, unaligned = (
        np.linalg.norm(np.diff(InputTransform(True, choice)(features), axis=0)) for choice in (aligner, None)
    )
    assert aligned < 0.6 * unaligned
