import shlex
from datetime import date

import pytest

from sitekit.storage.results import ResultFilter
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.delete_data import forget
from sitekit.workflows.get_status import get_status
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit.workflows.manage_models import roll_back_model
from sitekit.workflows.predict_samples import predict
from sitekit.workflows.train_model import train
from sitekit_calibration.policy import Policy
from tests.support.files import save_file
from tests.support.processes import run_sitekit, run_sitekit_json
from tests.support.tables import predict_new_rows, raise_alarm

SETTINGS = TrainingSettings(rounds=2)
EVASIONS = {
    "recalibrating on old isolates": lambda site: calibrate(site, activate=True),
    "training again": lambda site: train(site, SETTINGS, activate=True),
    "rolling back": lambda site: (calibrate(site, activate=True), roll_back_model(site)),
    "the fixed-share rule": lambda site: calibrate(site, Policy(reject=0.2), activate=True),
    "predicting again": lambda site: predict(site, [site.parent / "N.csv"]),
    "erasing the discordant patients": lambda site: [
        forget(site, patient=f"N-patient-{int(result.sample_id[1:])}")
        for result in list_results(site, ResultFilter(is_discordant=True))
    ],
}


def list_later_calls(site):
    return {
        row.call
        for row in predict_new_rows(site, 100, prefix="L", seed=8, first_day=date(2026, 12, 1), masked_share=0.5)[1]
    }


def test_monitor_exits_3_and_every_command_shows_the_alarm(table_site, tmp_path):
    raise_alarm(table_site)
    result = run_sitekit_json("monitor", table_site, expected_status=3)
    assert (result["very_major"]["broken"], result["major"]["broken"]) == (True, False)
    assert run_sitekit_json("status", table_site)["alarm"] is True
    assert "ALARM" in run_sitekit("models", "list", table_site).stdout
    assert "ALARM" in run_sitekit("evaluate", table_site, "--out", tmp_path / "report.html").stdout
    assert "At most 3%" not in (tmp_path / "report.html").read_text()


def test_alarm_withholds_every_call(table_site):
    raise_alarm(table_site)
    assert list_later_calls(table_site) == {"await-ast"}


@pytest.mark.parametrize("name", EVASIONS)
def test_alarm_survives(table_site, name):
    raise_alarm(table_site)
    EVASIONS[name](table_site)
    assert get_status(table_site).alarm
    assert list_later_calls(table_site) == {"await-ast"}


def test_advised_command_ends_the_alarm_with_labelled_predictions_alone(table_site):
    raise_alarm(table_site)
    alarm = run_sitekit_json("monitor", table_site, expected_status=3)
    assert alarm["labels_needed"] == {"mrsa": 0, "mssa": 0}
    result = run_sitekit_json(*shlex.split(alarm["advice"].partition("Run: sitekit ")[2]))
    assert result["after"]["very_major_error"] < 0.1 < result["before"]["very_major_error"]
    assert "No alarm" in run_sitekit("monitor", table_site).stdout
    assert "MRSA" in list_later_calls(table_site)
    assert roll_back_model(table_site).alarm


def test_undoing_the_import_of_its_labels_ends_the_alarm(table_site):
    _, import_number = raise_alarm(table_site)
    assert not forget(table_site, import_number=import_number).alarm
    assert list_later_calls(table_site) == {"MRSA", "MSSA", "await-ast"}


def test_correcting_its_labels_ends_the_alarm(table_site, tmp_path):
    raise_alarm(table_site)
    corrections = "".join(
        f"{result.sample_id},{result.call}\n" for result in list_results(table_site, ResultFilter(is_discordant=True))
    )
    assert not import_files(
        table_site, labels=save_file(tmp_path / "labels.csv", "id,label\n" + corrections), accept_corrections=True
    ).alarm


def test_fixed_share_rule_has_no_limit_to_break(table_site):
    calibrate(table_site, Policy(reject=0.2), activate=True)
    table, _ = predict_new_rows(table_site, 600, masked_share=0.5)
    assert not import_files(table_site, labels=table).alarm
