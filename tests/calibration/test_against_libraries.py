import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sklearn_metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sitekit_calibration.arrays import logit, sigmoid
from sitekit_calibration.calibrators import fit_calibrator
from sitekit_calibration.decisions import Decision
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.paired_comparison import compare_auroc
from sitekit_calibration.policy import Method
from sitekit_calibration.scores import LabelledScores


@pytest.fixture
def miscalibrated():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 1500)
    return LabelledScores(rng.random(1500) < sigmoid(0.7 * logits + 0.8), sigmoid(logits))


@pytest.mark.parametrize("digits", [1, 12])
def test_metrics_agree_with_scikit_learn(miscalibrated, digits):
    labels, scores = miscalibrated.labels, miscalibrated.scores.round(digits)
    precision, recall, _ = sklearn_metrics.precision_recall_curve(labels, scores)
    expected = {
        "accuracy": sklearn_metrics.accuracy_score(labels, scores >= 0.5),
        "precision": sklearn_metrics.precision_score(labels, scores >= 0.5),
        "recall": sklearn_metrics.recall_score(labels, scores >= 0.5),
        "f1": sklearn_metrics.f1_score(labels, scores >= 0.5),
        "log_loss": sklearn_metrics.log_loss(labels, scores),
        "auroc": sklearn_metrics.roc_auc_score(labels, scores),
        "auprc": sklearn_metrics.auc(recall, precision),
    }
    actual = compute_metrics(LabelledScores(labels, scores))
    assert {name: getattr(actual, name) for name in expected} == pytest.approx(expected)


def test_exact_interval_agrees_with_scipy(miscalibrated):
    correct_count = int(np.sum((miscalibrated.scores >= 0.5) == miscalibrated.labels))
    assert compute_metrics(miscalibrated).intervals["accuracy"] == pytest.approx(
        tuple(binomtest(correct_count, 1500).proportion_ci())
    )


@pytest.mark.parametrize("repeat_count", [1, 20])
def test_auroc_interval_agrees_with_delong(miscalibrated, repeat_count):
    rng = np.random.default_rng(1)
    data = LabelledScores(
        np.tile(miscalibrated.labels, repeat_count),
        sigmoid(logit(np.tile(miscalibrated.scores, repeat_count)) + rng.normal(0, 0.1, 1500 * repeat_count)),
    )
    expected = compare_auroc(data.labels, np.zeros(len(data)), data.scores)
    tolerance = 0.15 * (expected.high - expected.low)
    assert compute_metrics(data).intervals["auroc"] == pytest.approx(
        (0.5 + expected.low, 0.5 + expected.high), abs=tolerance
    )


def test_paired_auroc_interval_agrees_with_a_paired_bootstrap(miscalibrated):
    rng = np.random.default_rng(2)
    labels, first = miscalibrated.labels, miscalibrated.scores
    second = logit(first) + rng.normal(0, 1.5, len(first))
    differences = [
        roc_auc_score(labels[rows], second[rows]) - roc_auc_score(labels[rows], first[rows])
        for rows in rng.integers(1500, size=(400, 1500))
    ]
    actual = compare_auroc(labels, first, second)
    assert actual.estimate == pytest.approx(roc_auc_score(labels, second) - roc_auc_score(labels, first))
    assert (actual.low, actual.high) == pytest.approx(tuple(np.quantile(differences, [0.025, 0.975])), abs=0.003)


def test_undefined_metrics_are_none_and_no_calls_is_zero_coverage():
    metrics = compute_metrics(LabelledScores([0, 0], [0.1, 0.2]), np.array([Decision.ABSTAIN] * 2))
    assert (metrics.precision, metrics.recall, metrics.auroc, metrics.very_major_error, metrics.wrong_mssa_calls) == (
        None,
    ) * 5
    assert (metrics.coverage, metrics.major_error) == (0, 0)


@pytest.mark.parametrize("method", [Method.PLATT, Method.TEMPERATURE])
def test_scaling_agrees_with_scikit_learn(miscalibrated, method):
    logits = logit(miscalibrated.scores)[:, None]
    expected = LogisticRegression(alpha=0, fit_intercept=method is Method.PLATT, tol=1e-9).fit(
        logits, miscalibrated.labels
    )
    np.testing.assert_allclose(
        fit_calibrator(miscalibrated, method)(miscalibrated.scores), expected.predict_proba(logits)[:, 1], atol=1e-5
    )


@pytest.mark.extras
@pytest.mark.parametrize(
    ("method", "class_name"),
    [
        (Method.PLATT, "LogisticCalibration"),
        (Method.TEMPERATURE, "TemperatureScaling"),
        (Method.BETA, "BetaCalibration"),
    ],
)
def test_scaling_agrees_with_netcal(miscalibrated, method, class_name):
    import netcal.scaling

    expected = (
        getattr(netcal.scaling, class_name)()
        .fit(miscalibrated.scores, miscalibrated.labels.astype(int))
        .transform(miscalibrated.scores)
    )
    np.testing.assert_allclose(fit_calibrator(miscalibrated, method)(miscalibrated.scores), expected, atol=1e-3)


@pytest.mark.extras
def test_ece_agrees_with_netcal(miscalibrated):
    from netcal.metrics import ECE

    assert compute_metrics(miscalibrated).ece == pytest.approx(
        ECE(10).measure(miscalibrated.scores, miscalibrated.labels.astype(int))
    )


@pytest.mark.extras
def test_isotonic_agrees_with_scikit_learn(miscalibrated):
    expected = IsotonicRegression().fit_transform(miscalibrated.scores, miscalibrated.labels)
    np.testing.assert_allclose(
        fit_calibrator(miscalibrated, Method.ISOTONIC)(miscalibrated.scores), expected, atol=1.1e-3
    )
