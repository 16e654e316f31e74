import resource
import shutil
import signal
import sqlite3

import pytest

from sitekit.site.directory import Site
from sitekit.synthetic.hospitals import DEMO_HOSPITALS
from sitekit.workflows.import_data import import_files
from sitekit.workflows.open_site import create_site
from tests.support.files import query_store, save_file
from tests.support.processes import Service, has_exited, run_sitekit, run_sitekit_json, wait_until
from tests.support.spectra import write_bruker_spot
from tests.support.tables import write_feature_table


def test_repeated_import_adds_nothing_and_reads_no_file(import_into_site, tmp_path, monkeypatch):
    run = tmp_path / "run"
    write_bruker_spot(run, "a")
    save_file(write_bruker_spot(run, "b", 1) / "fid", "")
    first = import_into_site(run, labels="id,label\na,R\n")
    with monkeypatch.context() as patch:
        patch.setattr("sitekit.readers.sources.read_acquisition", None)
        second = import_into_site(run, labels="id,label\na,R\n")
    assert (second.added, second.import_number, second.funnel, second.refused) == (0, None, first.funnel, first.refused)
    write_bruker_spot(run, "b", 1)
    assert import_into_site(shutil.move(run, tmp_path / "moved")).added == 1


def test_killed_import_loses_and_duplicates_nothing(tmp_path):
    run, labels, site = tmp_path / "run", tmp_path / "labels.csv", create_site(tmp_path / "site").path
    next(iter(DEMO_HOSPITALS)).write_runs(run, labels, 1500, seed=5)
    with Service(tmp_path / "log", "import", site, run, "--labels", labels) as service:
        wait_until(lambda: query_store(site, "SELECT count(*) FROM spectra")[0][0])
        processes = service.get_process_tree()
        service.kill_process()
    assert service.process.returncode == -signal.SIGKILL
    wait_until(lambda: all(map(has_exited, processes)), 20)
    assert query_store(site, "PRAGMA integrity_check") == [("ok",)]
    assert "interrupted" in run_sitekit_json("status", site)["next_step"]
    assert import_files(site, labels=labels).added == 0, "the spectra have not yet passed that import's species filter"
    report = run_sitekit_json("import", site, run, "--labels", labels)
    assert 0 < report["already_imported"] < 1500
    assert query_store(site, "SELECT count(*), count(DISTINCT sample_id), count(DISTINCT import_id) FROM spectra") == [
        (1500, 1500, 1)
    ]
    assert (report["added"], report["samples_without_label"]) == (1500, 0)


def test_full_disk_leaves_the_store_intact(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    site, table = tmp_path / "site", write_feature_table(tmp_path / "table.csv", 5000)
    assert "disk" in run_sitekit("import", site, table, expected_status=1, preexec_fn=limit_file_size).stderr
    assert query_store(site, "PRAGMA integrity_check") == [("ok",)]
    assert run_sitekit_json("import", site, table)["added"] == 5000


def test_second_writer_waits_for_the_first(tmp_path):
    site = create_site(tmp_path / "site")
    with site.acquire_write_lock():
        service = Service(
            tmp_path / "log", "import", site.path, write_feature_table(tmp_path / "table.csv", 10)
        ).wait_for_output("Waiting")
        assert query_store(site.path, "SELECT * FROM spectra") == []
    assert "10 samples added" in service.wait_for_exit(0)


def test_commit_syncs_the_journals_deletion(table_site):
    with Site(table_site).open_database() as database:
        assert database.fetch_value("PRAGMA synchronous") == 3


def test_log_cannot_be_updated(profile_site):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        query_store(profile_site, "UPDATE predictions SET call = 'MSSA'")
