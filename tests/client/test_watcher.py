import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from sitekit.storage.results import ResultFilter
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.delete_data import forget
from sitekit.workflows.get_status import get_status
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit_calibration.policy import Policy
from tests.support.files import find_files_containing, read_csv_rows, save_file
from tests.support.hl7_messages import MllpListener, parse_oru
from tests.support.processes import Service, find_free_port, run_sitekit, wait_until
from tests.support.spectra import copy_bruker_spot, create_spectrum, format_text_spectrum


@dataclass
class WatcherSetup:
    site: Path
    directory: Path
    output_directory: Path

    def start_watcher(self, *options, settle_seconds=0.3):
        return Service(
            self.site.parent / "watch.log",
            "watch",
            self.site,
            self.directory,
            "--out",
            self.output_directory,
            "--settle",
            settle_seconds,
            *options,
        ).wait_for_output("Watching")

    def read_calls(self, run_name):
        try:
            return [row["call"] for row in read_csv_rows(self.output_directory / f"{run_name}.csv")]
        except FileNotFoundError:
            return None

    def wait_for_calls(self, run_name, *expected):
        with suppress(TimeoutError):
            wait_until(lambda: self.read_calls(run_name) == list(expected), 30)
        assert self.read_calls(run_name) == list(expected), (self.site.parent / "watch.log").read_text()

    def list_outputs(self):
        return sorted(path.name for path in self.output_directory.iterdir())

    def list_logged_calls(self):
        return [(result.sample_id, result.call) for result in list_results(self.site, ResultFilter())]


@pytest.fixture
def setup(unused_profile_site, tmp_path):
    (tmp_path / "instrument").mkdir()
    return WatcherSetup(unused_profile_site, tmp_path / "instrument", tmp_path / "out")


@pytest.fixture
def add_sample(setup, clear_samples):
    return lambda run_path, sample_id, call="MSSA", spot="A1": copy_bruker_spot(
        clear_samples[call], setup.directory / run_path, sample_id, spot
    )


def test_later_spots_update_a_run_and_a_restart_neither_misses_nor_repeats(setup, add_sample):
    add_sample("2026/plate", "a")
    with setup.start_watcher("--species-confirmed") as watcher:
        setup.wait_for_calls("2026__plate", "MSSA")
        add_sample("2026/plate", "b", "MRSA", "A2")
        watcher.wait_for_output("2 samples")
        time.sleep(0.5)
        watcher.kill_process()
    assert (setup.output_directory / "2026__plate.csv").stat().st_mode & 0o007 == 0
    (setup.output_directory / "2026__plate.csv").unlink()
    add_sample("while-away", "c")
    with setup.start_watcher("--species-confirmed"):
        setup.wait_for_calls("while-away", "MSSA")
    assert setup.list_outputs() == ["while-away.csv"]
    assert setup.list_logged_calls() == [("a", "MSSA"), ("b", "MRSA"), ("c", "MSSA")]


