import json

import numpy as np
import pytest

from sitekit.analysis.baseline_models import BaselineSettings, create_estimator
from sitekit.analysis.model_comparison import ComparisonOptions, cross_validate_baselines, split_by_patient
from sitekit.analysis.shap_values import compute_shap_values
from sitekit.cohort import Isolates
from sitekit.models.local_attribution import compute_top_attributions
from sitekit.site.cohort_loader import load_test_cohort
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.synthetic.population import get_species
from sitekit.targets import MRSA_TARGET
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.analyze_model import explain_model
from tests.support.processes import run_sitekit_json
from tests.support.tables import create_cohort


@pytest.mark.parametrize("fixture_name", ["profile_site", "table_site"])
def test_shap_values_add_up_to_the_logit(request, fixture_name):
    site = Site(request.getfixturevalue(fixture_name))
    model, features = ModelRegistry(site).load_model(), load_test_cohort(site).features
    blend = compute_shap_values(model, features[:20], features[20:40])["blend"]
    np.testing.assert_allclose(blend.base + blend.values.sum(axis=1), model.compute_logits(features[:20]), atol=1e-4)


def test_page_attributions_agree_with_shap(table_site):
    model, features = ModelRegistry(Site(table_site)).load_model(), load_test_cohort(Site(table_site)).features[0]
    mean = model.network.input_mean
    expected = compute_shap_values(model, features[None], (np.sign(mean) * (2 ** np.abs(mean) - 1))[None])[
        "blend"
    ].values[0]
    np.testing.assert_allclose(
        [attribution.effect for attribution in compute_top_attributions(model, features)],
        expected[np.argsort(-np.abs(expected))[:5]],
        atol=1e-4,
    )


def test_explain_finds_the_simulated_lineage_peaks(profile_site, tmp_path):
    result = run_sitekit_json("explain", profile_site, "--out", tmp_path / "report")
    first_marker, _, third_marker = result["markers"]
    assert [result["groups"][marker["rank"] - 1]["points_to"] for marker in (first_marker, third_marker)] == [
        "MRSA",
        "MRSA",
    ]
    species = get_species()
    masses = species.masses[np.ptp(species.peak_probabilities, axis=0) > 0]
    assert all(
        ((masses > group["mz_from"] - 3) & (masses < group["mz_to"] + 3)).any() for group in result["groups"][:5]
    )
    assert json.loads((tmp_path / "report" / "results.json").read_text()) == result


def test_explain_finds_a_tables_informative_columns(table_site):
    explanation = explain_model(table_site).explanation
    assert {group.name for group in explanation.groups[:4]} == {"P5000", "P5100", "P5200", "P5300"}
    assert explanation.top_three.accuracy > 0.85


def test_cross_validation_keeps_each_patient_together():
    isolates = Isolates.from_labels(np.arange(300) % 2, patients=(np.arange(300) % 61).astype(str))
    splits = split_by_patient(isolates, MRSA_TARGET, 0)
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(300))
    assert not any(set(isolates.patients[training]) & set(isolates.patients[held_out]) for training, held_out in splits)


@pytest.mark.parametrize("settings", ["sitekit", "paper"])
def test_compare_by_year(table_site, tmp_path, settings):
    result = run_sitekit_json("compare", table_site, "--by-year", "--settings", settings, "--out", tmp_path / "report")
    assert {
        "network",
        "lightgbm",
        "ensemble",
        "random-forest",
        "logistic-regression",
        "linear-svm",
        "rbf-svm",
    } <= result["models"].keys()
    assert all(list(model["years"]) == ["2024"] and model["auroc"] > 0.9 for model in result["models"].values())
    assert "by year" in (tmp_path / "report" / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lightgbm", {"n_estimators": 200, "learning_rate": 0.1}),
        ("random-forest", {"n_estimators": 200, "criterion": "entropy", "bootstrap": False}),
        ("linear-svm", {"C": 1000}),
        ("rbf-svm", {"C": 0.1}),
    ],
)
def test_paper_settings(name, expected):
    parameters = {
        key.rpartition("__")[2]: value
        for key, value in create_estimator(name, BaselineSettings.PAPER, 0).get_params().items()
    }
    assert {key: parameters[key] for key in expected} == expected


@pytest.mark.extras
@pytest.mark.parametrize("baseline_settings", BaselineSettings)
def test_no_model_learns_shuffled_labels(baseline_settings):
    rng = np.random.default_rng(0)
    cohort = create_cohort(rng.normal(size=(600, 12)), rng.random(600) < 0.5)
    comparison = cross_validate_baselines(
        cohort, MRSA_TARGET, TrainingSettings(rounds=4), ComparisonOptions(baseline_settings=baseline_settings)
    )
    assert len(comparison.models) == 9
    assert all(score.metrics.n == 600 and score.metrics.auroc < 0.6 for score in comparison.models.values())
