import numpy as np
import pandas as pd
import pytest

from sitekit_calibration.calibration import fit_calibration
from sitekit_calibration.decisions import find_errors
from sitekit_calibration.error_monitor import check_error_limit
from sitekit_calibration.evaluation import ClassifiedRows
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.scores import LabelledScores


def read_published_scores(data_directory, name):
    table = pd.read_csv(data_directory / "published-scores" / f"{name}.csv")
    return LabelledScores(table["label"], table["score"])


@pytest.mark.parametrize(
    ("name", "label_count", "metric_name", "low", "high"),
    [
        ("taiwan-external", 100, "accuracy", 0.79, 1),
        ("hong-kong-prospective", 50, "log_loss", 0, 0.2),
        ("hong-kong-prospective", 1000, "coverage", 0.75, 1),
    ],
)
def test_calibration_on_few_labels_generalizes(data_directory, name, label_count, metric_name, low, high):
    data = read_published_scores(data_directory, name)
    rng = np.random.default_rng(0)
    values = []
    for _ in range(100):
        is_labelled = rng.permutation(len(data)) < label_count
        rows = ClassifiedRows.from_scores(data[~is_labelled], fit_calibration(data[is_labelled]))
        values.append(
            getattr(compute_metrics(rows.probability_data, rows.decisions, with_intervals=False), metric_name)
        )
    assert low <= np.mean(values) <= high


def test_hong_kong_thresholds_raise_the_alarm_in_taiwan_only(data_directory):
    home, away = (read_published_scores(data_directory, name) for name in ("hong-kong-prospective", "taiwan-external"))
    rng = np.random.default_rng(0)
    is_labelled = rng.permutation(len(home)) < 1000
    calibration = fit_calibration(home[is_labelled])
    errors = [
        rng.permutation(find_errors(data.labels, calibration.decide_classes(data.scores))[data.labels])
        for data in (home[~is_labelled], away)
    ]
    assert [check_error_limit(sequence, 0.03).broken for sequence in errors] == [False, True]
