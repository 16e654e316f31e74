"""Array type aliases, and conversions between probabilities and logits."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type IndexArray = NDArray[np.intp]

# Scores of exactly 0 or 1 get a finite logit of about ±27.6, so that one such error cannot dominate a fit.
_SCORE_EPSILON = 1e-12
_MAX_EXPONENT = 700


def logit(scores: ArrayLike) -> FloatArray:
    """Convert `scores` in [0, 1] to finite logits."""
    clipped = np.clip(np.asarray(scores, np.float64), _SCORE_EPSILON, 1 - _SCORE_EPSILON)
    return np.asarray(np.log(clipped) - np.log1p(-clipped))


def sigmoid(logits: ArrayLike) -> FloatArray:
    """Convert `logits` to probabilities without overflow."""
    clipped = np.clip(np.asarray(logits, np.float64), -_MAX_EXPONENT, _MAX_EXPONENT)
    return np.asarray(1 / (1 + np.exp(-clipped)))


def divide_or_none(numerator: float, denominator: float) -> float | None:
    """Divide, and return None if `denominator` is 0."""
    return float(numerator / denominator) if denominator else None
