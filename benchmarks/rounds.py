"""One round at 3 sites on loopback: sitekit with TLS and masks, against plain FedAvg on stock Flower SuperNodes."""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import inputs
from benchmarks.processes import COMMAND, find_free_port, measure_command, run_service, wait_until
from sitekit.system.files import write_file
from sitekit_server.hub import Hub
from sitekit_server.run_store import RunStore

_BUNDLE_CONFIG = """
[project]
name = "stock"
version = "1.0.0"
description = "Plain FedAvg"
[tool.flwr.app]
publisher = "benchmark"
fab-include = ["pyproject.toml"]
[tool.flwr.app.components]
serverapp = "benchmarks.stock_app:server_app"
clientapp = "benchmarks.stock_app:client_app"
[tool.flwr.app.config]
result_path = "{}"
"""


def time_sitekit_round(directory, sites):
    """Return the mean seconds of rounds 2 to 11. The first loads TensorFlow, and is left out on both sides."""
    hub = Hub(directory / "hub")
    card_paths = [site.with_suffix(".json") for site in sites]
    for site, card_path in zip(sites, card_paths, strict=True):
        measure_command(*COMMAND, "identity", site, "--out", card_path)
    measure_command(
        *COMMAND, "coordinator", "init", hub.path, *card_paths, "--host", "127.0.0.1", "--port", find_free_port()
    )
    with ExitStack() as services:
        services.enter_context(run_service(directory / "serve.log", *COMMAND, "coordinator", "serve", hub.path))
        for site in sites:
            measure_command(*COMMAND, "join", site, hub.roster_path)
            services.enter_context(run_service(site.with_suffix(".log"), *COMMAND, "agent", site))
        services.enter_context(
            run_service(directory / "run.log", *COMMAND, "coordinator", "run", hub.path, "--rounds", 12)
        )
        end_times = []
        for number in (1, 11):
            wait_until(lambda number=number: (run := RunStore.find_latest(hub)) and run.read_record().round >= number)
            end_times.append(time.perf_counter())
    return (end_times[1] - end_times[0]) / 10


def time_stock_round(directory, sites):
    """Return the mean seconds of a round of `stock_app`."""
    port = find_free_port()
    result_path = directory / "seconds"
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ |= {"FLWR_HOME": str(directory / "flower"), "PYTHONPATH": str(Path(__file__).parents[1])}
    write_file(
        directory / "flower" / "config.toml",
        f'[superlink]\ndefault = "here"\n[superlink.here]\naddress = "127.0.0.1:{port}"\ninsecure = true\n',
    )
    write_file(directory / "bundle" / "pyproject.toml", _BUNDLE_CONFIG.format(result_path))
    with ExitStack() as services:
        command = [
            "flower-superlink",
            "--insecure",
            "--disable-runtime-dependency-installation",
            "--host",
            "127.0.0.1",
            "--port",
            port,
        ]
        services.enter_context(run_service(directory / "superlink.log", *command, ready_text="running on"))
        for site in sites:
            command = [
                "flower-supernode",
                "--insecure",
                "--superlink",
                f"127.0.0.1:{port}",
                "--node-config",
                f'site="{site}"',
                "--host",
                "127.0.0.1",
                "--port",
                find_free_port(),
            ]
            services.enter_context(run_service(site.with_suffix(".log"), *command))
        measure_command("flwr", "run", directory / "bundle", "here")
        wait_until(result_path.exists)
    return float(result_path.read_text())


def main():
    """Print both times and their ratio."""
    with tempfile.TemporaryDirectory(prefix="sitekit-bench-") as scratch_directory:
        directory = Path(scratch_directory)
        sites = [directory / f"site-{number}" for number in range(3)]
        for number, site in enumerate(sites):
            measure_command(
                *COMMAND, "import", site, *inputs.write_hospital(directory / f"files-{number}", number, 1000)
            )
        own_seconds, stock_seconds = time_sitekit_round(directory, sites), time_stock_round(directory, sites)
        print(
            f"a round: {own_seconds:.2f} s; {own_seconds / stock_seconds:.2f} of stock Flower ({stock_seconds:.2f} s)"
        )


if __name__ == "__main__":
    main()
