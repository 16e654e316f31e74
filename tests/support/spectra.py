"""Synthetic spectra."""

from datetime import UTC, datetime, timedelta

import numpy as np

from sitekit.readers.records import AcceptedSpectrum
from sitekit.readers.sources import read_sources, read_spectrum
from sitekit.synthetic.instrument import Instrument
from sitekit.synthetic.population import Population

FIRST_DAY = datetime(2026, 1, 1, 9, tzinfo=UTC)


def create_spectrum(seed=0, instrument=1):
    rng = np.random.default_rng([99, seed])
    return Instrument(instrument).measure_spectrum(Population(0, 0.5).draw_isolate(rng)[1], rng)


def format_text_spectrum(spectrum, row_format="{:.3f} {:.0f}"):
    return "".join(
        row_format.format(*point) + "\n"
        for point in zip(spectrum.mz.tolist(), spectrum.intensity.tolist(), strict=True)
    )


def write_bruker_spot(run_directory, sample_id, seed=0, day=0, spot="A1", instrument=1):
    return Instrument(instrument).write_acquisition(
        create_spectrum(seed, instrument), run_directory / sample_id, spot, FIRST_DAY + timedelta(day)
    )


def copy_bruker_spot(sample_directory, run_directory, sample_id, spot="A1", day=0):
    """Write the spectrum of `sample_directory` under another id, spot and date."""
    return Instrument(1).write_acquisition(
        read_spectrum(sample_directory), run_directory / sample_id, spot, FIRST_DAY + timedelta(day)
    )


def read_single_result(path):
    (result,) = read_sources([path])
    return result


def read_single_features(path):
    result = read_single_result(path)
    assert isinstance(result, AcceptedSpectrum), result.message
    return result.features
