"""The product's training on cohorts, without a store or masks. Masks change the mean by under 1e-7."""

from benchmarks.cohorts import reassign_folds
from sitekit.models.calibrating import calibrate_or_abstain, score_calibration_isolates
from sitekit.models.fitting import ModelFitter
from sitekit.targets import MRSA_TARGET
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import train_in_process
from sitekit_calibration.policy import Policy


def create_trainers(cohorts, seed, *, has_holdout=False):
    """Return a trainer for each of `cohorts`."""
    return [
        LocalTrainer.from_cohort(
            reassign_folds(cohort), TrainingSettings(seed=seed), str(index), has_holdout=has_holdout
        )
        for index, cohort in enumerate(cohorts)
    ]


def calibrate_out_of_fold(model, trainer):
    """Calibrate `model` as `train` does, under the default limits."""
    return calibrate_or_abstain(model, score_calibration_isolates(model, trainer.cohort, trainer.plan, {}), Policy())


def train_federation(trainers, round_trainers=None, *, is_noised=False):
    """Return each site's adapted and local model. The rounds use `round_trainers`, by default `trainers`."""
    weights = train_in_process(round_trainers or trainers, trainers[0].settings)
    adapted_models = []
    local_models = []
    for trainer in trainers:
        fitter = ModelFitter(trainer, MRSA_TARGET, "")
        adapted_models.append(
            calibrate_out_of_fold(
                fitter.fit_adapted_model(weights, "", allows_fallback=True, is_noised=is_noised), trainer
            )
        )
        local_models.append(calibrate_out_of_fold(fitter.fit_local_model(), trainer))
    return adapted_models, local_models
