import json
import os
import re
import shlex

import numpy as np
import pytest
from typer.main import get_command

from sitekit.site.settings import BreakpointSettings, Hl7Settings, SiteSettings
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.open_site import create_site
from sitekit.workflows.preprocess_spectra import preprocess
from sitekit_cli.main import app
from tests.support.files import read_csv_rows, save_file
from tests.support.processes import PROJECT_DIRECTORY, run_sitekit, run_sitekit_json
from tests.support.spectra import create_spectrum, format_text_spectrum
from tests.support.tables import predict_new_rows

LIST_HEAVY_MODULES = """
import atexit, sys
atexit.register(lambda: print(sorted({"tensorflow", "keras", "flwr", "torch", "matplotlib"} & sys.modules.keys())))
"""


def list_leaf_commands(command):
    return (
        [leaf for child in command.commands.values() for leaf in list_leaf_commands(child)]
        if hasattr(command, "commands")
        else [command]
    )


def test_demo_is_complete_quiet_and_says_that_it_is_synthetic(demo_directory):
    rows = read_csv_rows(demo_directory / "predictions.csv")
    results = json.loads((demo_directory / "results.json").read_text())
    assert (len(rows), {row["call"] for row in rows}) == (96, {"MRSA", "MSSA", "await-ast"})
    for name, site in results["sites"].items():
        assert all(0.5 < site[kind]["auroc"] < 0.97 for kind in ("local", "federated", "adapted"))
        assert site["foreign"].keys() == results["sites"].keys() - {name}
    assert all(
        "synthetic" in (demo_directory / name).read_text()
        for name in ("report.html", "results.json", "predictions.csv", "printed.txt")
    )
    assert re.findall("warn|tensorflow|absl|info|lightgbm", (demo_directory / "printed.txt").read_text().lower()) == []


def test_predict_loads_no_training_library(demo_directory, profile_site, tmp_path):
    output = run_sitekit(
        "predict",
        profile_site,
        demo_directory / "plate",
        "--species-confirmed",
        "--out",
        tmp_path / "new" / "calls.csv",
        prelude=LIST_HEAVY_MODULES,
    ).stdout
    assert output.endswith("[]\n")
    assert read_csv_rows(tmp_path / "new" / "calls.csv") == read_csv_rows(demo_directory / "predictions.csv")


def test_parallel_preprocessing_gives_each_files_own_row(tmp_path):
    paths = [
        save_file(tmp_path / "in" / f"{seed}.txt", format_text_spectrum(create_spectrum(seed))) for seed in range(3)
    ]
    for index in range(3, 1200):
        (tmp_path / "in" / f"{index}.txt").hardlink_to(paths[index % 3])
    save_file(tmp_path / "in" / "bad.txt", "")
    result = run_sitekit_json("preprocess", tmp_path / "in", "--out", tmp_path / "out" / "bins.npz")
    assert (result["accepted"], [entry["source"] for entry in result["refused"]]) == (1200, [f"{tmp_path}/in/bad.txt"])
    saved = np.load(tmp_path / "out" / "bins.npz")
    np.testing.assert_array_equal(saved["features"], preprocess(paths)[0][saved["ids"].astype(int) % 3])


def test_import_prints_its_encoding_columns_and_matched_predictions(table_site, tmp_path):
    predict_new_rows(table_site, 2)
    output = run_sitekit(
        "import",
        table_site,
        "--labels",
        save_file(tmp_path / "labels.csv", "Lab ID,Oxacillin,Cefoxitin screen done\nN00000,R,yes\nX,S,no\n"),
    ).stdout
    for expected in (
        "sample: Lab ID",
        "Encoding: ",
        "Columns not read:\n  Cefoxitin screen done: ",
        "1 labels matched logged predictions",
    ):
        assert expected in output


def test_advised_command_quotes_the_sites_path(tmp_path):
    site = create_site(tmp_path / "ward; rm x").path
    assert shlex.split(run_sitekit_json("status", site)["next_step"].partition(": ")[2])[:3] == [
        "sitekit",
        "import",
        str(site),
    ]


def test_version_and_completion():
    assert run_sitekit("--version").stdout.startswith("sitekit 0.")
    request = {"_SITEKIT_COMPLETE": "complete_bash", "COMP_WORDS": "sitekit cal", "COMP_CWORD": "1"}
    assert run_sitekit(env=os.environ | request).stdout.split() == ["calibrate"]


def test_help_explains_arguments_in_plain_text():
    assert "The site's directory.  [required]" in run_sitekit("status", "--help").stdout


def test_every_command_that_ends_takes_json_and_every_option_is_documented():
    manual = (PROJECT_DIRECTORY / "docs" / "commands.md").read_text()
    for command in list_leaf_commands(get_command(app)):
        options = [parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")]
        assert ("--json" in options) == (command.name not in ("serve", "watch", "agent"))
        assert [option for option in options if option not in manual] == []


def test_every_setting_is_documented():
    manual = (PROJECT_DIRECTORY / "docs" / "settings.md").read_text()
    assert [
        name
        for model in (SiteSettings, BreakpointSettings, Hl7Settings)
        for name in model.model_fields
        if name not in manual
    ] == []


@pytest.mark.parametrize(
    "arguments",
    [
        ["calibrate"],
        ["calibrate", "--scores", "x"],
        ["evaluate", "site", "--scores", "x"],
        ["forget", "site"],
        ["results", "site", "--format", "hl7"],
    ],
)
def test_wrong_usage_exits_2(arguments):
    assert "Usage:" in run_sitekit(*arguments, expected_status=2).stderr


def test_results_prints_each_call_beside_its_ast_result(table_site):
    table, predictions = predict_new_rows(table_site, 2)
    import_files(table_site, labels=table)
    ast_result = {"R": "MRSA", "S": "MSSA"}[read_csv_rows(table)[0]["label"]]
    assert re.search(rf"N00000 +{predictions[0].call} +final +{ast_result} ", run_sitekit("results", table_site).stdout)


def test_models_compare_prints_a_row_for_each_version(table_site):
    calibrate(table_site)
    assert re.search(r"(?m)^Version .*\n1 .*\n2 ", run_sitekit("models", "compare", table_site, 1, 2).stdout)
