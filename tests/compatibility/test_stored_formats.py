"""What c7d379c stored opens whole, and gives the same predictions and figures."""

import json
from contextlib import chdir

import pytest

from sitekit.serialization.calibration_file import CALIBRATION_FORMAT
from sitekit.site.audit_log import read_audit_log
from sitekit.site.directory import Site
from sitekit.storage.results import ResultFilter
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.get_status import get_status
from sitekit.workflows.list_results import list_results
from sitekit.workflows.manage_models import roll_back_model
from sitekit.workflows.open_site import open_site
from sitekit.workflows.predict_samples import predict
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from tests.compatibility.interface import run_json_command
from tests.support.files import query_store, read_csv_rows, save_file
from tests.support.processes import Service, run_sitekit, run_sitekit_json

PREDICTION_INPUTS = {
    "profile": ("plate", "plate-species.csv"),
    "table": ("new-rows.csv", None),
    "alarmed": ("drifted-rows.csv", None),
}
METRIC_KEYS = [
    "n",
    "mrsa",
    "mssa",
    "confusion",
    "calls",
    "accuracy",
    "log_loss",
    "auroc",
    "auprc",
    "ece",
    "coverage",
    "very_major_error",
    "major_error",
]
UNCHANGED_KEYS = {
    "status profile": [
        "samples",
        "mrsa",
        "mssa",
        "unlabelled",
        "features",
        "instruments",
        "imports",
        "models",
        "active_model",
    ],
    "status table": ["samples", "mrsa", "mssa", "unlabelled", "features", "imports", "models", "active_model"],
    "evaluate profile": METRIC_KEYS,
    "evaluate table": METRIC_KEYS,
    "evaluate a --model export": [*METRIC_KEYS, "foreign"],
    "evaluate --scores scores.csv --calibration calibration.json": METRIC_KEYS,
    "monitor table": ["predictions", "labelled", "overall", "months", "very_major", "major", "alarm"],
    "monitor alarmed": ["predictions", "labelled", "overall", "months", "very_major", "major", "alarm"],
    "models list profile": ["active_model"],
    "audit a": ["messages"],
    "coordinator status hub": ["address", "fingerprint", "sites", "round"],
}
KILL_DURING_MIGRATION = """
import os
from sitekit.storage.database import Database
execute = Database.execute
Database.execute = lambda self, sql, *rest: os._exit(9) if {marker!r} in sql else execute(self, sql, *rest)
"""


def round_floats(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 7))


@pytest.mark.parametrize("name", PREDICTION_INPUTS)
def test_stored_model_gives_the_same_predictions(released, name):
    source, identifications = PREDICTION_INPUTS[name]
    predictions = predict(released / name, [released / source], identifications and released / identifications)
    expected = read_csv_rows(released / "expected" / f"{name}-calls.csv")
    assert [(row.sample_id, row.probability, row.model) for row in predictions] == [
        (row["sample_id"], float(row["probability"]) if row["probability"] else None, int(row["model"]))
        for row in expected
    ]
    assert [row.call for row in predictions] == ["await-ast" if name == "alarmed" else row["call"] for row in expected]


@pytest.mark.parametrize("command_line", UNCHANGED_KEYS)
def test_figures_are_unchanged(released, command_line):
    expected = json.loads((released / "expected" / "outputs.json").read_text())[command_line]
    with chdir(released):
        actual = run_json_command(command_line)
    for key in UNCHANGED_KEYS[command_line]:
        value = actual[key]
        if key in ("very_major", "major"):
            value = {name: value[name] for name in expected[key]}
        assert round_floats(value) == round_floats(expected[key]), key


def test_log_and_alarm_are_migrated(released):
    expected = query_store(released / "alarmed", "SELECT sample_id, call, probability FROM predictions ORDER BY id")
    results = list_results(released / "alarmed", ResultFilter())
    assert [(result.sample_id, result.call, result.probability) for result in results] == expected
    assert any(result.ast_result for result in results)
    assert get_status(released / "alarmed").alarm


def test_alarm_that_was_properly_ended_stays_ended_until_a_rollback(released):
    assert not get_status(released / "recovered").alarm
    assert roll_back_model(released / "recovered").alarm


@pytest.mark.parametrize("marker", ["DROP TABLE old_predictions", "INSERT INTO activations"])
def test_kill_during_the_migration_loses_nothing(released, marker):
    site = released / "alarmed"
    expected = query_store(site, "SELECT call FROM predictions ORDER BY id")
    run_sitekit("status", site, prelude=KILL_DURING_MIGRATION.format(marker=marker), expected_status=9)
    status = get_status(site)
    assert (status.alarm, status.active_model) == (True, 1)
    assert query_store(site, "SELECT call FROM predictions ORDER BY id") == expected


def test_test_part_is_unchanged_and_every_other_patient_gets_a_fold(released):
    site = released / "table"
    expected = query_store(site, "SELECT sample_id FROM samples WHERE part = 'test' ORDER BY 1")
    open_site(site)
    assert query_store(site, "SELECT sample_id FROM samples WHERE fold = -1 ORDER BY 1") == expected
    assert query_store(site, "SELECT DISTINCT fold FROM samples WHERE state = 'usable' ORDER BY 1") == [
        (fold,) for fold in range(-1, 5)
    ]


def test_released_network_is_calibrated_only_on_patients_that_it_never_saw(released):
    site = released / "a"
    trained_digests = set(query_store(site, "SELECT digest FROM used WHERE trained"))
    model = train(site, TrainingSettings(rounds=2))
    calibration_digests = set(query_store(site, "SELECT digest FROM model_usage WHERE model = 2 AND is_calibrated"))
    assert model.provenance.run
    assert calibration_digests
    assert not calibration_digests & trained_digests


def test_unknown_key_in_a_stored_document_is_an_error(released):
    path = released / "calibration.json"
    save_file(path, path.read_text().replace("mssa_below", "negative_below"))
    with pytest.raises(InputError, match="negative_below"):
        CALIBRATION_FORMAT.read(path)


def test_unfinished_run_restarts_and_finishes(released, tmp_path):
    for name in "ab":
        save_file(released / name / "site.toml", "minimum_contributors = 2")
    with (
        Service(tmp_path / "serve.log", "coordinator", "serve", released / "hub"),
        Service(tmp_path / "a.log", "agent", released / "a"),
        Service(tmp_path / "b.log", "agent", released / "b"),
    ):
        results = run_sitekit_json("coordinator", "run", released / "hub")
    assert (results["run"], results["rounds"]) == ("a63f48582d19535b", 12)
    assert [entry.round for entry in read_audit_log(Site(released / "a")) if "masked" in entry.fields][-12:] == list(
        range(1, 13)
    )
