"""`site.toml`: what a hospital decides for itself, and no coordinator can change."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from sitekit.readers.records import Susceptibility
from sitekit.readers.susceptibility import Breakpoints, LabelRules
from sitekit.serialization.versioned_json import describe_validation_error
from sitekit.tables.cells import decode_text
from sitekit.targets import Target
from sitekit_calibration.errors import InputError

SETTINGS_TEMPLATE = """\
# With fewer training samples than this, the site receives the shared network but sends no update.
minimum_training_samples = 50

# Set to false to receive and evaluate the shared network without contributing to it.
contribute = true

# The instrument to assume for files that do not name one, such as text exports.
instrument = ""

# The other settings, with their defaults, are in docs/settings.md.
"""

type Fraction = Annotated[float, Field(gt=0, le=1)]
type PositiveNumber = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class BreakpointSettings(_Section):
    """The target drug's breakpoints, in mg/L and mm. A value between the two of a pair counts as `I`."""

    mic_susceptible: PositiveNumber | None = None  # S ≤
    mic_resistant: PositiveNumber | None = None  # R >
    zone_susceptible: PositiveNumber | None = None  # S ≥
    zone_resistant: PositiveNumber | None = None  # R <

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for low, high in ((self.mic_susceptible, self.mic_resistant), (self.zone_resistant, self.zone_susceptible)):
            if (low is None) != (high is None) or (low or 0) > (high or 0):
                raise ValueError(
                    "give both breakpoints of a pair, "
                    "with mic_susceptible ≤ mic_resistant and zone_resistant ≤ zone_susceptible"
                )
        return self


class Hl7Settings(_Section):
    """The site's own identifiers and codes in HL7 messages."""

    sending_application: str = "sitekit"
    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""
    coding_system: str = "L"
    test_code: str = "MALDI-PRED"
    probability_code: str = "MALDI-PROB"
    resistant_code: str = "PRED-R"
    susceptible_code: str = "PRED-S"
    await_code: str = "AWAIT-AST"
    invalid_code: str = "NO-PRED"
    timeout_seconds: PositiveNumber = 10


class SiteSettings(_Section):
    """The content of `site.toml`."""

    minimum_training_samples: int = Field(default=50, ge=10)
    contribute: bool = True
    instrument: str = ""
    species_confirmed: bool = False
    reference_method: str = ""
    calibration: Literal["cross-fitted", "held-out"] = "cross-fitted"
    spectrum_retention_days: int = Field(default=30, ge=0, le=36_500)
    intermediate: Literal["unlabelled", "resistant", "susceptible"] = "unlabelled"
    minimum_contributors: int = Field(default=3, ge=2)
    maximum_runs_per_day: int = Field(default=10, ge=1)
    share_local_model: bool = False
    epsilon: PositiveNumber | None = None
    epsilon_share: Fraction = 1
    delta: float = Field(default=1e-5, gt=0, le=1e-3)
    breakpoints: BreakpointSettings = BreakpointSettings()
    hl7: Hl7Settings = Hl7Settings()

    @model_validator(mode="after")
    def _check_privacy(self) -> Self:
        if self.epsilon is not None and self.share_local_model:
            raise ValueError("epsilon excludes share_local_model, because a local model is not differentially private")
        return self

    @property
    def has_holdout(self) -> bool:
        """Whether one fold is kept out of all training, for calibration."""
        return self.calibration == "held-out"

    def get_label_rules(self, target: Target) -> LabelRules:
        """Return how this site reads results for `target`."""
        limits = self.breakpoints
        return LabelRules(
            target=target,
            intermediate={"resistant": Susceptibility.RESISTANT, "susceptible": Susceptibility.SUSCEPTIBLE}.get(
                self.intermediate
            ),
            mic=Breakpoints(limits.mic_susceptible, limits.mic_resistant)
            if limits.mic_susceptible and limits.mic_resistant
            else None,
            zone=Breakpoints(limits.zone_susceptible, limits.zone_resistant, is_zone=True)
            if limits.zone_susceptible and limits.zone_resistant
            else None,
        )


def read_settings(path: Path) -> SiteSettings:
    """Read and validate the settings at `path`."""
    text = decode_text(path.read_bytes()).text
    if not text.strip():
        # The defaults could make a site contribute that had chosen not to.
        raise InputError(
            f"{path} is empty or is not text, as after a failed save. Restore it, or write: contribute = true"
        )
    try:
        return SiteSettings.model_validate(tomllib.loads("\n".join(text.splitlines())))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError(
            f"{path}: {describe_validation_error(error)}. The settings are {', '.join(SiteSettings.model_fields)}."
        ) from None
