"""Describe the public interface of the installed sitekit: options, JSON keys, CSV columns and the Python API.

Run `python -m tests.compatibility.interface FIXTURES OUTPUT.json` under a release to snapshot it. FIXTURES is an
extracted copy of the stored fixtures, which this modifies.
"""

import contextlib
import inspect
import io
import json
import sys
from pathlib import Path

from typer.main import get_command

import sitekit
from sitekit_cli.main import app

COMMAND_LINES = [
    "preprocess plate --out bins.npz",
    "import new-site plate --labels plate-labels.csv",
    "import table --labels corrections.csv",
    "status profile",
    "predict profile plate --out calls.csv",
    "monitor alarmed",
    "calibrate table",
    "calibrate --scores scores.csv --out new-calibration.json",
    "evaluate table",
    "evaluate --scores scores.csv --calibration calibration.json",
    "models list profile",
    "models activate profile 1",
    "models rollback profile",
    "models export table --out new-export",
    "audit table",
    "train table --rounds 2",
    "compare table --only logistic-regression --by-year",
    "explain table",
    "forget table --sample S00001",
    "split new-rows.csv --out shares --sites 2",
    "simulate a b --out report --rounds 2",
    "identity table --out card.json",
    "join a hub/federation.json",
    "coordinator status hub",
    "coordinator renew hub",
    "coordinator add hub card.json",
    "coordinator remove hub table",
    "coordinator stop hub",
    "coordinator init new-hub a.json b.json --host 127.0.0.1 --port 9443",
]


def list_options(command, name=""):
    for parameter in command.params:
        spellings = parameter.opts if parameter.param_type_name == "option" else ["ARGUMENT"]
        yield from (f"{name} {spelling}".strip() for spelling in spellings)
    for child_name, child in getattr(command, "commands", {}).items():
        yield from list_options(child, f"{name} {child_name}")


def list_key_paths(value, prefix=""):
    if isinstance(value, dict):
        for key, child in value.items():
            yield f"{prefix}.{key}"
            yield from list_key_paths(child, f"{prefix}.{key}")
    elif isinstance(value, list):
        for child in value:
            yield from list_key_paths(child, f"{prefix}[]")


def run_json_command(command_line):
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with contextlib.redirect_stdout(output):
        app([*command_line.split(), "--json"], standalone_mode=False)
    output.seek(0)
    return json.load(output)


def describe_interface(fixture_directory):
    interface = {"options": sorted(set(list_options(get_command(app))))}
    with contextlib.chdir(fixture_directory):
        for command_line in COMMAND_LINES:
            interface[command_line] = sorted(set(list_key_paths(run_json_command(command_line))))
        for name in ("calls.csv", "new-site/last-import.csv"):
            interface[name] = Path(name).read_text().splitlines()[0].split(",")
    for name in sitekit.__all__:
        member = getattr(sitekit, name)
        if name == "Call":
            interface["sitekit.Call"] = [f"{call.name}={call.value}" for call in member]
        elif name != "InputError":
            interface[f"sitekit.{name}"] = list(inspect.signature(member).parameters)
    return interface


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(describe_interface(sys.argv[1]), indent=0) + "\n")
