import pytest

from sitekit.storage.results import ResultFilter
from sitekit.workflows.back_up_site import back_up_site, restore_site
from sitekit.workflows.delete_data import forget
from sitekit.workflows.evaluate_model import evaluate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit_calibration.errors import InputError
from tests.support.files import find_files_containing, hash_files, query_store, read_csv_rows, save_file
from tests.support.processes import Service, run_sitekit, run_sitekit_json, wait_until
from tests.support.tables import predict_new_rows, write_feature_table


def test_backup_during_predictions_restores_to_a_working_site(table_site, tmp_path):
    table = write_feature_table(tmp_path / "new.csv", 6000, 7, prefix="N")
    with Service(tmp_path / "log", "predict", table_site, table, "--out", tmp_path / "calls.csv") as service:
        wait_until(lambda: query_store(table_site, "SELECT count(*) FROM predictions")[0][0])
        back_up_site(table_site, tmp_path / "backup.tar")
        service.wait_for_exit(0)
    assert (tmp_path / "backup.tar").stat().st_mode & 0o077 == 0
    assert run_sitekit_json("restore", tmp_path / "backup.tar", tmp_path / "copy")["samples"] == 1000
    restored = list_results(tmp_path / "copy", ResultFilter())
    assert restored == list_results(table_site, ResultFilter())[: len(restored)] != []
    assert evaluate(tmp_path / "copy").assessment == evaluate(table_site).assessment


def test_restore_keeps_later_erasures(table_site, tmp_path):
    run_sitekit("backup", table_site, "--out", tmp_path / "backup.tar")
    forget(table_site, patient="S-patient-7")
    forget(table_site, sample="S00008")
    assert restore_site(tmp_path / "backup.tar", table_site).samples == 998
    assert find_files_containing(table_site, "S00007") + find_files_containing(table_site, "S00008") == []
    assert import_files(table_site, [table_site.with_suffix(".csv")]).funnel.erased == 1


def test_restore_repairs_a_destroyed_store_and_still_keeps_erasures(table_site, tmp_path):
    back_up_site(table_site, tmp_path / "backup.tar")
    forget(table_site, patient="S-patient-7")
    save_file(table_site / "store.sqlite", "text" * 1000)
    assert restore_site(tmp_path / "backup.tar", table_site).samples == 999


def test_restore_saves_the_results_that_were_reported_after_the_backup(table_site, tmp_path):
    back_up_site(table_site, tmp_path / "backup.tar")
    _, predictions = predict_new_rows(table_site, 10)
    rows = read_csv_rows(restore_site(tmp_path / "backup.tar", table_site).later_results)
    assert [(row["sample_id"], row["call"]) for row in rows] == [(row.sample_id, row.call) for row in predictions]


@pytest.mark.parametrize(
    "damage", [lambda content: content[: len(content) // 2], lambda content: content.replace(b"S00007", b"S00008")]
)
def test_damaged_backup_is_refused_and_changes_nothing(table_site, tmp_path, damage):
    path = back_up_site(table_site, tmp_path / "backup.tar").path
    hashes = hash_files(table_site)
    with pytest.raises(InputError, match="damaged"):
        restore_site(save_file(path, damage(path.read_bytes())), table_site)
    assert hash_files(table_site) == hashes


def test_another_sites_backup_is_refused(table_site, profile_site, tmp_path):
    with pytest.raises(InputError, match="another site"):
        restore_site(back_up_site(table_site, tmp_path / "backup.tar").path, profile_site)
