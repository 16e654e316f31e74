"""A prediction, and the reasons that it can give."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sitekit.targets import Call


class ReasonCode(StrEnum):
    """Why a sample has no call, or a remark on one that has. The values are stored and printed."""

    QUALITY = "failed quality control"
    OTHER_SPECIES = "not the target organism"
    ERASED = "patient erased"
    OUTLIER = "unlike the site's spectra"
    MASS_SHIFT = "mass shift"
    ALARM = "alarm"
    SPECIES_CONFLICT = "replicates identified as different species"
    CONTRADICTION = "replicates contradict each other"
    UNUSUAL = "unusual for the site"
    INSTRUMENT = "instrument not calibrated"
    TOO_FEW_LABELS = "too few calibration isolates"
    ERROR_BUDGET = "thresholds tightened"
    UNCERTAIN = "score between the thresholds"
    UNCONFIRMED = "species unconfirmed"
    SPECTRA_LEFT_OUT = "spectra left out"
    NO_LIMIT = "no error limit"
    SYNTHETIC = "synthetic model"


class Reason(NamedTuple):
    """A reason with its message."""

    code: ReasonCode
    message: str


@dataclass(frozen=True, slots=True)
class Prediction:
    """One reported result. `probability` is that of resistance, and is None only if the call is `invalid`."""

    sample_id: str
    probability: float | None
    call: Call
    reason: str
    model: int
    run: str
    spot: str  # several are separated by spaces
    acquired: str
