"""Monotone maps from a score to the probability of the positive class."""

from dataclasses import dataclass

import numpy as np

from sitekit_calibration.arrays import FloatArray, logit, sigmoid
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Method
from sitekit_calibration.scores import LabelledScores

# Plain Platt scaling on 50 labels degrades a model that is already calibrated. Gaussian priors on the log slope
# and the intercept shrink the fit toward the identity.
_PRIOR_STANDARD_DEVIATIONS = np.array([0.3, 0.7])
_LOG_SLOPE_BOUND = 10
_INTERCEPT_BOUND = 50
_MAX_ITERATIONS = 200
_TOLERANCE = 1e-7
_MAX_STEP = 1
_MIN_DAMPING = 1e-9
_ISOTONIC_EPSILON = 1e-3  # a finite sample cannot support a probability of exactly 0 or 1
_BETA_EPSILON = 1e-9


@dataclass(frozen=True)
class Calibrator:
    """The map `sigmoid(slope · logit(score) + intercept)`, or linear interpolation through `knots` if any."""

    slope: float = 1.0
    intercept: float = 0.0
    knots: tuple[tuple[float, float], ...] = ()  # (logit of the score, probability)

    def __post_init__(self) -> None:
        if not 0 < self.slope < np.inf:
            raise ValueError(f"slope must be positive and finite, got {self.slope}")
        if not np.isfinite(self.intercept):
            raise ValueError(f"intercept must be finite, got {self.intercept}")
        if not (np.diff(np.reshape(self.knots, (-1, 2)), axis=0) >= 0).all():
            raise ValueError("knots must be non-decreasing in both coordinates")

    def __call__(self, scores: FloatArray) -> FloatArray:
        """Map `scores` to probabilities."""
        if self.knots:
            logits, probabilities = np.transpose(self.knots)
            return np.asarray(np.interp(logit(scores), logits, probabilities))
        return sigmoid(self.slope * logit(scores) + self.intercept)


def fit_calibrator(data: LabelledScores, method: Method) -> Calibrator:
    """Fit a calibrator of the family `method` to `data`, which must have both classes."""
    if method in (Method.BETA, Method.ISOTONIC):
        return _fit_netcal_calibrator(data, method)
    return _fit_logistic_calibrator(data, method)


def _fit_logistic_calibrator(data: LabelledScores, method: Method) -> Calibrator:
    """Fit by damped Fisher scoring. Importing SciPy's optimizers would take longer than the fit."""
    logits = logit(data.scores)
    targets = data.labels.astype(float)
    has_priors = method is Method.SHRUNK_PLATT
    if not has_priors and data.positive_scores.min() >= data.negative_scores.max():
        # Separable classes have no finite optimum, so use the smoothed targets of Platt (1999).
        positive_count, negative_count = data.class_counts
        targets = np.where(data.labels, 1 - 1 / (positive_count + 2), 1 / (negative_count + 2))
    prior_precision = has_priors / _PRIOR_STANDARD_DEVIATIONS**2

    bounds = np.array([_LOG_SLOPE_BOUND, 0 if method is Method.TEMPERATURE else _INTERCEPT_BOUND])

    def compute_loss(parameters: FloatArray) -> float:
        outputs = np.exp(parameters[0]) * logits + parameters[1]
        losses = np.log1p(np.exp(-np.abs(outputs))) + np.maximum(outputs, 0) - targets * outputs
        return float(losses.sum() + prior_precision @ parameters**2 / 2)

    parameters = np.zeros(2)  # the log slope and the intercept
    loss = compute_loss(parameters)
    damping = 1.0
    for _ in range(_MAX_ITERATIONS):
        jacobian = np.array([np.exp(parameters[0]) * logits, np.full(len(logits), bounds[1] > 0)])
        probabilities = sigmoid(jacobian[0] + parameters[1])
        gradient = jacobian @ (probabilities - targets) + prior_precision * parameters
        information = (jacobian * probabilities * (1 - probabilities)) @ jacobian.T + np.diag(prior_precision + damping)
        step = np.clip(np.linalg.solve(information, gradient), -_MAX_STEP, _MAX_STEP)
        candidate = np.clip(parameters - step, -bounds, bounds)
        if np.abs(candidate - parameters).max() < _TOLERANCE:
            break
        if (candidate_loss := compute_loss(candidate)) < loss:
            parameters, loss = candidate, candidate_loss
            damping = max(damping / 3, _MIN_DAMPING)
        else:
            damping *= 10
    return Calibrator(float(np.exp(parameters[0])), float(parameters[1]))


def _fit_netcal_calibrator(data: LabelledScores, method: Method) -> Calibrator:
    """Fit with netcal and store the curve as knots, so that inference needs neither torch nor a pickle."""
    try:
        from netcal.binning import IsotonicRegression
        from netcal.scaling import BetaCalibration
    except ModuleNotFoundError:
        raise InputError(
            f'The {method} method needs the netcal extra. In the sitekit directory, run: pip install ".[netcal]"'
        ) from None
    logits = logit(data.scores)
    is_beta = method is Method.BETA
    estimator = BetaCalibration() if is_beta else IsotonicRegression()
    grid = logit(1) * np.linspace(-1, 1, 1001) if is_beta else np.unique(logits)
    epsilon = _BETA_EPSILON if is_beta else _ISOTONIC_EPSILON
    estimator.fit(sigmoid(logits), data.labels.astype(int))
    curve = np.maximum.accumulate(np.clip(np.ravel(estimator.transform(sigmoid(grid))), epsilon, 1 - epsilon))
    is_knot = (np.diff(curve, prepend=-1) > 0) | (np.diff(curve, append=2) > 0)
    return Calibrator(knots=tuple(zip(grid[is_knot].tolist(), curve[is_knot].tolist(), strict=True)))
