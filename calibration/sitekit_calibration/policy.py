"""The error limits and the method of a calibration."""

from dataclasses import dataclass
from enum import StrEnum

from sitekit_calibration.errors import InputError


class Method(StrEnum):
    """The family of a calibrator."""

    SHRUNK_PLATT = "shrunk-platt"
    PLATT = "platt"
    TEMPERATURE = "temperature"
    BETA = "beta"
    ISOTONIC = "isotonic"


@dataclass(frozen=True)
class Policy:
    """Error limits with a confidence level or, if `reject` is set, a fixed abstention rate with no guarantee.

    `very_major_limit` bounds the false negative rate, and `major_limit` the false positive rate.
    """

    method: Method = Method.SHRUNK_PLATT
    very_major_limit: float = 0.03
    major_limit: float = 0.03
    confidence: float = 0.95
    reject: float | None = None
    prevalence: float | None = None

    def __post_init__(self) -> None:
        for name, value, minimum, maximum in (
            ("very major error limit", self.very_major_limit, 1e-4, 0.5),
            ("major error limit", self.major_limit, 1e-4, 0.5),
            ("confidence", self.confidence, 0.5, 0.9999),
            ("share to reject", self.reject, 0, 0.99),
            ("prevalence", self.prevalence, 1e-4, 0.9999),
        ):
            if value is not None and not minimum <= value <= maximum:
                raise InputError(f"The {name} must be a fraction from {minimum:g} to {maximum:g}, got {value:g}.")

    def get_limit(self, label: bool) -> float:
        """Return the error limit of the class `label`."""
        return self.very_major_limit if label else self.major_limit
