from sitekit.storage.results import ResultFilter
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.evaluate_model import evaluate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit.workflows.monitor_model import monitor_site
from sitekit.workflows.predict_samples import predict
from tests.support.files import query_store, read_csv_rows, save_file
from tests.support.processes import run_sitekit
from tests.support.tables import predict_new_rows


def test_each_new_isolate_counts_once_when_its_label_arrives(table_site):
    table, _ = predict_new_rows(table_site, 200)
    predict(table_site, [table])
    assert monitor_site(table_site)[0].labelled == 0
    assert import_files(table_site, labels=table).predictions_matched == 200
    result, _ = monitor_site(table_site)
    assert (result.labelled, result.alarm, result.notices) == (200, False, [])
    assert {month: metrics.n for month, metrics in result.months.items()} == {
        "2026-01": 62,
        "2026-02": 56,
        "2026-03": 62,
        "2026-04": 20,
    }
    import_files(table_site, [table])
    assert monitor_site(table_site)[0].overall == result.overall


def test_isolates_that_fitted_the_model_do_not_count(table_site):
    predict(table_site, [table_site.with_suffix(".csv")])
    assert monitor_site(table_site)[0].labelled == evaluate(table_site).assessment.metrics.n


def test_patients_that_fitted_the_model_do_not_count(table_site, tmp_path):
    table, _ = predict_new_rows(table_site, 100)
    import_files(
        table_site, labels=save_file(tmp_path / "labels.csv", table.read_text().replace("N-patient", "S-patient"))
    )
    test_patient_count = query_store(
        table_site, "SELECT count(*) FROM samples WHERE fold = -1 AND sample_id < 'S00100'"
    )[0][0]
    assert monitor_site(table_site)[0].labelled == test_patient_count


def test_each_class_counts_once_within_an_episode(table_site, tmp_path):
    predict_new_rows(table_site, 3)
    import_files(
        table_site, labels=save_file(tmp_path / "labels.csv", "id,patient,label\nN00000,p,S\nN00001,p,R\nN00002,p,R\n")
    )
    overall = monitor_site(table_site)[0].overall
    assert (overall.positive_count, overall.negative_count) == (1, 1)


def test_monitor_says_that_it_is_blind_when_no_label_matches(table_site, tmp_path):
    table, _ = predict_new_rows(table_site, 240)
    import_files(table_site, labels=save_file(tmp_path / "labels.csv", table.read_text().replace("\nN0", "\nX0")))
    output = run_sitekit("monitor", table_site).stdout
    assert "labels matched none of the last 240" in output
    assert "No alarm" not in output


def test_drift_is_a_notice_without_labels(table_site):
    predict_new_rows(table_site, 300, masked_share=0.6)
    result, _ = monitor_site(table_site)
    assert not result.alarm
    assert "Scores have drifted" in result.notices[0]


def test_collapse_in_coverage_is_a_notice(unused_profile_site, demo_directory):
    predict(unused_profile_site, [demo_directory / "plate"])
    assert any(
        "Coverage has collapsed" in notice and "species unconfirmed" in notice
        for notice in monitor_site(unused_profile_site)[0].notices
    )


def test_errors_tighten_the_threshold_in_force_across_an_activation(table_site, tmp_path):
    table, predictions = predict_new_rows(table_site, 600)
    signed = list_results(table_site, ResultFilter(limit=1))[0]
    # With these, over 3% of about 300 MRSA are very major errors, but too few for an alarm.
    missed_ids = [row.sample_id for row in predictions if row.call == "MSSA"][::42]
    labels = {row["sample_id"]: row["label"] for row in read_csv_rows(table)} | dict.fromkeys(missed_ids, "R")
    content = "id,label\n" + "".join(f"{sample_id},{label}\n" for sample_id, label in labels.items())
    import_files(table_site, labels=save_file(tmp_path / "labels.csv", content))
    excess = monitor_site(table_site)[0].error_budget["very_major"].excess
    assert excess > 0
    predict_new_rows(table_site, 5, prefix="L", seed=8)
    result, _ = monitor_site(table_site)
    assert not result.alarm
    assert list_results(table_site, ResultFilter(limit=1))[0].lower_threshold < signed.lower_threshold
    assert [change.is_tightened for change in result.threshold_history] == [False, True]
    calibrate(table_site, activate=True)
    assert monitor_site(table_site)[0].error_budget["very_major"].excess == excess
