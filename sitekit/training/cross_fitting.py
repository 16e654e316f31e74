"""Which isolates each member of an ensemble is trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sitekit_calibration.arrays import BoolArray, IndexArray

HELD_OUT_FOLD = 0
_SINGLE_MEMBER_FOLD = 1  # on which a network of one member measures its loss


@dataclass(frozen=True)
class FoldPlan:
    """Member m is trained without the fold `member_folds[m]`, and no member on the isolates in `holdout_mask`."""

    folds: IndexArray
    member_folds: IndexArray
    holdout_mask: BoolArray

    @classmethod
    def from_folds(cls, folds: IndexArray, member_count: int, *, has_holdout: bool = False) -> FoldPlan:
        """Plan an ensemble. A single member always needs a held-out fold for its calibration."""
        if member_count == 1:
            return cls(folds, np.array([_SINGLE_MEMBER_FOLD]), folds == HELD_OUT_FOLD)
        return cls(folds, np.arange(member_count), (folds == HELD_OUT_FOLD) & has_holdout)

    @property
    def is_cross_fitted(self) -> bool:
        """Whether the thresholds are set on out-of-fold scores, as opposed to held-out isolates."""
        return len(self.member_folds) > 1 and not self.holdout_mask.any()

    @cached_property
    def out_of_fold_mask(self) -> BoolArray:
        """For each isolate and member, whether the member's own fold has the isolate, outside the holdout."""
        return np.asarray((self.folds[:, None] == self.member_folds) & ~self.holdout_mask[:, None])

    @cached_property
    def training_mask(self) -> BoolArray:
        """For each isolate and member, whether the member is trained on the isolate."""
        return ~self.out_of_fold_mask & ~self.holdout_mask[:, None]
