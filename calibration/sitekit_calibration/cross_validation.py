"""Cross-validated probabilities and decisions of a calibration."""

import numpy as np

from sitekit_calibration.calibration import Calibration, fit_unchecked_calibration
from sitekit_calibration.decisions import DecisionArray
from sitekit_calibration.scores import LabelledScores

_FOLD_COUNT = 10


def cross_validate_calibration(data: LabelledScores, calibration: Calibration) -> tuple[LabelledScores, DecisionArray]:
    """Return each row's probability and decision under a refit of `calibration` that excludes the row's fold.

    Each refit sets its thresholds at the quantiles that the whole set supports. Otherwise a class just above the
    minimum sample size would be estimated to have no coverage.
    """
    folds = np.empty(len(data), int)
    folds[np.lexsort((data.scores, data.labels))] = np.arange(len(data)) % _FOLD_COUNT
    class_counts = (calibration.positive_count, calibration.negative_count)
    probabilities = np.empty(len(data))
    decisions = np.empty(len(data), np.int8)
    for fold in np.unique(folds):
        holdout_mask = folds == fold
        refit = fit_unchecked_calibration(data[~holdout_mask], calibration.policy, class_counts)
        probabilities[holdout_mask] = refit.compute_probabilities(data.scores[holdout_mask])
        decisions[holdout_mask] = refit.decide_classes(data.scores[holdout_mask])
    return LabelledScores(data.labels, probabilities), decisions
