"""The meaning of the columns of a feature matrix."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sitekit.system.hashing import hash_bytes
from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.errors import InputError

type Features = NDArray[np.float32]


@dataclass(frozen=True)
class Recipe:
    """The preprocessing parameters of Weis et al. 2022, and the edge bins in which published pipelines differ."""

    smoothing_window: int = 21
    smoothing_order: int = 3
    snip_iterations: int = 20
    first_mz: int = 2000
    bin_width: int = 3
    bin_count: int = 6000
    leading_zero_bins: int = 10
    trailing_zero_bins: int = 20

    @property
    def bin_centres(self) -> FloatArray:
        """The m/z of each bin's centre."""
        return self.first_mz + self.bin_width * (np.arange(self.bin_count) + 0.5)

    @property
    def fingerprint_source(self) -> str:
        """The string that is hashed into the fingerprint. It is a stored format: do not change its spelling."""
        return (
            f"Recipe(window={self.smoothing_window}, order={self.smoothing_order}, "
            f"snip_iterations={self.snip_iterations}, first_mz={self.first_mz}, bin_width={self.bin_width}, "
            f"bins={self.bin_count}, blank_first={self.leading_zero_bins}, blank_last={self.trailing_zero_bins})"
        )


RECIPE = Recipe()


@dataclass(frozen=True)
class FeatureSpace:
    """The `columns` of a feature table or, if there are none, the recipe's bins."""

    columns: tuple[str, ...] = ()

    @property
    def is_profile(self) -> bool:
        """Whether the features are binned profile spectra."""
        return not self.columns

    @property
    def feature_count(self) -> int:
        """The number of features."""
        return len(self.columns) or RECIPE.bin_count

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for spaces whose features can be mixed."""
        kind = "profile" if self.is_profile else "table"
        source = RECIPE.fingerprint_source if self.is_profile else "\n".join(self.columns).casefold()
        return f"{kind}-{hashlib.sha256(source.encode()).hexdigest()[:16]}"

    def __str__(self) -> str:
        return "profile spectra" if self.is_profile else f"a feature table of {self.feature_count} columns"

    def require_match(self, other: FeatureSpace, owner_name: str, other_owner_name: str) -> None:
        """Raise `InputError` unless `other` has the same fingerprint."""
        if other.fingerprint == self.fingerprint:
            return
        differences = sorted(set(self.columns) ^ set(other.columns)) if self.columns and other.columns else []
        raise InputError(
            f"{other_owner_name} holds {other}, but {owner_name} holds {self}. Their feature fingerprints differ, "
            "so they cannot be mixed."
            + (f" Only one of them has: {', '.join(differences[:5])}." if differences else "")
        )

    def require_fingerprint(self, stored_fingerprint: str, owner_name: str) -> None:
        """Raise `InputError` unless this release computes `stored_fingerprint` for the space."""
        if stored_fingerprint != self.fingerprint:
            raise InputError(
                f"{owner_name} has the feature fingerprint {stored_fingerprint}, but this sitekit computes "
                f"{self.fingerprint}. Features from different recipes cannot be mixed."
            )


PROFILE_SPACE = FeatureSpace()


def compute_feature_digest(vector: bytes, row_name: tuple[str, date | None] | None) -> bytes:
    """Hash a feature `vector`. Rows of a table can be equal by chance, so their id and date, `row_name`, count too."""
    prefix = f"{row_name[0]}\n{row_name[1]}".encode() if row_name else b""
    return hash_bytes(prefix + vector)
