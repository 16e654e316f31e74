from dataclasses import replace

import numpy as np
import pytest

from sitekit.training.batches import Batch, StepSettings
from sitekit.training.cross_fitting import FoldPlan
from sitekit.training.dense_network import Architecture, Network
from sitekit.training.gradient_steps import run_gradient_steps
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.network_spec import NETWORKS, NetworkSpec
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import TrainingState, run_rounds
from sitekit.training.tensorflow_backend import tf
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from tests.support.files import query_store
from tests.support.tables import create_cohort


def create_keras_model(architecture, weights, member):
    layers = [tf.keras.Input((architecture.input_count,))]
    for size in architecture.hidden_sizes:
        layers += [tf.keras.layers.Dense(size), tf.keras.layers.LeakyReLU(architecture.negative_slope)]
    model = tf.keras.Sequential([*layers, tf.keras.layers.Dense(1)])
    model.set_weights(
        [array for kernel, bias in architecture.split_weights(weights) for array in (kernel[:, member], bias[member])]
    )
    return model


@pytest.fixture
def small_architecture(monkeypatch):
    spec = NetworkSpec(name="small", hidden_sizes=(8, 4), table_penalty=0)
    monkeypatch.setitem(NETWORKS._extensions, spec.name, spec)
    return Architecture.from_name(spec.name, is_profile=False, feature_count=6)


def test_numpy_inference_matches_keras(small_architecture):
    rng = np.random.default_rng(0)
    weights, inputs = (
        rng.standard_normal(small_architecture.parameter_count, np.float32),
        rng.standard_normal((7, 6), np.float32),
    )
    expected = np.hstack([create_keras_model(small_architecture, weights, member)(inputs) for member in range(5)])
    np.testing.assert_allclose(
        Network(small_architecture, np.zeros(6, np.float32), weights).compute_member_logits(inputs), expected, atol=1e-4
    )


def test_stacked_steps_match_keras_training_one_member_on_its_own_rows(small_architecture):
    rng = np.random.default_rng(0)
    weights, inputs, labels = (
        small_architecture.create_initial_weights(1),
        rng.standard_normal((40, 6), np.float32),
        rng.random(40) < 0.5,
    )
    mask = FoldPlan.from_folds(np.arange(40) % 5, 5).training_mask
    actual = run_gradient_steps(
        small_architecture,
        weights,
        [Batch(inputs, labels, (mask / 32).astype(np.float32))] * 5,
        rng,
        StepSettings(has_dropout=False),
    )
    model = create_keras_model(small_architecture, weights, 2)
    model.compile(tf.keras.optimizers.Adam(0.01), tf.keras.losses.BinaryCrossentropy(from_logits=True))
    for _ in range(5):
        model.train_on_batch(inputs[mask[:, 2]], labels[mask[:, 2]].astype(np.float32))
    np.testing.assert_allclose(
        small_architecture.split_weights(actual)[0].kernel[:, 2], model.get_weights()[0], atol=1e-4
    )


def test_paper_network_has_the_papers_layers_and_one_held_out_member():
    architecture = Architecture.from_name("paper", is_profile=True, feature_count=6000)
    assert (architecture.input_count, architecture.parameter_count, architecture.member_count) == (6000, 120_022_001, 1)


def test_paper_network_trains_and_is_calibrated_on_unseen_patients(table_site, monkeypatch):
    monkeypatch.setitem(
        NETWORKS._extensions, "paper", replace(NETWORKS.get_extension("paper"), hidden_sizes=(60, 60, 60, 20))
    )
    model = train(table_site, TrainingSettings(network="paper", rounds=4))
    assert (model.provenance.cross_fitted, model.provenance.test.auroc > 0.9) == (False, True)
    assert query_store(
        table_site, "SELECT is_trained, is_calibrated, count(*) / 10 FROM model_usage WHERE model = 2 GROUP BY 1, 2"
    ) == [(0, 1, 16), (1, 0, 63)]


@pytest.mark.parametrize(
    ("compute_loss", "search_round_count"), [(lambda number: 1 / number, 25), (lambda number: abs(number - 4) + 1, 9)]
)
def test_loss_ends_the_search_and_the_last_15_rounds_are_averaged(small_architecture, compute_loss, search_round_count):
    def compute_update(state):
        number = state.completed_rounds + 1
        return np.r_[np.full(small_architecture.parameter_count, number), compute_loss(number)].astype(np.float32)

    state = run_rounds(TrainingState.from_seed(small_architecture, TrainingSettings()), compute_update)
    assert state.completed_rounds == search_round_count + 15
    np.testing.assert_allclose(state.averaged_weights, search_round_count + 8, rtol=1e-5)


def test_fedprox_stays_closer_to_the_global_weights():
    rng = np.random.default_rng(0)
    cohort = create_cohort(rng.normal(size=(200, 6)), rng.random(200) < 0.5)
    distances = []
    for strategy in ("fedavg", "fedprox"):
        trainer = LocalTrainer.from_cohort(cohort, TrainingSettings(strategy=strategy))
        weights = trainer.architecture.create_initial_weights(0)
        distances.append(np.linalg.norm(trainer.compute_update(weights, 1, 100)[:-1] - weights))
    assert distances[1] < 0.9 * distances[0]


def test_unknown_extension_is_refused_with_the_known_names():
    with pytest.raises(InputError, match="compact, paper"):
        NETWORKS.get_extension("absent")
