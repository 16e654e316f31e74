import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sitekit_calibration.error_budget import (
    RECENT_SCORE_COUNT,
    ClassBudget,
    compute_error_level,
    compute_excess,
    tighten_thresholds,
)
from sitekit_calibration.policy import Policy
from sitekit_calibration.thresholds import Thresholds

SIGNED = Thresholds(negative_below=0.4, positive_above=0.6)
NO_NEGATIVES = ClassBudget(0, np.empty(0))
# Each segment is a length, a score, its change for each row, the delay of its labels, and whether they start wrong.
SEGMENTS = st.lists(
    st.tuples(st.integers(1, 80), st.floats(0, 1), st.floats(-0.004, 0.004), st.integers(0, 20), st.booleans()),
    min_size=1,
    max_size=8,
)


@given(errors=st.lists(st.booleans(), max_size=200), limit=st.floats(0.001, 0.5))
def test_excess_follows_its_recursion(errors, limit):
    expected = 0
    for is_error in errors:
        expected = max(0, expected + is_error - limit)
    assert compute_excess(np.array(errors, bool), limit) == pytest.approx(expected)


@given(segments=SEGMENTS, limit=st.sampled_from([0.01, 0.03, 0.1]))
def test_errors_in_any_window_are_bounded_on_any_stream(segments, limit):
    """Every row is truly positive. One that is first labelled negative joins the class when it is corrected."""
    rows = [
        (np.clip(score + slope * offset, 0, 1), delay + 30 * (is_corrected and offset % 5 == 0))
        for length, score, slope, delay, is_corrected in segments
        for offset in range(length)
    ]
    scores, delays = np.array(rows).T
    known_at = np.arange(len(rows)) + 1 + delays
    errors = np.zeros(len(rows), bool)
    pending_counts = np.zeros(len(rows))
    for index, score in enumerate(scores):
        known = np.flatnonzero(known_at <= index)
        known = known[np.argsort(known_at[known], kind="stable")]
        budget = ClassBudget(compute_excess(errors[known], limit), scores[known][-RECENT_SCORE_COUNT:])
        threshold = tighten_thresholds(SIGNED, Policy(very_major_limit=limit), budget, NO_NEGATIVES).negative_below
        assert threshold is None or threshold <= SIGNED.negative_below
        errors[index] = threshold is not None and score < threshold
        pending_counts[index] = index - len(known)
    totals = np.r_[0, np.cumsum(errors - limit)]
    assert (totals - np.minimum.accumulate(totals)).max() <= 11 + pending_counts.max()


def test_level_falls_from_an_excess_of_3_to_zero_at_10():
    assert [compute_error_level(excess, 0.07) for excess in (0, 3, 6.5, 10, 12)] == pytest.approx(
        [0.07, 0.07, 0.035, 0, 0]
    )


@pytest.mark.parametrize(("error_count", "expected_threshold"), [(3, SIGNED.negative_below), (4, 0.04)])
def test_threshold_tightens_only_when_recent_errors_exceed_the_level(error_count, expected_threshold):
    scores = np.r_[np.arange(1, error_count + 1) / 100, np.full(100 - error_count, 0.9)]
    tightened = tighten_thresholds(SIGNED, Policy(), ClassBudget(0, scores), NO_NEGATIVES)
    assert tightened.negative_below == expected_threshold


def test_fixed_share_rule_is_never_tightened():
    assert tighten_thresholds(SIGNED, Policy(reject=0.2), ClassBudget(20, np.zeros(300)), NO_NEGATIVES) == SIGNED
