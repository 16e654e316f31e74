"""Coverage and AUROC on real MRSA peak tables from two hospitals, beside the last release on the same splits."""

import argparse
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from benchmarks.cohorts import load_chang_gung
from benchmarks.federation import create_trainers, train_federation
from benchmarks.last_release import score_with_release
from benchmarks.paper_method import fit_lightgbm
from sitekit.ingestion.partitioning import choose_fold
from sitekit.storage.samples import TEST_FOLD
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores

# The labels at sites A and B, and the number of splits. Coverage varies most between splits when labels are few.
_SCENARIOS = {"all": ((None, None), 12), "few": ((600, 260), 48), "small-b": ((None, 300), 12)}


def split_site(cohort, label_count, rng):
    """Return a site's training rows, its test rows, and every row that it has a label for.

    The test part is chosen as `import` does. A site with `label_count` labels is tested on the unused rows instead.
    """
    shuffled = cohort[rng.permutation(len(cohort))]
    is_labelled = np.arange(len(cohort)) < (label_count or len(cohort))
    labelled = shuffled[is_labelled]
    fold_counts = defaultdict(Counter)
    is_test = np.zeros(len(labelled), bool)
    for row, label in enumerate(labelled.labels):
        fold = choose_fold(fold_counts[label])
        fold_counts[label][fold] += 1
        is_test[row] = fold == TEST_FOLD
    training = labelled[~is_test]
    return (training, shuffled[~is_labelled], labelled) if label_count else (training, labelled[is_test], training)


def compute_max_coverage(labels, scores):
    """Return the coverage of the best thresholds with both errors within their limits on these very rows."""
    lower = np.sort(scores[labels])[int(Policy.very_major_limit * labels.sum())]
    upper = np.sort(scores[~labels])[::-1][int(Policy.major_limit * (~labels).sum())]
    return np.mean((scores < lower) | (scores > upper))


def measure_model(labels, scores, decisions=None):
    """Return the figures of one model on one test set."""
    metrics = compute_metrics(LabelledScores(labels, scores), decisions, with_intervals=False)
    figures = {name: getattr(metrics, name) for name in ("auroc", "coverage", "very_major_error", "major_error")}
    return figures | {
        "share_of_max": None if decisions is None else metrics.coverage / compute_max_coverage(labels, scores)
    }


def measure_scenario(label_counts, split_count):
    """Return a row of figures for each split, site and model."""
    cohorts = [load_chang_gung(name) for name in "ab"]
    splits = [
        [
            split_site(cohort, count, np.random.default_rng([500, seed]))
            for cohort, count in zip(cohorts, label_counts, strict=True)
        ]
        for seed in range(split_count)
    ]
    released = score_with_release(
        [[(training, test) for training, test, _ in sites] for sites in splits], has_calibration_part=True
    )
    rows = []
    for seed, sites in enumerate(splits):
        adapted_models, local_models = train_federation(create_trainers([training for training, _, _ in sites], seed))
        score_pooled = fit_lightgbm([labelled for _, _, labelled in sites], seed)
        for index, (_, test, _) in enumerate(sites):
            outputs = {
                "last release": released[seed][index],
                "paper's LightGBM, pooled": (score_pooled(test.features),),
            }
            for name, model in (
                ("sitekit", adapted_models[index]),
                ("sitekit, alone", local_models[index]),
                ("the other site's model", local_models[1 - index]),
            ):
                classified = model.classify_cohort(test)
                outputs[name] = (classified.scores, classified.decisions)
            rows += [
                {"split": seed, "site": "AB"[index], "model": name, **measure_model(test.labels, *output)}
                for name, output in outputs.items()
            ]
    return pd.DataFrame(rows)


def main():
    """Print the means of each scenario, and the ratio of coverage to the last release's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", choices=_SCENARIOS)
    for title in parser.parse_args().scenarios or _SCENARIOS:
        table = measure_scenario(*_SCENARIOS[title])
        coverage = table.groupby("model")["coverage"].mean()
        aurocs = table.pivot_table("auroc", ["site", "split"], "model")
        gains = (aurocs["sitekit"] - aurocs["paper's LightGBM, pooled"]).groupby("site").agg(["mean", "sem"])
        print(f"\n{title}\n{table.drop(columns='split').groupby(['site', 'model']).mean().round(3).to_string()}")
        print(f"Coverage is {coverage['sitekit'] / coverage['last release']:.2f} times the last release's.")
        print(f"AUROC minus the paper's pooled LightGBM:\n{gains.round(3)}", flush=True)


if __name__ == "__main__":
    main()
