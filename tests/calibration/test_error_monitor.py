import numpy as np
import pytest

from sitekit_calibration.decisions import Decision
from sitekit_calibration.error_monitor import check_budgeted_errors, check_error_limit
from sitekit_calibration.limit_verdicts import Verdict, assess_limits
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores


def test_false_alarm_rate_is_under_5_percent_at_the_limit():
    rng = np.random.default_rng(0)
    alarms = [any(check_error_limit(rng.random(5000) < 0.03, 0.03).broken for _ in range(2)) for _ in range(600)]
    assert np.mean(alarms) <= 0.05


def test_long_error_free_prefix_does_not_mask_a_break():
    rng = np.random.default_rng(1)
    errors = np.r_[rng.random(5000) < 0.01, rng.random(250) < 0.15]
    check = check_error_limit(errors, 0.03)
    assert errors.mean() < 0.03
    assert check.broken
    assert 4900 < check.change_index < 5100


def test_later_correct_calls_do_not_end_an_alarm():
    assert check_error_limit(np.r_[np.ones(10, bool), np.zeros(5000, bool)], 0.03).broken


@pytest.mark.parametrize(("signed_rate", "expected"), [(0.05, False), (0.2, True)])
def test_signed_errors_raise_the_alarm_only_above_twice_the_limit(signed_rate, expected):
    draws = np.random.default_rng(2).random(2000)
    assert check_budgeted_errors(draws < 0.025, draws < signed_rate, 0.03).broken == expected


@pytest.mark.parametrize(
    ("error_count", "expected"),
    [(6, Verdict.MET), (7, Verdict.WITHIN_CHANCE), (11, Verdict.WITHIN_CHANCE), (12, Verdict.BROKEN)],
)
def test_verdict_on_200_isolates(error_count, expected):
    decisions = np.where(np.arange(200) < error_count, Decision.NEGATIVE, Decision.ABSTAIN)
    very_major, major = assess_limits(compute_metrics(LabelledScores(np.ones(200), np.zeros(200)), decisions), Policy())
    assert (very_major.verdict, major.verdict) == (expected, Verdict.NOT_ASSESSED)
