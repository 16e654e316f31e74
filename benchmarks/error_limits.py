"""How often the true error rate exceeds its limit, with thresholds from the product's own cross-fitted training."""

import argparse
from itertools import product

import numpy as np
import pandas as pd

from benchmarks.cohorts import create_synthetic_cohort, create_table_cohort
from benchmarks.federation import calibrate_out_of_fold, create_trainers
from sitekit.models.fitting import ModelFitter
from sitekit.targets import MRSA_TARGET
from sitekit.training.state import train_in_process
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores

_SMALLER_CLASS_SIZES = (100, 250, 600)
_PREVALENCES = (0.5, 0.2)
_SIGNAL_STRENGTHS = (0.45, 0.9)
_FEATURE_COUNT = 60
_INFORMATIVE_COUNT = 10
_TEST_ROW_COUNT = 40_000
_PROFILE_POOL_SIZE = 12_000
_PROFILE_DRAW_SIZE = 600


def draw_cohort(row_count, prevalence, strength, rng):
    """Draw a table with two lineages of each class. Half of its columns are present-or-absent peaks."""
    labels = np.arange(row_count) < prevalence * row_count
    features = rng.standard_normal((row_count, _FEATURE_COUNT))
    is_second_lineage = rng.random(row_count) < 0.3
    features[:, :_INFORMATIVE_COUNT] += strength * (labels & ~is_second_lineage)[:, None]
    features[:, _INFORMATIVE_COUNT : 2 * _INFORMATIVE_COUNT] += (
        strength * np.where(labels, 1, -1)[:, None] * is_second_lineage[:, None]
    )
    features[:, ::2] = features[:, ::2] > 0.5
    order = rng.permutation(row_count)
    return create_table_cohort(features[order], labels[order])


def measure_draw(smaller_class_size, prevalence, strength, seed, *, is_federated):
    """Train and calibrate on one draw, and return its true error rates from a large independent test set."""
    rng = np.random.default_rng([seed, smaller_class_size, int(100 * prevalence), int(100 * strength)])
    cohorts = [
        draw_cohort(round(smaller_class_size / prevalence), prevalence, strength, rng) for _ in range(1 + is_federated)
    ]
    return measure_errors(cohorts, draw_cohort(_TEST_ROW_COUNT, 0.5, strength, rng), seed)


def measure_profile_draws(draw_count):
    """Return the same for simulated spectra. Each draw and its test set are disjoint parts of one large pool."""
    pool = create_synthetic_cohort(0, _PROFILE_POOL_SIZE, 0)
    rows = []
    for seed in range(draw_count):
        order = np.random.default_rng(seed).permutation(len(pool))
        rows.append(measure_errors([pool[order[:_PROFILE_DRAW_SIZE]]], pool[order[_PROFILE_DRAW_SIZE:]], seed))
    return pd.DataFrame(rows)


def measure_errors(cohorts, test, seed):
    """Train on `cohorts`, alone if there is only one, and return the first site's rates on `test`."""
    is_federated = len(cohorts) > 1
    trainers = create_trainers(cohorts, seed)
    fitter = ModelFitter(trainers[0], MRSA_TARGET, "")
    model = (
        fitter.fit_adapted_model(train_in_process(trainers, trainers[0].settings), "", allows_fallback=True)
        if is_federated
        else fitter.fit_local_model()
    )
    model = calibrate_out_of_fold(model, trainers[0])
    scores = model.compute_scores(test.features)
    metrics = compute_metrics(
        LabelledScores(test.labels, scores), model.calibration.decide_classes(scores), with_intervals=False
    )
    return {name: getattr(metrics, name) for name in ("auroc", "coverage", "very_major_error", "major_error")}


def main():
    """Print the share of draws that exceed each limit. Every other draw is federated with a second site."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=20, help="for each of the 12 settings")
    parser.add_argument("--profile-draws", type=int, default=40)
    options = parser.parse_args()
    grid = product(_SMALLER_CLASS_SIZES, _PREVALENCES, _SIGNAL_STRENGTHS, range(options.draws))
    tables = pd.DataFrame(
        measure_draw(size, prevalence, strength, seed, is_federated=seed % 2)
        for size, prevalence, strength, seed in grid
    )
    for name, table in (("tables", tables), ("profiles", measure_profile_draws(options.profile_draws))):
        exceeded_counts = (
            table[["very_major_error", "major_error"]] > [Policy.very_major_limit, Policy.major_limit]
        ).sum()
        print(f"{len(table)} draws of {name}\n{table.agg(['min', 'mean', 'max']).round(3)}")
        print(f"Over the limit: {exceeded_counts.to_dict()}", flush=True)


if __name__ == "__main__":
    main()
