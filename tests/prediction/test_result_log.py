import pytest

from sitekit.storage.results import ResultFilter
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit.workflows.monitor_model import monitor_site
from sitekit.workflows.predict_samples import predict
from tests.support.files import read_csv_rows, save_file
from tests.support.processes import run_sitekit, run_sitekit_json
from tests.support.spectra import write_bruker_spot


def test_repeated_prediction_adds_no_result(profile_site, demo_directory):
    expected = list_results(profile_site, ResultFilter())
    predict(profile_site, [demo_directory / "plate"], demo_directory / "plate-identifications.csv")
    assert len(expected) == 96
    assert list_results(profile_site, ResultFilter()) == expected


def test_different_later_answer_is_appended_as_amended(profile_site, clear_samples, tmp_path):
    sample = clear_samples["MSSA"]
    predict(profile_site, [sample], save_file(tmp_path / "species.csv", f"id,species\n{sample.name},S. epidermidis\n"))
    results = run_sitekit_json("results", profile_site, "--sample", sample.name.lower())["results"]
    assert [(result["call"], result["status"], result["ast_result"]) for result in results] == [
        ("MSSA", "final", None),
        ("invalid", "amended", None),
    ]


def test_withheld_result_keeps_the_models_own_call_and_thresholds(unused_profile_site, clear_samples):
    predict(unused_profile_site, [clear_samples["MSSA"]])
    (result,) = list_results(unused_profile_site, ResultFilter())
    assert (result.call, result.model_call) == ("await-ast", "MSSA")
    assert result.score < result.lower_threshold < result.upper_threshold


def test_wrong_call_counts_as_an_error_even_after_it_is_amended(profile_site, clear_samples, tmp_path):
    sample = clear_samples["MSSA"]
    predict(profile_site, [sample])
    assert (
        import_files(
            profile_site, labels=save_file(tmp_path / "labels.csv", f"id,label\n{sample.name},R\n")
        ).predictions_matched
        == 1
    )
    result, _ = monitor_site(profile_site)
    assert (result.labelled, result.very_major.errors, result.overall.very_major_error) == (1, 1, 1)
    assert [(row.call, row.ast_result) for row in list_results(profile_site, ResultFilter(is_discordant=True))] == [
        ("MSSA", "MRSA")
    ]


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        (["--run", "plate"], 96),
        (["--run", "other"], 0),
        (["--since", "2020-01-01"], 96),
        (["--since", "2999-01-01"], 0),
        (["--discordant"], 0),
    ],
)
def test_filters_apply_to_the_csv_file(profile_site, tmp_path, options, expected_count):
    run_sitekit("results", profile_site, *options, "--out", tmp_path / "results.csv")
    assert len(read_csv_rows(tmp_path / "results.csv")) == expected_count
    assert (tmp_path / "results.csv").stat().st_mode & 0o007 == 0


def test_failed_prediction_leaves_no_current_looking_output(profile_site, tmp_path):
    output_path = save_file(tmp_path / "calls.csv", "yesterday's calls")
    run_sitekit("predict", profile_site, tmp_path / "absent", "--out", output_path, expected_status=1)
    assert not output_path.exists()
    assert (tmp_path / "calls.csv.stale").read_text() == "yesterday's calls"


def test_output_keeps_ids_as_text_and_names_unread_files(profile_site, tmp_path):
    for seed, name in enumerate(["=1+1", "a;=2+2", "00123"]):
        write_bruker_spot(tmp_path / "@run", name, seed)
    save_file(tmp_path / "@run" / "spectrum.baf", "unknown format")
    assert "Not read" in run_sitekit("predict", profile_site, tmp_path / "@run", "--out", tmp_path / "calls.csv").stdout
    assert {row["sample_id"] for row in read_csv_rows(tmp_path / "calls.csv")} == {"'=1+1", "a;'=2+2", "00123"}
    assert (tmp_path / "calls.csv").stat().st_mode & 0o007 == 0
