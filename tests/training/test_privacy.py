from dataclasses import replace

import dp_accounting
import numpy as np
import pytest

from sitekit.cohort import Cohort, Isolates
from sitekit.models.fitting import ModelFitter
from sitekit.models.sharing import prepare_shared_model
from sitekit.spectra.feature_space import PROFILE_SPACE
from sitekit.spectra.preprocessing import preprocess_spectrum
from sitekit.targets import MRSA_TARGET
from sitekit.training import gradient_steps
from sitekit.training.batches import StepSettings
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.privacy_accounting import plan_private_run
from sitekit.training.private_trainer import PrivateTrainer
from sitekit.training.settings import TrainingSettings
from tests.support.spectra import create_spectrum
from tests.support.tables import create_cohort


@pytest.fixture
def trainer():
    rng = np.random.default_rng(0)
    cohort = create_cohort(rng.normal(size=(600, 20)), rng.random(600) < 0.5)
    patients = (np.arange(600) // 3).astype(str)
    return LocalTrainer.from_cohort(
        replace(cohort, isolates=replace(cohort.isolates, patients=patients)), TrainingSettings()
    )


@pytest.mark.parametrize("epsilon", [2, 8])
def test_plan_is_within_epsilon_by_a_second_accountant(epsilon):
    run = plan_private_run(1000, epsilon, 1e-5, 40)
    accountant = dp_accounting.pld.PLDAccountant(value_discretization_interval=1e-3)
    accountant.compose(dp_accounting.GaussianDpEvent(run.mean_noise))
    accountant.compose(dp_accounting.GaussianDpEvent(3 * run.mean_noise))
    accountant.compose(
        dp_accounting.PoissonSampledDpEvent(run.sampling_rate, dp_accounting.GaussianDpEvent(run.gradient_noise)),
        run.planned_steps,
    )
    assert 0.8 * epsilon < accountant.get_epsilon(1e-5) <= epsilon


def test_private_update_ignores_the_seed_and_reports_no_loss(trainer):
    private_trainer = PrivateTrainer(trainer, plan_private_run(200, 8, 1e-5, 40))
    first, second = (
        private_trainer.compute_update(trainer.architecture.create_initial_weights(0), 1, 1000) for _ in range(2)
    )
    assert np.mean(first != second) > 0.99
    assert first[-1] == 0


def test_step_samples_each_patient_at_most_once(trainer):
    rows = PrivateTrainer(trainer, plan_private_run(200, 8, 1e-5, 40))._draw_rows(1)
    assert sorted(rows // 3) == list(range(200))


def test_one_rows_gradient_is_clipped_over_all_members(trainer, monkeypatch):
    norms = []
    graph = gradient_steps._StepGraph(trainer.architecture, is_private=True, is_proximal=False)
    graph.spec = replace(graph.spec, table_penalty=0)
    monkeypatch.setattr(
        graph, "_apply_adam", lambda gradients, _: norms.append(float(gradient_steps.tf.linalg.global_norm(gradients)))
    )
    graph.reset_state(trainer.architecture.create_initial_weights(0), StepSettings(max_gradient_norm=0.01))
    arrays = (
        np.full((1, 20), 50),
        np.ones(1),
        np.ones((1, 5)),
        np.ones((1, 160)),
        np.zeros(trainer.architecture.parameter_count),
    )
    graph._run_step(*(gradient_steps.tf.constant(array, "float32") for array in arrays))
    assert norms == pytest.approx([0.01], rel=1e-4)


def test_differencing_two_exports_does_not_recover_an_isolate():
    features = np.array([preprocess_spectrum(create_spectrum(seed)) for seed in range(60)])
    models = []
    for count in (60, 59):
        trainer = LocalTrainer.from_cohort(
            Cohort.from_single_spectra(PROFILE_SPACE, Isolates.from_labels(np.arange(count) % 2), features[:count]),
            TrainingSettings(),
        )
        models.append(
            ModelFitter(trainer, MRSA_TARGET, "").wrap_global_model(trainer.architecture.create_initial_weights(0))
        )

    def compute_correlations(first, second):
        reference, mean = first.transform.aligner.reference, first.network.input_mean
        return [
            np.corrcoef(
                reference - second.transform.aligner.reference, features[-1] - models[0].transform.aligner.reference
            )[0, 1],
            np.corrcoef(
                mean - second.network.input_mean, models[0].transform(features[-1:])[0] - models[0].network.input_mean
            )[0, 1],
        ]

    assert min(compute_correlations(*models)) > 0.7
    assert max(np.abs(compute_correlations(*map(prepare_shared_model, models)))) < 0.15
