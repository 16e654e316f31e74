from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sitekit.cohort import Cohort, Isolates
from sitekit.models.calibrating import score_calibration_isolates
from sitekit.models.fitting import ModelFitter
from sitekit.site.cohort_loader import load_training_cohort
from sitekit.site.directory import Site
from sitekit.spectra.feature_space import PROFILE_SPACE, FeatureSpace
from sitekit.spectra.preprocessing import preprocess_spectrum
from sitekit.targets import MRSA_TARGET
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import train_in_process
from sitekit.workflows.train_model import train
from tests.support.files import query_store, save_file
from tests.support.spectra import create_spectrum
from tests.support.tables import create_cohort

SETTINGS = TrainingSettings(rounds=6)


def draw_noise_cohort(seed, row_count=400):
    rng = np.random.default_rng(seed)
    return create_cohort(rng.normal(size=(row_count, 100)), rng.permutation(row_count) % 2)


def fit_first_site(cohorts):
    trainers = [LocalTrainer.from_cohort(cohort, SETTINGS, str(index)) for index, cohort in enumerate(cohorts)]
    fitter = ModelFitter(trainers[0], MRSA_TARGET, "")
    model = (
        fitter.fit_adapted_model(train_in_process(trainers, SETTINGS), "", allows_fallback=True)
        if len(cohorts) > 1
        else fitter.fit_local_model()
    )
    return model, trainers[0]


@pytest.mark.parametrize("site_count", [1, 2])
def test_out_of_fold_auroc_is_chance_with_shuffled_labels(site_count):
    aurocs = []
    for seed in range(4):
        model, trainer = fit_first_site([draw_noise_cohort([seed, index]) for index in range(site_count)])
        scored = score_calibration_isolates(model, trainer.cohort, trainer.plan, {})
        assert roc_auc_score(trainer.cohort.labels, model.compute_scores(trainer.cohort.features)) > 0.9
        aurocs.append(roc_auc_score(scored.isolates.labels, scored.scores))
    assert np.mean(aurocs) == pytest.approx(0.5, abs=0.05)


def test_member_does_not_depend_on_the_labels_of_its_fold():
    cohort = create_synthetic_profiles(100)
    flipped = replace(cohort, isolates=replace(cohort.isolates, labels=cohort.labels ^ (cohort.isolates.folds == 3)))
    logits = []
    for variant in (cohort, flipped):
        trainer = LocalTrainer.from_cohort(variant, SETTINGS)
        model = ModelFitter(trainer, MRSA_TARGET, "").fit_adapted_model(train_in_process([trainer], SETTINGS), "")
        logits.append([model.compute_logits(cohort.features, np.full(len(cohort), member)) for member in (3, 0)])
    np.testing.assert_allclose(logits[0][0], logits[1][0], atol=1e-5)
    assert np.abs(logits[0][1] - logits[1][1]).max() > 0.1


def create_synthetic_profiles(count):
    features = np.array([preprocess_spectrum(create_spectrum(seed)) for seed in range(count)])
    return Cohort.from_single_spectra(PROFILE_SPACE, Isolates.from_labels(np.arange(count) % 2), features)


def test_isolate_with_many_replicates_has_the_weight_of_one():
    cohort = Cohort(
        FeatureSpace(("P1",)),
        Isolates.from_labels([0, 1]),
        np.array([[0], [1], [1], [1]], np.float32),
        np.array([1, 3]),
    )
    trainer = LocalTrainer.from_cohort(cohort, SETTINGS)
    assert (trainer.training_count, trainer.input_mean[0]) == pytest.approx((2, 0.5))


def test_held_out_calibration_uses_only_patients_that_no_member_saw(table_site):
    save_file(table_site / "site.toml", 'calibration = "held-out"')
    model = train(table_site, SETTINGS)
    assert (model.provenance.cross_fitted, model.network.architecture.member_count) == (False, 5)
    usage = query_store(
        table_site,
        "SELECT DISTINCT fold = 0, is_trained, "
        "is_calibrated FROM model_usage JOIN samples ON digest = first_digest WHERE model = 2 ORDER BY 1",
    )
    assert usage == [(0, 1, 0), (1, 0, 1)]


def test_site_falls_back_to_its_own_network_when_the_federated_one_is_worse(table_site):
    trainer = LocalTrainer.from_cohort(load_training_cohort(Site(table_site)), SETTINGS)
    fitter = ModelFitter(trainer, MRSA_TARGET, "")
    model = fitter.fit_adapted_model(trainer.architecture.create_initial_weights(0), "", allows_fallback=True)
    np.testing.assert_array_equal(model.network.weights, fitter.fit_local_model().network.weights)
