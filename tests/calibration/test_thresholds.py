import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binom, norm

from sitekit_calibration.arrays import logit, sigmoid
from sitekit_calibration.calibration import Calibration, fit_calibration
from sitekit_calibration.calibrators import Calibrator
from sitekit_calibration.coverage_projection import count_prevalence_abstentions, project_coverage
from sitekit_calibration.cross_validation import cross_validate_calibration
from sitekit_calibration.curves import Curves, compute_curves
from sitekit_calibration.decisions import Decision
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Method, Policy
from sitekit_calibration.scores import LabelledScores
from sitekit_calibration.thresholds import Thresholds, fit_error_limit_thresholds


def draw_scores(positive_count, negative_count, rng, separation=3.0):
    labels = np.r_[np.ones(positive_count), np.zeros(negative_count)]
    return LabelledScores(labels, sigmoid(rng.normal(separation * (labels - 0.5))))


@pytest.mark.parametrize("row_count", [99, 156, 157, 207, 208, 500, 1000])
def test_thresholds_are_the_exact_order_statistics(row_count):
    def compute_risk(rank):
        return sum(
            math.comb(row_count, count) * Fraction(3, 100) ** count * Fraction(97, 100) ** (row_count - count)
            for count in range(rank)
        )

    data = draw_scores(row_count, row_count, np.random.default_rng(row_count))
    thresholds = fit_error_limit_thresholds(data, Policy())
    for rank in (
        int(np.sum(data.positive_scores <= thresholds.negative_below)),
        int(np.sum(data.negative_scores >= thresholds.positive_above)),
    ):
        assert compute_risk(rank) <= Fraction(5, 100) < compute_risk(rank + 1)


@pytest.mark.parametrize(
    ("row_count", "prevalence", "tie_step"), [(400, 0.5, 0), (400, 0.5, 0.5), (2000, 0.1, 0), (2000, 0.1, 0.5)]
)
def test_each_limit_is_exceeded_in_at_most_5_percent_of_draws(row_count, prevalence, tie_step):
    rng = np.random.default_rng(4)
    draw_count = 2000
    exceeded_counts = np.zeros(2)
    for _ in range(draw_count):
        labels = rng.random(row_count) < prevalence
        logits = rng.normal(3 * (labels - 0.5))
        thresholds = fit_error_limit_thresholds(
            LabelledScores(labels, sigmoid(np.round(logits / tie_step) * tie_step if tie_step else logits)), Policy()
        )
        exceeded_counts += [
            norm.cdf(logit(thresholds.negative_below) - tie_step / 2, 1.5) > 0.03,
            norm.sf(logit(thresholds.positive_above) + tie_step / 2, -1.5) > 0.03,
        ]
    assert (exceeded_counts <= binom.ppf(0.99, draw_count, 0.05)).all()
    assert tie_step or (exceeded_counts > 0.01 * draw_count).all(), "the rule is needlessly conservative"


def test_class_with_98_isolates_blocks_only_the_other_call():
    data = draw_scores(98, 300, np.random.default_rng(0))
    calibration = fit_calibration(data)
    assert set(calibration.decide_classes(data.scores)) == {Decision.POSITIVE, Decision.ABSTAIN}
    assert (calibration.positives_needed, calibration.negatives_needed) == (1, 0)


def test_score_equal_to_a_threshold_gets_no_call():
    assert Calibration(thresholds=Thresholds(0.2, 0.8)).decide_classes(np.array([0.19, 0.2, 0.8, 0.81])).tolist() == [
        0,
        -1,
        -1,
        1,
    ]


def test_call_against_the_probability_is_withheld():
    assert (
        Calibration(calibrator=Calibrator(1, 3), thresholds=Thresholds(0.2, 0.8)).decide_classes(np.array([0.19]))[0]
        == Decision.ABSTAIN
    )


@pytest.mark.parametrize("method", [Method.SHRUNK_PLATT, Method.PLATT, Method.TEMPERATURE])
@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.4, 0.6), (0.5, 0.5)])
def test_separated_and_tied_scores_give_proper_probabilities(method, low, high):
    data = LabelledScores([0, 1] * 150, [low, high] * 150)
    calibration = fit_calibration(data, Policy(method))
    probabilities = calibration.compute_probabilities(data.scores)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert calibration.decide_classes(data.scores)[:2].tolist() == ([-1, -1] if low == high else [0, 1])


@pytest.mark.parametrize(("labels", "message"), [([1, 0], "backwards"), ([1, 1], "one class")])
def test_unusable_scores_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        fit_calibration(LabelledScores(labels, [0.1, 0.9]))


@pytest.mark.parametrize("prevalence", [0.02, 0.3, 0.95])
def test_prevalence_follows_bayes_and_only_removes_calls(prevalence):
    data = draw_scores(500, 500, np.random.default_rng(1), separation=5)
    plain, adjusted = (fit_calibration(data, Policy(prevalence=value)) for value in (None, prevalence))
    probabilities = plain.compute_probabilities(data.scores)
    expected = probabilities * prevalence / (probabilities * prevalence + (1 - probabilities) * (1 - prevalence))
    np.testing.assert_allclose(adjusted.compute_probabilities(data.scores), expected, atol=1e-9)
    is_changed = plain.decide_classes(data.scores) != adjusted.decide_classes(data.scores)
    assert set(adjusted.decide_classes(data.scores)[is_changed]) == {Decision.ABSTAIN}
    assert count_prevalence_abstentions(data, adjusted) == is_changed.sum()


def test_fixed_share_rule_withholds_the_least_confident_fifth():
    data = draw_scores(40, 60, np.random.default_rng(2))
    calibration = fit_calibration(data, Policy(reject=0.2))
    expected = np.argsort(np.abs(calibration.compute_probabilities(data.scores) - 0.5))[:20]
    assert set(np.flatnonzero(calibration.decide_classes(data.scores) == Decision.ABSTAIN)) == set(expected)


def test_cross_validated_coverage_is_unbiased_just_above_99_isolates():
    rng = np.random.default_rng(3)
    biases = []
    for _ in range(20):
        data = draw_scores(100, 100, rng)
        calibration = fit_calibration(data)
        true_coverage = np.mean(calibration.decide_classes(draw_scores(5000, 5000, rng).scores) != Decision.ABSTAIN)
        biases.append(np.mean(cross_validate_calibration(data, calibration)[1] != Decision.ABSTAIN) - true_coverage)
    assert abs(np.mean(biases)) < 0.03


def test_projected_coverage_grows_with_the_labels():
    data = draw_scores(100, 100, np.random.default_rng(3))
    first, *_, last = project_coverage(data, fit_calibration(data))
    assert last.coverage > first.coverage


def test_curves_are_coarse_and_withheld_below_20_isolates():
    data = draw_scores(250, 250, np.random.default_rng(0))
    for points in vars(compute_curves(data)).values():
        assert 0 < len(points) <= 21
        np.testing.assert_array_equal(points, np.round(points, 2))
    assert compute_curves(data[np.arange(500) % 27 == 0]) == Curves()
