"""AUROC on real profile spectra from two hospitals: repeated cross-validation by isolate, scored on single spectra.

Choices of method were made on a fixed 65% of each hospital's isolates, with other folds. The column "unused" has
only the isolates that played no part in any choice.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.cohorts import MADRID_SITES, load_madrid
from benchmarks.federation import create_trainers, train_federation
from benchmarks.last_release import score_with_release
from benchmarks.paper_method import fit_lightgbm
from sitekit.analysis.repeats import compute_resampled_difference
from sitekit.cohort import Cohort
from sitekit.reports.formatting import format_difference
from sitekit.training.input_transform import InputTransform

_DEVELOPMENT_SHARE = 0.65
_DEVELOPMENT_SEED = 123


def list_splits(cohorts, repeat_count):
    """Return, for each repeat and fold, each site's training and test isolates."""
    splits = []
    for repeat in range(repeat_count):
        folds = [
            StratifiedKFold(5, shuffle=True, random_state=repeat).split(cohort.labels, cohort.labels)
            for cohort in cohorts
        ]
        splits += zip(*folds, strict=True)
    return splits


def keep_one_spectrum(cohort, rng):
    """Return `cohort` with one random spectrum of each isolate."""
    return Cohort.from_single_spectra(
        cohort.space, cohort.isolates, cohort.features[cohort.first_rows + rng.integers(cohort.replicate_counts)]
    )


def fit_logistic_regression(cohorts):
    """Fit on the pooled isolates' transformed mean spectra, and return the scoring function."""
    transform = InputTransform(is_profile=True)
    inputs = np.concatenate([transform(cohort.mean_spectra) for cohort in cohorts])
    classifier = LogisticRegression(max_iter=2000).fit(inputs, np.concatenate([cohort.labels for cohort in cohorts]))
    return lambda features: classifier.predict_proba(transform(features))[:, 1]


def fit_scorers(training_cohorts, seed):
    """Return each model's scoring function for each site."""
    adapted_models, local_models = train_federation(create_trainers(training_cohorts, seed))
    single_cohorts = [keep_one_spectrum(cohort, np.random.default_rng(seed)) for cohort in training_cohorts]
    models = {"sitekit": adapted_models, "sitekit, alone": local_models, "the other site's model": local_models[::-1]}
    models["sitekit, one spectrum an isolate"] = train_federation(create_trainers(single_cohorts, seed))[0]
    scorers = {name: [model.compute_scores for model in site_models] for name, site_models in models.items()}
    return scorers | {
        "paper's LightGBM, pooled": [fit_lightgbm(training_cohorts, seed)] * 2,
        "logistic regression, pooled": [fit_logistic_regression(training_cohorts)] * 2,
    }


def score_spectra(cohorts, repeat_count):
    """Return a row for each model's score of each held-out spectrum."""
    splits = list_splits(cohorts, repeat_count)
    jobs = [
        [(cohort[training], cohort[test]) for cohort, (training, test) in zip(cohorts, sites, strict=True)]
        for sites in splits
    ]
    released = score_with_release(jobs, has_calibration_part=False)
    tables = []
    for seed, sites in enumerate(jobs):
        scorers = fit_scorers([training for training, _ in sites], seed)
        for index, (_, test) in enumerate(sites):
            isolate_count = len(cohorts[index])
            development_rows = np.random.default_rng(_DEVELOPMENT_SEED).permutation(isolate_count)[
                : int(_DEVELOPMENT_SHARE * isolate_count)
            ]
            is_unused = test.expand_to_spectra(~np.isin(splits[seed][index][1], development_rows))
            scores = {name: site_scorers[index](test.features) for name, site_scorers in scorers.items()} | {
                "last release": released[seed][index][0]
            }
            columns = {
                "fold": seed,
                "repeat": seed // 5,
                "site": MADRID_SITES[index],
                "label": test.expand_to_spectra(test.labels),
                "is_unused": is_unused,
            }
            tables += [pd.DataFrame(columns | {"model": name, "score": values}) for name, values in scores.items()]
    return pd.concat(tables)


def compute_aurocs(table, unit):
    """Return the AUROC of each site and `unit`, with a column for each model."""
    aurocs = table.groupby(["site", unit, "model"]).apply(lambda rows: roc_auc_score(rows["label"], rows["score"]))
    return aurocs.unstack()


def main():
    """Print each model's AUROC, and sitekit's paired lead over it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    table = score_spectra([load_madrid(name) for name in MADRID_SITES], parser.parse_args().repeats)
    aurocs = compute_aurocs(table, "fold")
    summary = (
        aurocs.groupby("site")
        .mean()
        .T.assign(mean=aurocs.mean(), unused=compute_aurocs(table[table["is_unused"]], "repeat").mean())
    )
    fold_means = aurocs.groupby("fold").mean()
    summary["sitekit's lead"] = [
        format_difference(compute_resampled_difference(list(fold_means["sitekit"] - fold_means[name])))
        for name in summary.index
    ]
    print(summary.round(3).sort_values("mean").to_string())


if __name__ == "__main__":
    main()
