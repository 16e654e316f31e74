"""The real command in a real process."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

PROJECT_DIRECTORY = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "sitekit_cli"]


def create_command(prelude):
    """Return the command with `prelude` run first in its process, to inject a fault."""
    return [sys.executable, "-c", f"{prelude}\nfrom sitekit_cli.main import main\nmain()"] if prelude else COMMAND


def run_sitekit(*arguments, expected_status=0, prelude=None, **options):
    process = subprocess.run(
        [*create_command(prelude), *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )
    assert process.returncode == expected_status, process.stdout + process.stderr
    assert "Traceback" not in process.stderr, process.stderr
    return process


def run_sitekit_json(*arguments, **options):
    return json.loads(run_sitekit(*arguments, "--json", **options).stdout)


def run_example(name, *arguments):
    interpreter = "bash" if name.endswith(".sh") else sys.executable
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    process = subprocess.run(
        [interpreter, PROJECT_DIRECTORY / "examples" / name, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment,
        timeout=400,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


class Service:
    """A long-running command, with its output in the file `log_path`."""

    def __init__(self, log_path, *arguments, prelude=None, environment=None):
        self.log_path = log_path
        with log_path.open("w") as file:
            self.process = subprocess.Popen(
                [*create_command(prelude), *map(str, arguments)],
                stdout=file,
                stderr=file,
                env=os.environ | (environment or {}),
            )

    @property
    def output(self):
        return self.log_path.read_text()

    def wait_for_output(self, text):
        with suppress(TimeoutError):
            wait_until(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output, self.output
        return self

    def wait_for_exit(self, expected_status):
        assert self.process.wait(200) == expected_status, self.output
        return self.output

    def get_process_tree(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def kill_process(self):
        self.process.kill()
        self.process.wait()

    def stop_process(self):
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill_process()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop_process()


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was false for {timeout_seconds} seconds")
        time.sleep(0.02)
    return result


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
