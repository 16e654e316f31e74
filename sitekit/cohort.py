"""Labelled isolates with their replicate spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sitekit.spectra.feature_space import Features, FeatureSpace
from sitekit.targets import Target
from sitekit_calibration.arrays import BoolArray, IndexArray

SYNTHETIC_INSTRUMENT_PREFIX = "synthetic"
FOLD_COUNT = 5


@dataclass(frozen=True)
class CohortSummary:
    """Aggregate facts about a cohort, as stored with a model."""

    positive_count: int = 0
    negative_count: int = 0
    first_day: str | None = None
    last_day: str | None = None
    instruments: tuple[str, ...] = ()
    patients_known: bool = False

    @property
    def is_synthetic(self) -> bool:
        """Whether any isolate is from a simulated instrument."""
        return any(name.startswith(SYNTHETIC_INSTRUMENT_PREFIX) for name in self.instruments)

    def describe_isolates(self, target: Target) -> str:
        """Return the counts, dates and instruments as text."""
        dates = f"{self.first_day} to {self.last_day}" if self.first_day else "undated"
        instruments = ", ".join(filter(None, self.instruments))
        counts = target.describe_counts(self.positive_count, self.negative_count)
        return f"{counts}, {dates}" + (f", on {instruments}" if instruments else "")


@dataclass(frozen=True, kw_only=True)
class Isolates:
    """Metadata with one row for each isolate. Unknown text is empty, and an unknown year is 0."""

    labels: BoolArray
    folds: IndexArray
    sample_ids: NDArray[np.str_]
    patients: NDArray[np.str_]
    is_first_of_patient: BoolArray
    days: NDArray[np.str_]
    years: IndexArray
    instruments: NDArray[np.str_]
    specimens: NDArray[np.str_]
    digests: NDArray[np.object_]  # a tuple for each isolate, of all its spectra whether or not they are loaded

    @classmethod
    def from_labels(cls, labels: ArrayLike, **columns: Any) -> Isolates:
        """Describe isolates of different patients. Metadata that `columns` omits is unknown, and folds alternate."""
        label_array = np.asarray(labels, bool)
        count = len(label_array)
        defaults: dict[str, Any] = dict.fromkeys(
            ("sample_ids", "patients", "days", "instruments", "specimens"), np.full(count, "")
        )
        defaults["folds"] = np.argsort(np.argsort(label_array, kind="stable")) % FOLD_COUNT
        defaults["is_first_of_patient"] = np.ones(count, bool)
        defaults["years"] = np.zeros(count, np.intp)
        defaults["digests"] = np.fromiter([()] * count, object)
        return cls(labels=label_array, **defaults | columns)

    @classmethod
    def concatenate(cls, parts: Sequence[Isolates]) -> Isolates:
        """Join the rows of `parts`."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: BoolArray | IndexArray) -> Isolates:
        return Isolates(**{name: column[rows] for name, column in vars(self).items()})

    @property
    def patient_indexes(self) -> IndexArray:
        """A number from 0 for each patient. An isolate without a patient has its own."""
        keys = np.where(self.patients == "", np.char.add("#", np.arange(len(self)).astype(str)), self.patients)
        return np.unique(keys, return_inverse=True)[1]

    @property
    def summary(self) -> CohortSummary:
        """The aggregate facts."""
        days = sorted(set(self.days.tolist()) - {""})
        return CohortSummary(
            positive_count=int(self.labels.sum()),
            negative_count=int((~self.labels).sum()),
            first_day=days[0] if days else None,
            last_day=days[-1] if days else None,
            instruments=tuple(sorted(set(self.instruments.tolist()))),
            patients_known=bool((self.patients != "").all()),
        )


@dataclass(frozen=True)
class Cohort:
    """Isolates with their spectra. Isolate i has the next `replicate_counts[i]` rows of `features`."""

    space: FeatureSpace
    isolates: Isolates
    features: Features
    replicate_counts: IndexArray

    @classmethod
    def from_single_spectra(cls, space: FeatureSpace, isolates: Isolates, features: Features) -> Cohort:
        """Create a cohort with one row of `features` for each isolate."""
        return cls(space, isolates, features, np.ones(len(isolates), np.intp))

    def __len__(self) -> int:
        return len(self.isolates)

    def __getitem__(self, rows: BoolArray | IndexArray) -> Cohort:
        counts = self.replicate_counts[rows]
        offsets = np.repeat(self.first_rows[rows] - (np.cumsum(counts) - counts), counts)
        return Cohort(self.space, self.isolates[rows], self.features[offsets + np.arange(counts.sum())], counts)

    @property
    def labels(self) -> BoolArray:
        """The label of each isolate."""
        return self.isolates.labels

    @cached_property
    def first_rows(self) -> IndexArray:
        """The row of each isolate's first spectrum."""
        return np.cumsum(self.replicate_counts) - self.replicate_counts

    @property
    def first_spectra(self) -> Features:
        """One spectrum of each isolate."""
        return self.features if len(self.features) == len(self) else self.features[self.first_rows]

    @property
    def mean_spectra(self) -> Features:
        """The mean spectrum of each isolate."""
        if len(self.features) == len(self):
            return self.features
        return np.asarray(np.add.reduceat(self.features, self.first_rows) / self.replicate_counts[:, None], np.float32)

    def expand_to_spectra[Scalar: np.generic](self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """Repeat each isolate's entry of `values` for each of its spectra."""
        return np.repeat(values, self.replicate_counts, axis=0)
