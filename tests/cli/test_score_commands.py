from sitekit.readers.score_file import ScoreFile
from sitekit.workflows.evaluate_scores import evaluate_score_file
from tests.support.files import save_file
from tests.support.processes import run_sitekit, run_sitekit_json


def test_evaluate_reproduces_the_published_table(data_directory):
    metric_names = ["accuracy", "auprc", "auroc", "log_loss", "accuracy_at_20pct_rejection"]
    checked_count = 0
    for line in (data_directory / "README.md").read_text().partition("must give")[2].splitlines():
        cells = [cell.strip(" `") for cell in line.split("|")[1:-1]]
        if cells and cells[1] in ("network", "trees", "score"):
            if cells[0]:
                path = data_directory / "published-scores" / f"{cells[0].lower().replace(' ', '-')}.csv"
            metrics = evaluate_score_file(ScoreFile(path, cells[1])).assessment.metrics
            for name, expected in zip(metric_names, cells[2:], strict=True):
                assert not expected or f"{getattr(metrics, name):.{len(expected) - 2}f}" == expected, (
                    path.name,
                    cells[1],
                    name,
                )
                checked_count += bool(expected)
    assert checked_count == 26


def test_calibrate_then_evaluate(data_directory, tmp_path):
    scores_path, calibration_path = (
        data_directory / "published-scores" / "taiwan-external.csv",
        tmp_path / "new" / "calibration.json",
    )
    output = run_sitekit("calibrate", "--scores", scores_path, "--out", calibration_path, "--prevalence", 0.4).stdout
    for expected in (
        "At most 3% of MRSA are reported as MSSA, with 95% confidence",
        "estimate",
        "independence is unchecked",
        "more labels",
        "removes",
    ):
        assert expected in output
    result = run_sitekit_json("evaluate", "--scores", scores_path, "--calibration", calibration_path)
    assert (result["accuracy"] > 0.78, [limit["verdict"] for limit in result["limits"]]) == (True, ["met", "met"])


def test_newer_calibration_file_is_refused_by_name(tmp_path):
    scores_path = save_file(tmp_path / "scores.csv", "label,score\n0,0.1\n1,0.9\n")
    calibration_path = save_file(
        tmp_path / "calibration.json", '{"format": "sitekit calibration", "format_version": 9}'
    )
    assert (
        "version 9"
        in run_sitekit_json("evaluate", "--scores", scores_path, "--calibration", calibration_path, expected_status=1)[
            "error"
        ]
    )


def test_missing_netcal_gets_installation_advice(tmp_path):
    scores_path = save_file(tmp_path / "scores.csv", "label,score\n0,0.1\n1,0.9\n")
    process = run_sitekit(
        "calibrate",
        "--scores",
        scores_path,
        "--out",
        tmp_path / "c.json",
        "--method",
        "beta",
        prelude="import sys; sys.modules['netcal'] = None",
        expected_status=1,
    )
    assert 'pip install ".[netcal]"' in process.stderr


def test_input_is_never_overwritten(tmp_path):
    scores_path = save_file(tmp_path / "scores.csv", "label,score\n0,0.1\n1,0.9\n")
    assert (
        "overwritten"
        in run_sitekit("calibrate", "--scores", scores_path, "--out", scores_path, expected_status=1).stderr
    )
