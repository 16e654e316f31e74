"""Calibration, the error budget and the alarm, on the published scores of Lin et al. and of Weis et al."""

import numpy as np
import pandas as pd

from benchmarks.cohorts import DATA_DIRECTORY, load_published_scores
from sitekit.monitoring.safety_state import SafetyState
from sitekit_calibration.arrays import divide_or_none
from sitekit_calibration.calibration import fit_calibration
from sitekit_calibration.decisions import find_errors
from sitekit_calibration.error_budget import RECENT_SCORE_COUNT, ClassBudget, compute_excess
from sitekit_calibration.error_monitor import check_budgeted_errors
from sitekit_calibration.evaluation import ClassifiedRows
from sitekit_calibration.metrics import DecisionCounts, compute_metrics
from sitekit_calibration.scores import LabelledScores

_DRAW_COUNT = 100
_SHUFFLE_COUNT = 20
_LABEL_BATCH_SIZE = 50
_RATE_NAMES = ("coverage", "very_major_error", "major_error")


def measure_calibration(data, label_count):
    """Return the mean metrics of calibrations on `label_count` random rows, on the other rows."""
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(_DRAW_COUNT):
        is_labelled = rng.permutation(len(data)) < label_count
        classified = ClassifiedRows.from_scores(data[~is_labelled], fit_calibration(data[is_labelled]))
        rows.append(vars(compute_metrics(classified.probability_data, classified.decisions, with_intervals=False)))
    return pd.DataFrame(rows)[["accuracy", "log_loss", *_RATE_NAMES]].mean()


def run_stream(calibration, labels, scores):
    """Decide `scores` in order under the error budget. Return the decisions, and the row at which an alarm fires."""
    decisions = np.empty(len(scores), np.int8)
    signed_errors = find_errors(labels, calibration.decide_classes(scores))
    alarm_row = None
    for start in range(0, len(scores), _LABEL_BATCH_SIZE):
        errors = find_errors(labels[:start], decisions[:start])
        budgets = []
        for label in (True, False):
            mask = labels[:start] == label
            limit = calibration.policy.get_limit(label)
            budgets.append(ClassBudget(compute_excess(errors[mask], limit), scores[:start][mask][-RECENT_SCORE_COUNT:]))
            if alarm_row is None and check_budgeted_errors(errors[mask], signed_errors[:start][mask], limit).broken:
                alarm_row = start
        batch = slice(start, start + _LABEL_BATCH_SIZE)
        decisions[batch] = SafetyState([], *budgets).tighten_calibration(calibration).decide_classes(scores[batch])
    return decisions, alarm_row


def measure_stream(calibration, parts):
    """Return the mean rates on the last of `parts`, each of which is a data set and how many of its rows are used."""
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(_SHUFFLE_COUNT):
        orders = [(data, rng.permutation(len(data))[:row_count]) for data, row_count in parts]
        labels, scores = (
            np.concatenate([getattr(data, name)[order] for data, order in orders]) for name in ("labels", "scores")
        )
        last = slice(len(labels) - len(orders[-1][1]), None)
        decisions, alarm_row = run_stream(calibration, labels, scores)
        row = {"alarm": alarm_row is not None, "alarm_after": None if alarm_row is None else alarm_row - last.start}
        for prefix, values in (("", decisions), ("fixed_", calibration.decide_classes(scores))):
            proportions = DecisionCounts.from_decisions(labels[last], values[last]).get_proportions()
            row |= {prefix + name: divide_or_none(*proportions[name]) for name in _RATE_NAMES}
        rows.append(row)
    return pd.DataFrame(rows, dtype=float).mean()


def measure_low_prevalence(positive_count):
    """Return the mean rates at DRIAMS-A, after calibrating on a resample with `positive_count` MRSA."""
    table = pd.read_csv(DATA_DIRECTORY / "driams" / "scores.csv").query("test_site == 'DRIAMS-A'")
    data = LabelledScores(table["label"], table["score"])
    negative_count = round(positive_count * (~data.labels).sum() / data.labels.sum())
    rng = np.random.default_rng(0)
    rows = []
    for _ in range(_DRAW_COUNT):
        scores = np.r_[
            rng.choice(data.positive_scores, positive_count), rng.choice(data.negative_scores, negative_count)
        ]
        calibration = fit_calibration(LabelledScores(np.arange(len(scores)) < positive_count, scores))
        rows.append(vars(compute_metrics(data, calibration.decide_classes(data.scores), with_intervals=False)))
    return (
        pd.DataFrame(rows)[["auroc", *_RATE_NAMES, "wrong_mrsa_calls"]]
        .astype(float)
        .mean()
        .rename(f"{positive_count} MRSA, {negative_count} MSSA")
    )


def main():
    """Print the three tables."""
    validation, prospective, taiwan = map(
        load_published_scores, ("hong-kong-validation", "hong-kong-prospective", "taiwan-external")
    )
    cases = [
        ("Hong Kong", prospective, 50),
        ("Hong Kong", prospective, 1000),
        ("Taiwan", taiwan, 100),
        ("Taiwan", taiwan, 500),
    ]
    print(
        pd.DataFrame({(name, count): measure_calibration(data, count) for name, data, count in cases})
        .T.round(3)
        .to_string()
    )
    calibration = fit_calibration(validation)
    streams = {
        "Hong Kong, prospective": [(prospective, None)],
        "Taiwan": [(taiwan, None)],
        "Taiwan after 3,000 good isolates": [(validation, 3000), (taiwan, None)],
    }
    print(
        pd.DataFrame({name: measure_stream(calibration, parts) for name, parts in streams.items()})
        .T.round(4)
        .to_string()
    )
    print(pd.DataFrame([measure_low_prevalence(count) for count in (20, 100, 300)]).round(3).to_string())


if __name__ == "__main__":
    main()
