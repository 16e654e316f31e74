"""Wall time and peak memory of whole commands, and services that run beside a measurement."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

COMMAND = [Path(sys.executable).with_name("sitekit")]


@dataclass(frozen=True, order=True)
class Cost:
    """The wall time of a command, and the peak memory of all its processes."""

    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure_command(*command):
    """Run `command` once, and return its cost."""
    peak_bytes = 0
    has_ended = threading.Event()

    def sample_memory():
        nonlocal peak_bytes
        while not has_ended.wait(0.1):
            with suppress(psutil.Error):
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in list_process_tree(process)))

    start_time = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    threading.Thread(target=sample_memory).start()
    output, _ = process.communicate()
    has_ended.set()
    if process.returncode not in (0, 3):
        raise RuntimeError(f"{command} failed:\n{output[-3000:]}")
    return Cost(time.perf_counter() - start_time, peak_bytes / 1e6)


def compare_commands(job_name, command, baselines=None, repeat_count=1):
    """Print the median cost of `command` and of each of `baselines`, which take turns, and the ratios of time."""
    commands = {"": command} | (baselines or {})
    runs = [[measure_command(*arguments) for arguments in commands.values()] for _ in range(repeat_count)]
    own_cost, *costs = (sorted(column)[repeat_count // 2] for column in zip(*runs, strict=True))
    comparisons = [
        f"{own_cost.seconds / cost.seconds:.2f} of {name} ({cost})"
        for name, cost in zip(baselines or {}, costs, strict=True)
    ]
    print("; ".join([f"{job_name}: {own_cost}", *comparisons]), flush=True)


def list_process_tree(process):
    """Return `process` and its descendants."""
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


@contextmanager
def run_service(log_path, *command, ready_text=""):
    """Run `command` for the block, which starts once its output has `ready_text`."""
    with log_path.open("w") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file)
    try:
        wait_until(lambda: ready_text in log_path.read_text())
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in list_process_tree(process):
                member.kill()
        process.wait()


def wait_until(condition, timeout_seconds=300):
    """Poll `condition` until it is true."""
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"the condition was false for {timeout_seconds} seconds")
        time.sleep(0.02)


def find_free_port():
    """Return a loopback port that is not in use."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
