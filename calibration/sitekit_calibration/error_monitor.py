"""A sequential test that an error rate exceeds its limit."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sitekit_calibration.arrays import BoolArray, FloatArray

FALSE_ALARM_RATE = 0.05  # over a sequence of any length, shared by the two classes
_ALTERNATIVE_ODDS_RATIOS = np.array([1.5, 2, 3, 5, 10])
_MEDIAN_CHANGE_INDEX = 100  # of the prior on where the change starts
_MAX_LOG_EVIDENCE = 50
_SIGNED_LIMIT_FACTOR = 2
_MAX_SIGNED_LIMIT = 0.9


@dataclass(frozen=True)
class LimitCheck:
    """The result of the sequential test."""

    limit: float
    isolates: int
    errors: int
    broken: bool
    change_index: int  # the maximum-likelihood start of the change
    alarm_index: int | None = None  # at which the evidence first sufficed


def check_error_limit(errors: BoolArray, limit: float | FloatArray) -> LimitCheck:
    """Test `errors`, in the order in which they became known, against `limit`, which may vary by row.

    The evidence is a mixture of likelihood ratios over the size and the start of a change, so a long error-free
    prefix cannot mask a later change. Under the limit it is a supermartingale that starts at 1, so by Ville's
    inequality it reaches 1/α with probability at most α, however often it is evaluated.
    """
    last_limit = float(np.ravel(limit)[-1]) if np.size(limit) else math.nan
    if not errors.any():
        return LimitCheck(last_limit, len(errors), 0, broken=False, change_index=0)
    odds_ratios = _ALTERNATIVE_ODDS_RATIOS[:, None]
    log_ratios = errors * np.log(odds_ratios) - np.log1p((odds_ratios - 1) * limit)
    cumulative_ratios = np.cumsum(log_ratios, axis=1)
    preceding_ratios = cumulative_ratios - log_ratios
    remaining_prior_mass = _MEDIAN_CHANGE_INDEX / (_MEDIAN_CHANGE_INDEX + np.arange(len(errors) + 1))
    log_prior = np.log(-np.diff(remaining_prior_mass))
    log_evidence = cumulative_ratios + np.logaddexp.accumulate(log_prior - preceding_ratios, axis=1)
    evidence = np.exp(np.minimum(log_evidence, _MAX_LOG_EVIDENCE)).mean(axis=0) + remaining_prior_mass[1:]
    alarm_indexes = np.flatnonzero(evidence >= 2 / FALSE_ALARM_RATE)
    check = LimitCheck(last_limit, len(errors), int(errors.sum()), broken=False, change_index=0)
    if not alarm_indexes.size:
        return check
    alarm_index = int(alarm_indexes[0])
    change_index = int(preceding_ratios[len(odds_ratios) // 2, : alarm_index + 1].argmin())
    return replace(check, broken=True, change_index=change_index, alarm_index=alarm_index)


def check_budgeted_errors(errors: BoolArray, signed_errors: BoolArray, limit: float | FloatArray) -> LimitCheck:
    """Test the `errors` made under an error budget against `limit`, and `signed_errors` against twice that.

    The budget keeps `errors` near the limit whatever the drift. Those that the untightened thresholds would have made
    still show a severe break.
    """
    check = check_error_limit(errors, limit)
    if check.broken or np.array_equal(errors, signed_errors):
        return check
    signed_check = check_error_limit(
        signed_errors, np.minimum(_SIGNED_LIMIT_FACTOR * np.asarray(limit), _MAX_SIGNED_LIMIT)
    )
    return replace(signed_check, limit=check.limit) if signed_check.broken else check
