"""What an observer can learn about single isolates, and what differential privacy costs in AUROC.

The membership attacker holds the candidates' features and labels, and scores each by the network's margin on its
true class. Its AUROC is 0.5 at chance. The differencing attacker compares two outputs that differ by one isolate.
"""

from itertools import product

import numpy as np
import pandas as pd
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from sklearn.metrics import roc_auc_score

from benchmarks.cohorts import load_chang_gung, reassign_folds
from benchmarks.federation import create_trainers, train_federation
from sitekit.federation.secure_aggregation import mask_update, quantize_update
from sitekit.models.fitting import ModelFitter
from sitekit.models.sharing import prepare_shared_model
from sitekit.targets import MRSA_TARGET
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.privacy_accounting import plan_private_run
from sitekit.training.private_trainer import PrivateTrainer
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import train_in_process

_SEED_COUNT = 5
_DELTA = 1e-5


def create_round_trainers(trainers, epsilon):
    """Return the trainers of the rounds, which are private if `epsilon` is set."""
    if epsilon is None:
        return trainers
    return [
        PrivateTrainer(trainer, plan_private_run(trainer.training_count, epsilon, _DELTA, trainer.settings.rounds))
        for trainer in trainers
    ]


class RecordingTrainer:
    """Passes on the updates of `trainer`, and keeps the weights before and after each."""

    def __init__(self, trainer):
        self.architecture = trainer.architecture
        self.training_count = trainer.training_count
        self.rounds = []
        self._trainer = trainer

    def compute_update(self, weights, round_number, step_count):
        """Return and record the update."""
        update = self._trainer.compute_update(weights, round_number, step_count)
        self.rounds.append((weights, update[:-1]))
        return update


def mask_weights(weights):
    """Return what the coordinator sees of `weights`, rescaled to their size."""
    keys = {name: X25519PrivateKey.generate() for name in "ab"}
    public_keys = {name: key.public_key().public_bytes_raw() for name, key in keys.items()}
    words = (
        mask_update(quantize_update(weights, 0.5), "a", keys["a"], public_keys, b"")[:-1]
        .view(np.int32)
        .astype(np.float32)
    )
    return words * weights.std() / words.std()


def measure_run(other_cohort, pool, member_count, epsilon, seed):
    """Federate a site of `member_count` rows of `pool`, and return the attacks' and the models' AUROC."""
    rng = np.random.default_rng([700, seed])
    pool, other_cohort = (cohort[rng.permutation(len(cohort))] for cohort in (pool, other_cohort))
    is_member = np.arange(len(pool)) < member_count
    is_other_test = np.arange(len(other_cohort)) % 5 == 0
    trainers = create_trainers([pool[is_member], other_cohort[~is_other_test]], seed)
    round_trainers = list(create_round_trainers(trainers, epsilon))
    recorder = round_trainers[0] = RecordingTrainer(round_trainers[0])
    adapted_models, local_models = train_federation(trainers, round_trainers, is_noised=epsilon is not None)
    inputs = trainers[0].transform(pool.features)

    def compute_margins(weights):
        logits = trainers[0].create_network(weights).compute_member_logits(inputs).mean(axis=1)
        margins = np.where(pool.labels, logits, -logits)
        return margins - np.where(pool.labels, margins[pool.labels].mean(), margins[~pool.labels].mean())

    evidence = {
        "attack: plain updates": sum(
            compute_margins(after) - compute_margins(before) for before, after in recorder.rounds
        ),
        "attack: masked updates": sum(compute_margins(mask_weights(after)) for _, after in recorder.rounds),
        "attack: shared network": compute_margins(recorder.rounds[-1][0]),
    }
    figures = {name: roc_auc_score(is_member, values) for name, values in evidence.items()}
    for name, index, test in (("B", 0, pool[~is_member]), ("A", 1, other_cohort[is_other_test])):
        figures[f"{name} federated"] = roc_auc_score(test.labels, adapted_models[index].compute_scores(test.features))
        figures[f"{name} alone"] = roc_auc_score(test.labels, local_models[index].compute_scores(test.features))
    return figures


def measure_differencing(other_cohort, cohort, seed):
    """Return how well each estimate of a removed isolate's deviation from the mean correlates with the true one."""
    cohort = cohort[np.random.default_rng([800, seed]).permutation(len(cohort))[:240]]
    cohort = reassign_folds(cohort)
    runs = []
    for own_cohort in (cohort, cohort[np.arange(len(cohort) - 1)]):
        trainers = [
            LocalTrainer.from_cohort(own_cohort, TrainingSettings(seed=seed), "0"),
            *create_trainers([other_cohort], seed),
        ]
        model = ModelFitter(trainers[0], MRSA_TARGET, "").wrap_global_model(
            train_in_process(trainers, trainers[0].settings)
        )
        runs.append((model, prepare_shared_model(model)))
    (first, first_export), (second, second_export) = runs
    deviation = first.transform(cohort.features[-1:])[0] - first.network.input_mean
    kernel_change = first.network.architecture.split_weights(first.network.weights - second.network.weights)[0].kernel
    estimates = {
        "two exact means (never sent)": first.network.input_mean - second.network.input_mean,
        "two exports' means": first_export.network.input_mean - second_export.network.input_mean,
        "two runs' networks": np.linalg.svd(kernel_change.reshape(len(deviation), -1), full_matrices=False)[0][:, 0],
    }
    return {name: abs(np.corrcoef(deviation, estimate)[0, 1]) for name, estimate in estimates.items()}


def summarize_runs(runs):
    """Format the mean and standard error of each column."""
    table = pd.DataFrame(runs)
    return table.mean().map("{:.3f}".format) + table.sem().map(" ± {:.3f}".format)


def main():
    """Print the attacks on Chang Gung's site B, in a federation with site A."""
    site_a, site_b = load_chang_gung("a"), load_chang_gung("b")
    results = {
        (member_count, epsilon or "none"): summarize_runs(
            measure_run(site_a, site_b, member_count, epsilon, seed) for seed in range(_SEED_COUNT)
        )
        for member_count, epsilon in product((240, 640), (None, 8, 2))
    }
    print(pd.DataFrame(results).T.rename_axis(["rows at B", "epsilon"]).to_string(), flush=True)
    print(summarize_runs(measure_differencing(site_a, site_b, seed) for seed in range(_SEED_COUNT)).to_string())


if __name__ == "__main__":
    main()
