"""The records that readers produce."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import Enum, IntEnum, auto
from pathlib import Path

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.feature_space import PROFILE_SPACE, Features, FeatureSpace, compute_feature_digest
from sitekit.system.hashing import hash_text
from sitekit.tables.cells import is_missing, normalize_text


class Susceptibility(IntEnum):
    """The result on a label. The values are stored."""

    SUSCEPTIBLE = 0
    RESISTANT = 1
    INDETERMINATE = -1  # stated but unusable, so it also withdraws an earlier result
    OTHER_ORGANISM = -2  # the row is about an organism other than the target


@dataclass(frozen=True, slots=True)
class Label:
    """The laboratory's record of one sample. A `result` of None is not known yet."""

    sample_id: str
    result: Susceptibility | None
    patient: str = ""
    episode: str = ""
    day: date | None = None
    row_number: int = 0
    problem: str = ""
    file_digest: bytes = b""
    isolate: str = ""  # its number within the accession `sample_id`
    specimen: str = ""
    organism: str = ""  # as written
    discordance: str = ""  # the tests that disagree, if any
    is_excluded: bool = False  # by the user's `--exclude`


class SourceFormat(Enum):
    """The format of an acquisition's file."""

    BRUKER = auto()
    TEXT = auto()
    BASELINED_TEXT = auto()  # DRIAMS' `preprocessed` files, which need binning only
    XML = auto()  # mzML or mzXML
    TABLE_ROW = auto()


@dataclass(frozen=True, slots=True)
class Acquisition:
    """One spectrum or feature table row, before its data is read."""

    source: str  # the location in messages
    sample_id: str
    run: str = ""
    run_path: str = ""  # distinguishes runs of one name
    path: Path = Path()
    format: SourceFormat = SourceFormat.TEXT
    encoding: str = ""  # of a text file, if it was detected from its start
    cache_key: str = ""  # changes when the files do; empty if the acquisition cannot be cached
    alias: str = ""
    spot: str = ""
    acquired: datetime | None = None
    instrument: str = ""
    label: Label | None = None  # from its own data set or table
    metadata: Mapping[str, str] = field(default_factory=dict)  # the other columns of that data set or table
    space: FeatureSpace = PROFILE_SPACE
    is_species_known: bool = False  # its data set or table is prepared for the target organism

    @property
    def day(self) -> date | None:
        """The acquisition date."""
        return self.acquired and self.acquired.date()

    @property
    def run_key(self) -> str:
        """A hash of `run_path`, which is stored instead of it."""
        return hash_text(self.run_path).hex()


@dataclass(frozen=True, slots=True)
class AcceptedSpectrum:
    """An acquisition that passed quality control."""

    acquisition: Acquisition
    features: Features

    def compute_digest(self) -> bytes:
        """Return the hash that is equal for copies of this spectrum."""
        acquisition = self.acquisition
        is_row = acquisition.format is SourceFormat.TABLE_ROW
        row_name = (acquisition.alias or acquisition.sample_id, acquisition.day) if is_row else None
        return compute_feature_digest(self.features.tobytes(), row_name)


@dataclass(frozen=True, slots=True)
class ExcludedSpectrum:
    """An acquisition or file that is not used."""

    acquisition: Acquisition
    reason: ExclusionReason
    message: str

    @classmethod
    def from_error(cls, acquisition: Acquisition, error: SpectrumExcludedError | OSError) -> ExcludedSpectrum:
        """Record why reading `acquisition` failed."""
        if isinstance(error, OSError):
            error = SpectrumExcludedError(ExclusionReason.UNREADABLE, error.strerror or str(error))
        return cls(acquisition, error.reason, str(error))


@dataclass(frozen=True)
class ExcludedSource:
    """An exclusion as it is reported."""

    source: str
    reason: str


type ReadResult = AcceptedSpectrum | ExcludedSpectrum
type DiscoveryResult = Acquisition | ReadResult


def normalize_patient_id(patient_id: str) -> str:
    """Remove the letter case and leading zeros that exports lose. A missing value gives an empty string."""
    return "" if is_missing(patient_id) else normalize_text(patient_id).lstrip("0") or "0"
