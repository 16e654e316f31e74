"""Time the commands, the API and the watcher, beside the last release in the same run. Name jobs to run only those."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks import inputs
from benchmarks.cohorts import DATA_DIRECTORY
from benchmarks.last_release import RELEASE_COMMAND
from benchmarks.processes import COMMAND, compare_commands, find_free_port, measure_command, run_service, wait_until

_LARGE_COUNT = 250_000
_IDLE_SECONDS = 30
_TOKEN = "benchmark"


class SpeedBenchmark:
    """The jobs, which share inputs below `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.output_path = directory / "output"

    def import_with_both(self, name, number, count):
        """Import a hospital with this checkout and with the last release, and return the two sites."""
        arguments = inputs.write_hospital(self.directory / "files" / name, number, count)
        sites = (self.directory / "current" / name, self.directory / "released" / name)
        self.compare_with_release(
            f"import, {count} spectra", ["import", sites[0], *arguments], ["import", sites[1], *arguments]
        )
        shutil.rmtree(self.directory / "files" / name)
        return sites

    def compare_with_release(self, job_name, arguments, release_arguments=None, repeat_count=1):
        """Time one command in both releases."""
        compare_commands(
            job_name,
            [*COMMAND, *arguments],
            {"the last release": [*RELEASE_COMMAND, *(release_arguments or arguments)]},
            repeat_count,
        )

    @cached_property
    def trained_sites(self):
        """A trained site of 1,000 spectra, in each release."""
        sites = self.import_with_both("small", 0, 1000)
        self.compare_with_release("train, 1000 spectra", ["train", sites[0]], ["train", sites[1]], 3)
        return sites

    @cached_property
    def plate_directory(self):
        """A new plate of 96 spots."""
        return inputs.write_hospital(self.directory / "plate", 0, 96, seed=79, first_run_index=40)[0]

    def time_scores(self):
        """Time the start, and the commands on score files."""
        self.compare_with_release("--help", ["--help"], repeat_count=5)
        for count in (3000, 30_000):
            rng = np.random.default_rng(count)
            path = self.directory / "scores.csv"
            scores = rng.beta(0.3, 0.3, count)
            np.savetxt(path, np.c_[rng.random(count) < scores, scores], "%g", ",", header="label,score", comments="")
            self.compare_with_release(
                f"calibrate --scores, {count} rows",
                ["calibrate", "--scores", path, "--out", self.output_path / "c.json"],
                repeat_count=5,
            )
            self.compare_with_release(
                f"evaluate --scores, {count} rows", ["evaluate", "--scores", path], repeat_count=5
            )

    def time_preprocess(self):
        """Time text spectra against the paper's method too, and real mzML."""
        text_paths = inputs.write_text_spectra(self.directory / "text")
        output_path = self.directory / "bins.npz"
        for count in (500, 5000):
            directory = inputs.link_files(self.directory / f"text-{count}", text_paths, count)
            arguments = ["preprocess", directory, "--out", output_path]
            baselines = {
                "the paper's method": [sys.executable, "-m", "benchmarks.paper_method", directory, output_path],
                "the last release": [*RELEASE_COMMAND, *arguments],
            }
            compare_commands(
                f"preprocess, {count} text spectra", [*COMMAND, *arguments], baselines, 3 if count < 1000 else 1
            )
        xml_paths = list(
            shutil.copytree(DATA_DIRECTORY / "mzml", self.directory / "mzml", copy_function=shutil.copyfile).iterdir()
        )
        (self.directory / "mzml").chmod(0o700)
        for count in (96, 2000):
            self.compare_with_release(
                f"preprocess, {count} real mzML",
                [
                    "preprocess",
                    inputs.link_files(self.directory / f"mzml-{count}", xml_paths, count),
                    "--out",
                    output_path,
                ],
            )

    def time_daily(self):
        """Time a cold plate, and every other command on a site of 1,000 spectra."""
        site, released_site = self.trained_sites
        options = [self.plate_directory, "--out", self.output_path / "calls.csv"]
        self.compare_with_release(
            "predict, a cold plate",
            ["predict", site, *options, "--species-confirmed"],
            ["predict", released_site, *options],
            7,
        )
        for command, *options in (
            ["status"],
            ["calibrate"],
            ["evaluate", "--out", self.output_path],
            ["monitor"],
            ["explain", "--out", self.output_path],
            ["forget", "--sample", "SYN-H00001"],
        ):
            self.compare_with_release(
                f"{command}, 1000 spectra", [command, site, *options], [command, released_site, *options]
            )
        backup_path = self.directory / "backup.tar"
        for arguments in (
            ["results", site],
            ["results", site, "--format", "hl7", "--out", self.output_path],
            ["models", "compare", site, 1, 2],
            ["backup", site, "--out", backup_path],
            ["restore", backup_path, site],
        ):
            compare_commands(" ".join(word for word in arguments if isinstance(word, str)), [*COMMAND, *arguments])

    def time_training(self):
        """Time `simulate` at 1,000 and 25,000 spectra, and `train` at 25,000."""
        for count in (334, 8334):
            sites, released_sites = zip(
                *(self.import_with_both(f"of-{count}-{number}", number, count) for number in range(3)), strict=True
            )
            self.compare_with_release(
                f"simulate, 3 sites of {count} spectra",
                ["simulate", *sites, "--out", self.output_path],
                ["simulate", *released_sites, "--out", self.output_path],
            )
        site, released_site = self.import_with_both("large", 0, 25_000)
        self.compare_with_release("train, 25000 spectra", ["train", site], ["train", released_site])

    def time_log(self):
        """Time the web app on a site of table rows, with an empty log and with 250,000 labelled results."""
        empty_site, full_site = self.directory / "empty-log", self.directory / "full-log"
        measure_command(*COMMAND, "import", empty_site, inputs.write_table(self.directory / "rows.csv", 2000, 0))
        measure_command(*COMMAND, "train", empty_site)
        shutil.copytree(empty_site, full_site)
        table = inputs.write_table(self.directory / "history.csv", _LARGE_COUNT, 1)
        compare_commands(
            f"predict, {_LARGE_COUNT} rows",
            [*COMMAND, "predict", full_site, table, "--out", self.output_path / "calls.csv"],
        )
        compare_commands(f"import, their {_LARGE_COUNT} labels", [*COMMAND, "import", full_site, "--labels", table])
        for arguments in (
            ["status"],
            ["monitor"],
            ["results", "--sample", "T1N7"],
            ["results", "--out", self.output_path / "all.csv"],
        ):
            compare_commands(
                f"{' '.join(map(str, arguments[:2]))}, {_LARGE_COUNT} results",
                [*COMMAND, arguments[0], full_site, *arguments[1:]],
            )
        plates = [
            [("files", ("plate.csv", inputs.write_table(self.directory / "plate.csv", 96, seed).read_bytes()))]
            for seed in range(2, 14)
        ]
        for name, site in (("no", empty_site), (_LARGE_COUNT, full_site)):
            with self.open_web_client(site) as client:
                seconds = {
                    "a warm plate": _take_warm_median(client.post("/api/predict", files=files) for files in plates)
                }
                for path in (
                    "/api/search",
                    "/api/search?text=N99",
                    "/api/results?sample=T2N7",
                    "/api/results?limit=1000",
                    "/api/model",
                    "/oversight",
                ):
                    seconds[path] = _take_warm_median(client.get(path) for _ in range(4))
            print(
                f"{name} logged results: " + "; ".join(f"{job} {value:.3f} s" for job, value in seconds.items()),
                flush=True,
            )

    def time_web(self):
        """Time a warm plate of spectra through the API."""
        files = [
            ("files", (str(path.relative_to(self.plate_directory)), path.read_bytes()))
            for path in self.plate_directory.rglob("*")
            if path.is_file()
        ]
        files += [("files", (f"side/{index}/sptype", b"tof")) for index in range(1000 - len(files))]
        for name, command, site in zip(
            ("this checkout", "the last release"), (COMMAND, RELEASE_COMMAND), self.trained_sites, strict=True
        ):
            with self.open_web_client(site, command) as client:
                print(
                    f"a warm plate of 1,000 files, {name}: "
                    f"{_take_warm_median(client.post('/api/predict', files=files) for _ in range(6)):.2f} s",
                    flush=True,
                )

    def time_watcher(self):
        """Measure the processor time of an idle watcher over 10,000 old runs, and its delay for a new plate."""
        directory = inputs.write_archive(self.directory / "old-runs", 10_000, self.plate_directory, samples_per_run=1)[
            0
        ]
        for path in directory.rglob("*"):
            os.utime(path, (0, time.time() - 30 * 86_400))
        with run_service(
            self.directory / "watch.log",
            *COMMAND,
            "watch",
            self.trained_sites[0],
            directory,
            "--out",
            self.directory / "watched",
            ready_text="Watching",
        ) as process:
            time.sleep(10)
            start_seconds = sum(psutil.Process(process.pid).cpu_times()[:2])
            time.sleep(_IDLE_SECONDS)
            share = (sum(psutil.Process(process.pid).cpu_times()[:2]) - start_seconds) / _IDLE_SECONDS
            shutil.copytree(self.plate_directory, directory / "new", copy_function=shutil.copyfile)
            start_time = time.perf_counter()
            wait_until((self.directory / "watched" / "new.csv").exists)
            print(
                f"watch, 10000 old runs: {share:.1%} of a core when idle; "
                f"a new plate after {time.perf_counter() - start_time:.1f} s, with --settle 5",
                flush=True,
            )

    def time_archive(self):
        """Time an import of 250,000 spectra, and a week's import on top of it."""
        site = self.directory / "archive-site"
        arguments = inputs.write_archive(self.directory / "archive", _LARGE_COUNT, self.plate_directory)
        compare_commands(f"import, {_LARGE_COUNT} spectra", [*COMMAND, "import", site, *arguments])
        compare_commands(f"status, {_LARGE_COUNT} spectra", [*COMMAND, "status", site])
        for week in range(3):
            arguments = inputs.write_hospital(
                self.directory / f"week-{week}", 0, 200, seed=80 + week, first_run_index=50 + 3 * week
            )
            compare_commands(
                f"import, 200 spectra into {_LARGE_COUNT}",
                [*COMMAND, "import", site, *arguments],
                {"an empty site": [*COMMAND, "import", self.directory / f"empty-{week}", *arguments]},
            )

    @contextmanager
    def open_web_client(self, site, command=COMMAND):
        """Serve `site`, and yield a client for it."""
        port = find_free_port()
        os.environ["SITEKIT_TOKEN"] = _TOKEN
        with (
            run_service(self.directory / "serve.log", *command, "serve", site, "--port", port, ready_text="Open"),
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", headers={"Authorization": f"Bearer {_TOKEN}"}, timeout=120
            ) as client,
        ):
            yield client


def _take_warm_median(responses):
    return statistics.median([response.raise_for_status().elapsed.total_seconds() for response in responses][1:])


def main():
    """Run the jobs that the arguments name, or all."""
    job_names = [name.removeprefix("time_") for name in vars(SpeedBenchmark) if name.startswith("time_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=job_names)
    selected_names = parser.parse_args().jobs or job_names
    with tempfile.TemporaryDirectory(prefix="sitekit-bench-") as directory:
        benchmark = SpeedBenchmark(Path(directory))
        for name in selected_names:
            getattr(benchmark, f"time_{name}")()


if __name__ == "__main__":
    main()
