"""Bruker flex acquisitions: a directory with `fid` and a JCAMP header."""

import io
import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from nmrglue.fileio import bruker

from sitekit.readers.bruker_metadata import HEADER_FILE_NAMES
from sitekit.readers.records import Acquisition
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.spectrum import Spectrum, check_file_size, check_point_count
from sitekit.tables.cells import parse_small_number
from sitekit_calibration.arrays import FloatArray

# nmrglue's file reader loops forever on a header that ends inside a value, so it is given complete fields only.
_HEADER_FIELD = re.compile(
    r"##\$(?:TD|BYTORDA|DELAY|DW|ML[123]|NTBCal|AQ_DATE|InstrID|SPOTNO|HPCl(?:Use|Ord|BHi|BLo))=[ \t]*"
    r"(?:<[^>#]*>|[^<(\r\n]*(?=[\r\n]))"
)
_CUBIC_MARKER = "V1.0CTOF2CalibrationConstants"
_CUBIC_CONSTANT_COUNT = 7
_NEWTON_ITERATIONS = 8
_MAX_HEADER_BYTES = 1_000_000


class BrukerReader:
    """The header of one acquisition, and a reader of its `fid`."""

    def __init__(self, directory: Path) -> None:
        self._files = {path.name.lower(): path for path in directory.iterdir()}
        headers = [self._files[name] for name in HEADER_FILE_NAMES if name in self._files]
        if not headers:
            raise SpectrumExcludedError(ExclusionReason.CALIBRATION, "there is no acqu or acqus header beside the fid")
        with next((path for path in headers if path.stat().st_size), headers[0]).open("rb") as file:
            # Comments are in any Windows code page. The fields are ASCII, and Latin-1 accepts every byte.
            text = file.read(_MAX_HEADER_BYTES).decode("latin-1") + "\n"
        self._fields = dict(
            bruker.parse_jcamp_line(line.strip(), io.StringIO()) for line in _HEADER_FIELD.findall(text)
        )

    def add_metadata(self, acquisition: Acquisition) -> Acquisition:
        """Return `acquisition` with the header's time, instrument and spot."""
        acquired = None
        with suppress(ValueError):
            acquired = datetime.fromisoformat(self._get_text("AQ_DATE").replace(",", "."))
        spot = self._get_text("SPOTNO").upper() or acquisition.spot
        return replace(acquisition, acquired=acquired, instrument=self._get_text("InstrID"), spot=spot)

    def read_spectrum(self) -> Spectrum:
        """Read the intensities and compute their m/z axis."""
        point_count = int(self._get_number("TD"))
        check_point_count(point_count)
        intensity = self._read_intensities(point_count)
        return Spectrum(self._compute_mz(point_count), intensity)

    def _get_text(self, name: str) -> str:
        value = self._fields.get(name)
        return "" if value is None else str(value).strip()

    def _get_number(self, name: str) -> float:
        if not self._get_text(name):
            raise SpectrumExcludedError(ExclusionReason.CALIBRATION, f"the header has no {name}; it may be truncated")
        return _parse_constant(self._get_text(name), name)

    def _read_intensities(self, point_count: int) -> FloatArray:
        if "fid" not in self._files:
            raise SpectrumExcludedError(ExclusionReason.TRUNCATED, "there is a header but no fid")
        path = self._files["fid"]
        byte_count = path.stat().st_size
        byte_order = self._get_number("BYTORDA")
        if not byte_count or point_count < 1:
            raise SpectrumExcludedError(ExclusionReason.EMPTY, "the fid has no data, as on an empty spot")
        check_file_size(path)
        if byte_count < 4 * point_count or byte_count % 4:
            raise SpectrumExcludedError(
                ExclusionReason.TRUNCATED,
                f"the fid has {byte_count / 4:,.0f} of the {point_count:,} points in its header",
            )
        if byte_order not in (0, 1):
            raise SpectrumExcludedError(ExclusionReason.UNREADABLE, f"BYTORDA must be 0 or 1, got {byte_order:g}")
        _, values = bruker.read_binary(path, shape=(-1,), cplex=False, big=bool(byte_order))
        if values[point_count:].any():
            raise SpectrumExcludedError(
                ExclusionReason.UNREADABLE, f"the fid has data past the {point_count:,} points in its header"
            )
        return np.asarray(values[:point_count], np.float64)

    def _compute_mz(self, point_count: int) -> FloatArray:
        # Instruments set the flag even when they have no correction, which they show by an order or a limit of 0.
        if self._fields.get("HPClUse") is True and not any(
            parse_small_number(self._get_text(name)) <= 0 for name in ("HPClOrd", "HPClBHi", "HPClBLo")
        ):
            raise SpectrumExcludedError(
                ExclusionReason.CALIBRATION, "high-precision calibration is not supported; export it as mzML"
            )
        if _CUBIC_MARKER in self._get_text("NTBCal"):
            constants = self._get_text("NTBCal").partition(_CUBIC_MARKER)[2].split()[:_CUBIC_CONSTANT_COUNT]
            if len(constants) < _CUBIC_CONSTANT_COUNT:
                raise SpectrumExcludedError(
                    ExclusionReason.CALIBRATION, f"NTBCal has {len(constants)} of its 7 cubic constants"
                )
            _, time_step, ml2, ml1, ml3, cubic, mz_offset = (_parse_constant(text, "NTBCal") for text in constants)
        else:
            time_step, ml2, ml1, ml3 = (self._get_number(name) for name in ("DW", "ML2", "ML1", "ML3"))
            cubic = mz_offset = 0
        if ml1 <= 0 or time_step <= 0:
            raise SpectrumExcludedError(
                ExclusionReason.CALIBRATION, f"ML1 and DW must be positive, got {ml1:g} and {time_step:g}"
            )
        with np.errstate(all="ignore"):
            flight_times = self._get_number("DELAY") + time_step * np.arange(point_count) - ml2
            return _solve_root_mass(flight_times, np.sqrt(1e12 / ml1), ml3, cubic) ** 2 - mz_offset


def _solve_root_mass(flight_times: FloatArray, linear: float, quadratic: float, cubic: float) -> FloatArray:
    """Solve `cubic·u³ + quadratic·u² + linear·u = flight_times` by Newton's method from the quadratic's root."""

    def compute_residual(root: FloatArray) -> FloatArray:
        return ((cubic * root + quadratic) * root + linear) * root - flight_times

    root = 2 * flight_times / (linear + np.sqrt(linear**2 + 4 * quadratic * flight_times))
    for _ in range(_NEWTON_ITERATIONS if cubic else 0):
        root -= compute_residual(root) / ((3 * cubic * root + 2 * quadratic) * root + linear)
    if not ((np.abs(compute_residual(root)) < 1e-3).all() and root[0] >= 0):
        raise SpectrumExcludedError(ExclusionReason.CALIBRATION, "the header's constants give no real, positive masses")
    return np.asarray(root)


def _parse_constant(text: str, name: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace(",", "."))):
            return value
    raise SpectrumExcludedError(ExclusionReason.CALIBRATION, f"the header's {name} must be a number, got {text[:30]!r}")
