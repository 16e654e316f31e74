import json
import re

import pytest

from sitekit.training.settings import TrainingSettings
from sitekit.workflows.evaluate_model import evaluate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.manage_models import export_model
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from tests.support.files import list_files, read_stored_labels, save_file
from tests.support.processes import run_sitekit
from tests.support.tables import predict_new_rows, write_feature_table

TARGET = {"organism": "Klebsiella pneumoniae", "drug": "meropenem"}
FEATURES = "id,P1,P2\na,1,2\nb,2,3\nc,3,4\n"


@pytest.fixture
def table(tmp_path):
    return save_file(tmp_path / "table.csv", FEATURES)


def test_labels_follow_the_target(import_into_site, table, tmp_path):
    import_into_site(
        table, labels="id,organism,Oxacillin,Meropenem\na,K. pneumoniae,S,R\nb,kpn,R,S\nc,S. aureus,R,R\n", **TARGET
    )
    assert read_stored_labels(tmp_path / "site") == {"a": 1, "b": 0, "c": None}


def test_mic_and_intermediate_need_the_sites_settings(import_into_site, table, tmp_path):
    labels = "id,Meropenem MIC\na,16\nb,0.25\nc,4\n"
    with pytest.raises(InputError, match="breakpoints"):
        import_into_site(table, labels=labels, **TARGET)
    save_file(
        tmp_path / "site" / "site.toml",
        'intermediate = "susceptible"\n[breakpoints]\nmic_susceptible = 2\nmic_resistant = 8\n',
    )
    import_into_site(table, labels=labels, **TARGET)
    assert read_stored_labels(tmp_path / "site") == {"a": 1, "b": 0, "c": 0}


def test_site_refuses_a_second_target(import_into_site, table):
    import_into_site(table, **TARGET)
    with pytest.raises(InputError, match="one site directory for each"):
        import_into_site(table, drug="ceftriaxone")


def test_another_target_names_no_mrsa_anywhere_and_refuses_an_mrsa_model(table_site, tmp_path):
    site, table = tmp_path / "klebsiella", write_feature_table(tmp_path / "rows.csv", 400, 3)
    import_files(site, [table], **TARGET)
    train(site, TrainingSettings(rounds=2))
    new_table, predictions = predict_new_rows(site, 60)
    assert {row.call for row in predictions} == {"resistant", "susceptible", "await-ast"}
    import_files(site, labels=new_table)
    outputs = [
        run_sitekit(command, site, *options).stdout
        for command, *options in (
            ["status"],
            ["status", "--json"],
            ["calibrate"],
            ["calibrate", "--json"],
            ["evaluate", "--out", tmp_path / "out"],
            ["monitor"],
            ["monitor", "--json"],
        )
    ]
    outputs += [path.read_text() for path in list_files(tmp_path / "out")]
    assert json.loads(outputs[1])["resistant"] > 100
    assert [
        output for output in outputs if re.search("mrsa|mssa", re.sub(r"base64,[^\"]*", "", output), re.IGNORECASE)
    ] == []
    export_model(table_site, tmp_path / "export")
    with pytest.raises(InputError, match="has the target MRSA"):
        evaluate(site, model_directory=tmp_path / "export")
