"""The reasons for excluding a spectrum or file."""

from enum import StrEnum

from sitekit_calibration.errors import InputError


class ExclusionReason(StrEnum):
    """A reason code. The values are stored and printed."""

    EMPTY = "empty"
    FLAT = "flat"
    NOISE = "noise only"
    TRUNCATED = "truncated"
    CALIBRATION = "bad calibration"
    NOT_A_NUMBER = "not a number"
    CENTROIDED = "centroided"
    MASS_RANGE = "mass range"
    PROCESSED = "already processed"
    UNREADABLE = "unreadable"
    TOO_LARGE = "too large"
    CALIBRANT = "calibration spot"
    OTHER_SPECIES = "other species"
    SCREENING = "screening isolate"
    OTHER_FILE = "not a spectrum"

    @property
    def is_refusal(self) -> bool:
        """Whether a sample's spectrum is defective, as opposed to the input not being a sample."""
        return self not in (
            ExclusionReason.CALIBRANT,
            ExclusionReason.OTHER_SPECIES,
            ExclusionReason.SCREENING,
            ExclusionReason.OTHER_FILE,
        )


class SpectrumExcludedError(InputError):
    """One spectrum is unusable. The rest of its batch continues."""

    def __init__(self, reason: ExclusionReason, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