def test_file_is_read_only_once_it_stops_changing_and_a_lost_share_is_survived(setup):
    text = format_text_spectrum(create_spectrum())
    with setup.start_watcher(settle_seconds=2) as watcher:
        setup.directory.rmdir()
        watcher.wait_for_output("keeps trying")
        for part_count in range(1, 13):
            save_file(setup.directory / "texts" / "a.txt", text[: len(text) * part_count // 12])
            time.sleep(0.3)
            assert setup.list_outputs() == []
        setup.wait_for_calls("texts", "await-ast")


def test_run_waits_for_its_identifications_and_nested_runs_do_not_share_them(setup, add_sample, tmp_path):
    add_sample("monday/plate", "a")
    add_sample("tuesday/plate", "b")
    save_file(tmp_path / "species" / "plate.csv", "spot,species\nA1,S. aureus\n")
    with setup.start_watcher("--identifications", tmp_path / "species") as watcher:
        watcher.wait_for_output("tuesday__plate is waiting")
        assert setup.list_outputs() == []
        save_file(tmp_path / "species" / "monday__plate.csv", "spot,species\nA1,S. aureus\n")
        setup.wait_for_calls("monday__plate", "MSSA")
        assert setup.list_outputs() == ["monday__plate.csv"]


def test_deleted_identifications_do_not_turn_another_species_into_a_call(setup, add_sample):
    add_sample("run", "a")
    path = save_file(setup.directory / "run" / "identifications.csv", "id,species\na,S. epidermidis\n")
    with setup.start_watcher("--species-confirmed"):
        setup.wait_for_calls("run", "invalid")
        path.unlink()
        add_sample("run", "b", spot="A2")
        setup.wait_for_calls("run", "invalid", "await-ast")


def test_bad_identifications_replace_the_calls_with_an_error_until_they_are_fixed(setup, add_sample):
    add_sample("run", "a")
    path = save_file(setup.directory / "run" / "identifications.csv", "id,species\na,S. aureus\n")
    with setup.start_watcher():
        setup.wait_for_calls("run", "MSSA")
        save_file(path, "not a table of species")
        wait_until(lambda: setup.list_outputs() == ["run.error.txt"], 30)
        save_file(path, "id,species\na,Staphylococcus aureus\n")
        wait_until(lambda: setup.list_outputs() == ["run.csv"], 30)
    assert setup.list_logged_calls() == [("a", "MSSA")]


def test_replaced_daily_file_does_not_change_earlier_results(setup, add_sample, tmp_path):
    add_sample("monday", "a")
    path = save_file(tmp_path / "today.csv", "id,species\na,S. aureus\n")
    with setup.start_watcher("--identifications", path):
        setup.wait_for_calls("monday", "MSSA")
        calibrate(setup.site, Policy(major_limit=0.1), activate=True)
        add_sample("tuesday", "b", "MRSA")
        save_file(path, "id,species\nb,S. aureus\n")
        setup.wait_for_calls("tuesday", "MRSA")
    assert [(result.sample_id, result.model) for result in list_results(setup.site, ResultFilter())] == [
        ("a", 1),
        ("b", 2),
    ]


def test_shared_file_of_spots_is_used_for_one_run_only(setup, add_sample, tmp_path):
    add_sample("monday", "a")
    with setup.start_watcher("--identifications", save_file(tmp_path / "today.csv", "spot,species\nA1,S. aureus\n")):
        setup.wait_for_calls("monday", "MSSA")
        add_sample("tuesday", "b")
        wait_until(lambda: setup.list_outputs() == ["monday.csv", "tuesday.error.txt"], 30)
        save_file(tmp_path / "today.csv", "spot,species\nA1,E. coli\n")
        setup.wait_for_calls("tuesday", "invalid")
    assert setup.list_logged_calls() == [("a", "MSSA"), ("b", "invalid")]


def test_unwritable_result_does_not_block_later_runs(setup, add_sample):
    add_sample("first", "a")
    add_sample("second", "b")
    (setup.output_directory / "first.csv").mkdir(parents=True)
    with setup.start_watcher("--species-confirmed"):
        setup.wait_for_calls("second", "MSSA")
    assert "first.error.txt" in setup.list_outputs()


def test_first_start_takes_old_runs_only_on_request(setup, add_sample):
    add_sample("old", "a")
    for path in setup.directory.rglob("*"):
        os.utime(path, (0, time.time() - 3 * 86_400))
    add_sample("recent", "b")
    with setup.start_watcher("--species-confirmed"):
        setup.wait_for_calls("recent", "MSSA")
        time.sleep(1)
    assert setup.list_outputs() == ["recent.csv"]
    with setup.start_watcher("--species-confirmed", "--all-runs"):
        setup.wait_for_calls("old", "MSSA")


def test_erased_id_is_not_in_the_watchers_state(setup, add_sample, tmp_path):
    add_sample("Erase7", "Erase7")
    save_file(setup.directory / "Erase7" / "identifications.csv", "id,species\nErase7,S. aureus\n")
    with setup.start_watcher():
        setup.wait_for_calls("Erase7", "MSSA")
        import_files(setup.site, labels=save_file(tmp_path / "labels.csv", "id,patient,label\nErase7,p1,S\n"))
        forget(setup.site, patient="p1")
    assert find_files_containing(setup.site, "erase7") == []


def test_hl7_directory_gets_each_result_and_its_correction(setup, add_sample, tmp_path):
    add_sample("run", "a")
    with setup.start_watcher("--species-confirmed", "--hl7", tmp_path / "hl7"):
        setup.wait_for_calls("run", "MSSA")
        save_file(setup.directory / "run" / "identifications.csv", "id,species\na,E. coli\n")
        wait_until(lambda: len(list(tmp_path.glob("hl7/*.hl7"))) == 2, 30)
    assert [parse_oru(path.read_bytes())[1].obr_25.value for path in sorted(tmp_path.glob("hl7/*.hl7"))] == ["P", "C"]


def test_mllp_queue_survives_an_absent_hanging_and_rejecting_listener_and_a_kill(setup, add_sample):
    save_file(setup.site / "site.toml", "species_confirmed = true\n[hl7]\ntimeout_seconds = 0.5\n")
    for spot, sample_id in enumerate("abc", 1):
        add_sample("run", sample_id, spot=f"A{spot}")
    port = find_free_port()
    options = ("--mllp", f"127.0.0.1:{port}")
    messages = []
    with setup.start_watcher(*options) as watcher:
        watcher.wait_for_output("stay queued")
        with MllpListener(port, messages, lambda _: None):
            wait_until(lambda: len(messages) >= 2, 30)
            watcher.kill_process()
    with (
        MllpListener(port, messages, lambda sample_id: "AR" if sample_id == "b" else "AA"),
        setup.start_watcher(*options),
    ):
        wait_until(lambda: [entry.state for entry in get_status(setup.site).undelivered] == ["rejected"], 30)
    assert [sample_id for _, sample_id, _ in dict.fromkeys(messages)] == ["a", "b", "c"], (
        "each result has one control id"
    )
    assert f"b to 127.0.0.1:{port}: rejected (AR Unknown order)" in run_sitekit("status", setup.site).stdout
    with MllpListener(port, resent := []), setup.start_watcher(*options, "--resend-rejected"):
        wait_until(lambda: not get_status(setup.site).undelivered, 30)
    assert resent == [messages[-2]]
