"""Classifier scores with their true labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sitekit_calibration.arrays import BoolArray, FloatArray, IndexArray
from sitekit_calibration.errors import InputError


class ClassNames(NamedTuple):
    """The names of the two classes in messages."""

    positive: str = "positive"
    negative: str = "negative"


DEFAULT_CLASS_NAMES = ClassNames()


@dataclass(frozen=True, init=False)
class LabelledScores:
    """Boolean `labels`, and `scores` from 0 (negative) to 1 (positive)."""

    labels: BoolArray
    scores: FloatArray

    def __init__(self, labels: ArrayLike, scores: ArrayLike) -> None:
        label_array = np.asarray(labels)
        score_array = np.asarray(scores, np.float64)
        if label_array.ndim != 1 or label_array.shape != score_array.shape:
            raise InputError(f"labels has shape {label_array.shape}, but scores has shape {score_array.shape}.")
        if not np.isin(label_array, (0, 1)).all():
            raise InputError("labels must be 1 or True for the positive class, and 0 or False for the negative class.")
        invalid_indexes = np.flatnonzero(~((score_array >= 0) & (score_array <= 1)))
        if invalid_indexes.size:
            index = invalid_indexes[0]
            raise InputError(f"scores[{index}] must be from 0 to 1, got {score_array[index]}.")
        object.__setattr__(self, "labels", label_array.astype(bool))
        object.__setattr__(self, "scores", score_array)

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: BoolArray | IndexArray) -> LabelledScores:
        return LabelledScores(self.labels[rows], self.scores[rows])

    @property
    def positive_scores(self) -> FloatArray:
        """The scores of the positive class."""
        return self.scores[self.labels]

    @property
    def negative_scores(self) -> FloatArray:
        """The scores of the negative class."""
        return self.scores[~self.labels]

    @property
    def class_counts(self) -> tuple[int, int]:
        """The number of positive rows and of negative rows."""
        positive_count = int(self.labels.sum())
        return positive_count, len(self) - positive_count

    def require_both_classes(self, class_names: ClassNames = DEFAULT_CLASS_NAMES) -> None:
        """Raise `InputError` unless each class has at least one row."""
        positive_count, negative_count = self.class_counts
        if not (positive_count and negative_count):
            raise InputError(
                f"There are {positive_count} {class_names.positive} and {negative_count} {class_names.negative} "
                "isolates, so one class only. Add labelled isolates of both classes."
            )
