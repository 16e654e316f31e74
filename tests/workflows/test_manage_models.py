import json
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from sitekit.site.audit_log import read_audit_log
from sitekit.site.cohort_loader import Selection
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.training.network_spec import NETWORKS, NetworkSpec
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.evaluate_model import evaluate
from sitekit.workflows.get_status import get_status
from sitekit.workflows.import_data import import_files
from sitekit.workflows.manage_models import export_model
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Policy
from tests.support.files import query_store, save_file
from tests.support.processes import run_sitekit, run_sitekit_json
from tests.support.tables import create_table_site, predict_new_rows


def load_model(site, version=None):
    return ModelRegistry(Site(site)).load_model(version)


def test_calibrating_makes_a_candidate_with_the_same_network(table_site):
    result = run_sitekit_json("calibrate", table_site, "--very-major", 0.1)
    assert (result["model"], result["active"], result["independence_checked"]) == (2, False, True)
    old, new = load_model(table_site, 1), load_model(table_site, 2)
    np.testing.assert_array_equal(old.network.weights, new.network.weights)
    assert new.calibration.thresholds.negative_below > old.calibration.thresholds.negative_below
    assert result["before"]["coverage"] == evaluate(table_site).assessment.metrics.coverage


def test_activation_and_rollback_are_recorded(table_site):
    calibrate(table_site)
    run_sitekit("models", "activate", table_site, 2, "--reason", "signed off")
    assert run_sitekit_json("models", "rollback", table_site)["active_model"] == 1
    activations = run_sitekit_json("models", "list", table_site)["activations"]
    assert [(entry["model"], entry["reason"], entry["is_rollback"]) for entry in activations] == [
        (1, "", False),
        (2, "signed off", False),
        (1, "", True),
    ]
    assert all(entry["user"] and entry["activated_at"] for entry in activations)
    assert "nothing to roll back" in run_sitekit("models", "rollback", table_site, expected_status=1).stderr


def test_since_selects_calibration_and_test_isolates(table_site):
    result = calibrate(table_site, selection=Selection(date(2024, 3, 1)))
    counts = dict(
        query_store(
            table_site,
            "SELECT iif(fold = -1, 'test', result), count(*) FROM samples WHERE day >= '2024-03-01' GROUP BY 1",
        )
    )
    assert (result.calibration.positive_count, result.calibration.negative_count, result.after.n) == (
        counts[1],
        counts[0],
        counts["test"],
    )


def test_unknown_instrument_is_refused_with_the_known_ones(profile_site):
    with pytest.raises(InputError, match="synthetic-1"):
        evaluate(profile_site, Selection(instrument="other"))


def test_recalibrating_changes_only_the_limits_that_are_given(table_site):
    def recalibrate(*options):
        policy = run_sitekit_json("calibrate", table_site, *options)["calibration"]["policy"]
        return policy["very_major_limit"], policy["major_limit"], policy["prevalence"]

    assert recalibrate("--very-major", 0.015, "--prevalence", 0.2, "--activate") == (0.015, 0.03, 0.2)
    assert recalibrate("--major", 0.05) == (0.015, 0.05, 0.2)
    assert recalibrate("--reset", "--major", 0.05) == (0.03, 0.05, None)


def test_limits_and_since_survive_a_damaged_active_model(table_site):
    calibrate(table_site, Policy(very_major_limit=0.005), Selection(date(2024, 1, 1)), activate=True)
    save_file(table_site / "models/2/model.json", "")
    assert get_status(table_site).labels_needed.positive_count > 400
    model = train(table_site, TrainingSettings(rounds=1))
    assert (model.calibration.policy.very_major_limit, model.provenance.calibration.first_day) == (0.005, "2024-01-01")


def test_labelled_predictions_are_calibration_data(table_site):
    assert not get_status(table_site).recalibration_adds_coverage
    table, _ = predict_new_rows(table_site, 2500)
    import_files(table_site, labels=table)
    assert get_status(table_site).recalibration_adds_coverage
    result = calibrate(table_site)
    assert (result.labelled_predictions, result.calibration.positive_count + result.calibration.negative_count) == (
        2500,
        3300,
    )


def test_few_isolates_get_no_forecast(table_site):
    assert calibrate(table_site, selection=Selection(date(2024, 10, 1))).coverage_projections == ()


def test_comparison_is_paired_and_advises_against_a_worse_model(table_site, monkeypatch):
    monkeypatch.setattr(NETWORKS, "_extensions", {"untrained": NetworkSpec(name="untrained", learning_rate=0)})
    train(table_site, TrainingSettings(network="untrained", rounds=1))
    comparison = run_sitekit_json("models", "compare", table_site, 1, 2)
    aurocs = [
        roc_auc_score(rows.labels, rows.scores)
        for rows in (evaluate(table_site, version=version).rows for version in (1, 2))
    ]
    assert comparison["n"] == 200
    assert comparison["auroc_difference"]["estimate"] == pytest.approx(aurocs[1] - aurocs[0])
    assert comparison["recommendation"] == "do not activate: it is worse"


def test_new_candidate_is_printed_with_its_comparison(table_site):
    assert "Model 2 against model 1, on 200 test isolates" in run_sitekit("calibrate", table_site).stdout


def test_export_is_audited_and_holds_no_isolates_score(table_site, tmp_path):
    assert "trees" in run_sitekit("models", "export", table_site, "--out", tmp_path / "export").stdout
    assert read_audit_log(Site(table_site))[-1].kind == "model export"
    exported = json.loads((tmp_path / "export" / "calibration.json").read_text())["rule"]
    assert not set(exported.values()) & set(vars(load_model(table_site).calibration.thresholds).values())


def test_export_can_be_evaluated_but_not_activated_elsewhere(table_site, tmp_path):
    export_model(table_site, tmp_path / "export")
    other = create_table_site(tmp_path / "other", 300, seed=2)
    result = run_sitekit_json("evaluate", other, "--model", tmp_path / "export", "--out", tmp_path / "report")
    assert (result["foreign"], result["in_federation"], result["auroc"] > 0.9) == (True, False, True)
    assert "do not hold here" in (tmp_path / "report" / "report.html").read_text()
    shutil.copytree(tmp_path / "export", other / "models" / "1")
    assert "not made at this site" in run_sitekit("models", "activate", other, 1, expected_status=1).stderr


def test_evaluating_a_model_of_the_sites_own_federation_says_so(profile_site, demo_directory, tmp_path):
    export_model(shutil.copytree(demo_directory / "sites" / "east", tmp_path / "east"), tmp_path / "export")
    assert (
        "federation included this site" in run_sitekit("evaluate", profile_site, "--model", tmp_path / "export").stdout
    )


def test_scores_out_reproduces_the_metrics(table_site, tmp_path):
    result = run_sitekit_json("evaluate", table_site, "--scores-out", tmp_path / "scores.csv")
    table = pd.read_csv(tmp_path / "scores.csv")
    assert list(table) == ["sample_id", "label", "score", "probability", "call"]
    assert (
        roc_auc_score(table["label"], table["probability"]),
        (table["call"] != "await-ast").mean(),
    ) == pytest.approx((result["auroc"], result["coverage"]))
