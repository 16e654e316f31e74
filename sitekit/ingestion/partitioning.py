"""Assignment of each patient, when first labelled and permanently, to the test part or a cross-fitting fold."""

from collections import Counter

import numpy as np

from sitekit.cohort import FOLD_COUNT
from sitekit.storage.database import Database
from sitekit.storage.partitions import apply_existing_folds, count_patients_by_fold, list_unassigned_keys, record_folds
from sitekit.storage.samples import TEST_FOLD
from sitekit.training.cross_fitting import HELD_OUT_FOLD

_TRAINING_PATIENTS_PER_TEST_PATIENT = 4


def choose_fold(counts: Counter[int]) -> int:
    """Return the fold for one more patient of a class: the test part for every fifth, else the smallest fold."""
    training_count = counts.total() - counts[TEST_FOLD]
    if _TRAINING_PATIENTS_PER_TEST_PATIENT * counts[TEST_FOLD] + 1 < training_count:
        return TEST_FOLD
    return min(range(FOLD_COUNT), key=counts.__getitem__)


def count_calibration_patients(counts: Counter[int], *, has_holdout: bool) -> int:
    """Return how many of the patients in `counts` a new model is calibrated on."""
    return counts[HELD_OUT_FOLD] if has_holdout else counts.total() - counts[TEST_FOLD]


def count_labels_needed(counts: Counter[int], sample_size: int, *, has_holdout: bool) -> int:
    """Return how many more patients of a class it takes to calibrate on `sample_size` of them."""
    projected = counts.copy()
    while count_calibration_patients(projected, has_holdout=has_holdout) < sample_size:
        projected[choose_fold(projected)] += 1
    return projected.total() - counts.total()


def assign_folds(database: Database, rng: np.random.Generator | None = None) -> None:
    """Give a fold to every changed sample that is usable, in an order that depends only on the data and `rng`."""
    apply_existing_folds(database)
    folds = []
    for result in (0, 1):
        keys = list_unassigned_keys(database, result)
        if rng:
            rng.shuffle(keys)
        counts = count_patients_by_fold(database, result) if keys else Counter()
        for key in keys:
            fold = choose_fold(counts)
            counts[fold] += 1
            folds.append((key, fold))
    record_folds(database, folds)
