"""Similarity to the site's mean training spectrum, which flags inputs that the model must not score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sitekit.spectra.alignment import shift_spectrum, standardize_rows
from sitekit.spectra.feature_space import Features
from sitekit_calibration.arrays import FloatArray

_SHIFTS_PPM = np.r_[-10_000:-3000:500, -3000:3000:100, 3000:10_001:500]
_MAX_FITTED_ROWS = 3000
_MAD_TO_STANDARD_DEVIATION = 1.4826
# Distances below the median similarity: in robust standard deviations, and a minimum for very uniform sites.
_ABSTAIN_DEVIATIONS, _MIN_ABSTAIN_DISTANCE = 4, 0.15
_INVALID_DEVIATIONS, _MIN_INVALID_DISTANCE = 10, 0.3
_MIN_SHARE_OF_MEDIAN = 0.5  # other genera reach about a third


@dataclass(frozen=True)
class OutlierBounds:
    """The similarities below which a spectrum gets no call or is invalid, and the training rows' statistics."""

    median_similarity: float
    abstain_threshold: float
    invalid_threshold: float
    max_feature_value: float


@dataclass(frozen=True)
class OutlierDetector:
    """Compares spectra with `mean`."""

    mean: Features
    is_profile: bool
    bounds: OutlierBounds

    @cached_property
    def _templates(self) -> FloatArray:
        return standardize_rows(shift_spectrum(self.mean, _SHIFTS_PPM) if self.is_profile else self.mean[None])

    def compute_similarities(self, features: Features) -> tuple[FloatArray, FloatArray]:
        """Return each row's correlation with the mean at its best mass shift, and that shift in ppm."""
        correlations = standardize_rows(features) @ self._templates.T
        shifts = _SHIFTS_PPM[correlations.argmax(axis=1)] if self.is_profile else np.zeros(len(features))
        return correlations.max(axis=1), shifts.astype(np.float64)


def fit_outlier_detector(features: Features, mean: Features, *, is_profile: bool) -> OutlierDetector:
    """Set the bounds from single training spectra `features`. The median makes them robust to wrong species."""
    detector = OutlierDetector(mean, is_profile, OutlierBounds(0, 0, 0, 0))
    similarities, _ = detector.compute_similarities(features[:_MAX_FITTED_ROWS])
    median = float(np.median(similarities))
    deviation = _MAD_TO_STANDARD_DEVIATION * float(np.median(np.abs(similarities - median)))

    def compute_threshold(deviation_count: float, min_distance: float) -> float:
        return max(median - max(deviation_count * deviation, min_distance), _MIN_SHARE_OF_MEDIAN * median)

    # The rows of a table need not resemble their mean.
    table_threshold = float(similarities.min()) - _MIN_ABSTAIN_DISTANCE
    bounds = OutlierBounds(
        median_similarity=median,
        abstain_threshold=compute_threshold(_ABSTAIN_DEVIATIONS, _MIN_ABSTAIN_DISTANCE)
        if is_profile
        else table_threshold,
        invalid_threshold=compute_threshold(_INVALID_DEVIATIONS, _MIN_INVALID_DISTANCE),
        max_feature_value=float(max(features.max(), -features.min())),
    )
    return replace(detector, bounds=bounds)
