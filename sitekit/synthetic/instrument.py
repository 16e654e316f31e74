"""A simulated linear time-of-flight instrument, with mass shifts, a baseline and counting noise."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from sitekit.cohort import SYNTHETIC_INSTRUMENT_PREFIX
from sitekit.spectra.spectrum import Spectrum
from sitekit.synthetic.population import get_species
from sitekit_calibration.arrays import FloatArray

_POINT_COUNT = 21_000
_DELAY = 19_460
_DWELL_TIME = 2
_ML1 = 5_400_000.0
_ML2 = 417.0
_MZ = ((_DELAY + _DWELL_TIME * np.arange(_POINT_COUNT) - _ML2) / np.sqrt(1e12 / _ML1)) ** 2
_PEAK_OFFSETS = np.arange(-45, 46)
# Standard deviations, as between real replicates at two hospitals in Madrid.
_SPOT_SHIFT_PPM = 275
_DAY_SHIFT_PPM = 280
_PEAK_LOG_DEVIATION = 0.28
_TILT_DEVIATION = 0.2


@dataclass(frozen=True)
class Instrument:
    """One instrument. Its `number` determines its mass error, its resolving power and its loss of signal with mass."""

    number: int

    @cached_property
    def _parameters(self) -> tuple[float, float, float]:
        rng = np.random.default_rng([7, self.number])
        return rng.normal(0, 150), rng.uniform(450, 650), rng.uniform(-0.25, 0.25)

    def measure_spectrum(self, heights: FloatArray, rng: np.random.Generator, day_index: int = 0) -> Spectrum:
        """Measure one spot of an isolate with the peak `heights`. Spots with one `day_index` share a mass shift."""
        bias_ppm, resolution, tilt = self._parameters
        day_shift_ppm = np.random.default_rng([11, self.number, day_index]).normal(bias_ppm, _DAY_SHIFT_PPM)
        masses = get_species().masses * (1 + rng.normal(day_shift_ppm, _SPOT_SHIFT_PPM) * 1e-6)
        gains = (
            rng.lognormal(0, 0.4)
            * rng.lognormal(0, _PEAK_LOG_DEVIATION, len(masses))
            * (masses / 5000) ** rng.normal(tilt, _TILT_DEVIATION)
        )
        points = np.searchsorted(_MZ, masses)[:, None] + _PEAK_OFFSETS
        widths = masses[:, None] / (2.355 * resolution * rng.lognormal(0, 0.1))
        peaks = (heights * gains)[:, None] * np.exp(-0.5 * ((_MZ[points] - masses[:, None]) / widths) ** 2)
        baseline = rng.lognormal(6.5, 0.4) * np.exp((2000 - _MZ) / rng.uniform(2500, 4500)) + 25
        expected_counts = baseline + np.bincount(points.ravel(), peaks.ravel(), _POINT_COUNT)
        counts = expected_counts + 2 * np.sqrt(expected_counts) * rng.standard_normal(_POINT_COUNT)
        return Spectrum(_MZ, np.maximum(counts.round(), 0))

    def write_acquisition(self, spectrum: Spectrum, sample_directory: Path, spot: str, acquired: datetime) -> Path:
        """Save `spectrum` below `sample_directory` as the instrument's software would, and return its directory."""
        directory = sample_directory / f"0_{spot}" / "1" / "1SLin"
        directory.mkdir(parents=True, exist_ok=True)
        parameters = {
            "AQ_DATE": f"<{acquired.isoformat()}>",
            "BYTORDA": 0,
            "DELAY": _DELAY,
            "DW": _DWELL_TIME,
            "InstrID": f"<{SYNTHETIC_INSTRUMENT_PREFIX}-{self.number}>",
            "ML1": _ML1,
            "ML2": _ML2,
            "ML3": 0,
            "SPOTNO": f"<{spot}>",
            "TD": _POINT_COUNT,
        }
        lines = [
            "##TITLE= Synthetic spectrum",
            *(f"##${name}= {value}" for name, value in parameters.items()),
            "##END=",
            "",
        ]
        (directory / "acqu").write_bytes("\r\n".join(lines).encode())
        (directory / "fid").write_bytes(spectrum.intensity.astype("<i4").tobytes())
        return directory
