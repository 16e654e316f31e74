import json
import re
import subprocess
import sys

import numpy as np

from sitekit.site.audit_log import read_audit_log
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.get_status import get_status
from sitekit_cli.simulation import simulate
from sitekit_server.run_store import RunRecord, RunStore
from tests.support.files import find_files_containing
from tests.support.processes import has_exited, run_sitekit, run_sitekit_json, wait_until

# The agent hangs inside the given round, having taken its message.
HANG_IN_ROUND = """
import time
from sitekit.training.local_trainer import LocalTrainer
compute_update = LocalTrainer.compute_update
def hang(self, weights, round_number, step_count):
    if round_number == {0}:
        print("hanging", flush=True)
        time.sleep(600)
    return compute_update(self, weights, round_number, step_count)
LocalTrainer.compute_update = hang
""".format
# The agent announces its first update, and then waits this long before it uploads the objects.
DELAY_UPLOAD = """
import time
from sitekit_client import fleet_connection
push_objects, delays = fleet_connection.push_objects, [{0}]
def delay_upload(objects, *arguments, **options):
    if delays and any(type(item).__name__ == "Array" for item in objects.values()):
        print("uploading", flush=True)
        time.sleep(delays.pop())
    return push_objects(objects, *arguments, **options)
fleet_connection.push_objects = delay_upload
""".format
# In its first three attempts at round 2, the agent fails in three ways.
SEND_BAD_UPDATES = """
from sitekit_client import aggregation_session as module
faults, train_round = ["bit", "shape", "nan"], module.AggregationSession.train_round
def train_badly(self, body, *arguments):
    fault = faults.pop() if faults and body.attempt.round == 2 else None
    response = train_round(self, body, *arguments)
    if fault == "nan":
        raise module.RefusalError(module.FailureCode.BAD_UPDATE)
    masked = {"shape": response.masked[:1], "bit": response.masked ^ 1}.get(fault, response.masked)
    return module.Response(response.body, masked)
module.AggregationSession.train_round = train_badly
"""


def simulate_copies(deployment, round_count):
    """Simulate on the sites' copies, assert that the weights are the deployed ones, and return the results."""
    copies = [deployment.directory / "copies" / name for name in deployment.sites]
    simulate(copies, deployment.directory / "simulated", TrainingSettings(seed=5, rounds=round_count))
    for site, copy in zip(deployment.sites.values(), copies, strict=True):
        actual, expected = (
            registry.load_model(registry.list_versions()[-1]) for registry in map(ModelRegistry, (site, Site(copy)))
        )
        np.testing.assert_allclose(actual.network.weights, expected.network.weights, atol=1e-6)
    return json.loads((deployment.directory / "simulated" / "results.json").read_text())


def list_contributed_rounds(site):
    return [entry.round for entry in read_audit_log(site) if "masked" in entry.fields]


def test_three_deployed_sites_give_the_simulations_matrix_and_connect_only_to_the_coordinator(deploy):
    deployment = deploy("abc", "share_local_model = true")
    environments = {
        "a": {},
        "b": {"ALL_PROXY": "socks5://127.0.0.1:9"},
        "c": {"NO_PROXY": "[::1],127.0.0.1", "no_proxy": "[::1],127.0.0.1"},
    }
    services = [
        deployment.start_coordinator(),
        *(deployment.start_agent(name, environment=environment) for name, environment in environments.items()),
    ]
    results = run_sitekit_json("coordinator", "run", deployment.hub.path, "--rounds", 4, "--seed", 5)
    assert [list(site["foreign"]) for site in results["sites"].values()] == [["b", "c"], ["a", "c"], ["a", "b"]]
    assert results["sites"] == simulate_copies(deployment, 4)["sites"]
    assert list_contributed_rounds(deployment.sites["b"]) == [1, 2, 3, 4]

    assert run_sitekit_json("coordinator", "status", deployment.hub.path)["connected"] == ["a", "b", "c"]
    assert "c: connected\nThe latest run is" in run_sitekit("coordinator", "status", deployment.hub.path).stdout
    assert re.search(
        r"The agent is connected\. Run \w+ finished: model 1 is active",
        run_sitekit("status", deployment.sites["a"].path).stdout,
    )
    assert set((deployment.directory / "agent.connections").read_text().splitlines()) == {
        f"127.0.0.1 {deployment.port}"
    }
    assert {
        line.split()[0] for line in (deployment.directory / "coordinator.connections").read_text().splitlines()
    } == {"127.0.0.1"}
    assert find_files_containing(deployment.hub.path, "MARKER0") == []

    processes = [process for service in services for process in service.get_process_tree()]
    for service in services:
        service.process.terminate()
    wait_until(lambda: all(map(has_exited, processes)), 20)
    assert not get_status(deployment.sites["a"]).federation.connected


def test_run_survives_a_killed_agent_a_killed_coordinator_and_a_missed_deadline(deploy):
    deployment = deploy("ab")
    coordinator = deployment.start_coordinator()
    deployment.start_agent("a")
    agent = deployment.start_agent("b", prelude=HANG_IN_ROUND(2))
    run = deployment.start_run("--rounds", 8, "--seed", 5)
    agent.wait_for_output("hanging").kill_process()
    agent = deployment.start_agent("b", prelude=HANG_IN_ROUND(4)).wait_for_output("hanging")
    assert (deployment.latest_run.read_record().round, get_status(deployment.sites["b"]).federation.round) == (3, 4)

    processes = coordinator.get_process_tree()
    coordinator.kill_process()
    wait_until(lambda: all(map(has_exited, processes)), 20)
    agent.kill_process()
    agent = deployment.start_agent("b", prelude=HANG_IN_ROUND(6)).wait_for_output("keeps trying")
    deployment.start_coordinator()
    agent.wait_for_output("hanging")
    run_sitekit("coordinator", "stop", deployment.hub.path)
    assert "on request" in run.wait_for_exit(1)

    agent.stop_process()
    checkpoint = deployment.latest_run.checkpoint_path.read_bytes()
    assert "b stayed away past the deadline" in deployment.start_run("--deadline", 2).wait_for_exit(1)
    assert deployment.latest_run.checkpoint_path.read_bytes() == checkpoint
    deployment.start_agent("b")
    assert "Resuming run 1 after round 5" in deployment.start_run().wait_for_exit(0)
    assert list_contributed_rounds(deployment.sites["b"]) == list(range(1, 9))
    simulate_copies(deployment, 8)


def test_bad_update_shape_or_sum_stops_the_run_and_keeps_the_checkpoint(deploy):
    deployment = deploy("ab")
    deployment.start_coordinator()
    deployment.start_agent("a")
    deployment.start_agent("b", prelude=SEND_BAD_UPDATES)
    checkpoints = set()
    for message in ("b computed a bad update", "b sent an update of the wrong shape", "bad sum"):
        assert message in deployment.start_run("--rounds", 3, "--seed", 5).wait_for_exit(1)
        checkpoints.add(deployment.latest_run.checkpoint_path.read_bytes())
    assert len(checkpoints) == 1


def test_interrupted_upload_blocks_neither_the_stop_command_nor_a_slow_retry(deploy):
    deployment = deploy("ab")
    deployment.start_coordinator()
    deployment.start_agent("a")
    agent = deployment.start_agent("b", prelude=DELAY_UPLOAD(600))
    run = deployment.start_run("--rounds", 2)
    agent.wait_for_output("uploading").kill_process()
    assert deployment.start_command("coordinator", "stop", deployment.hub.path).process.wait(30) == 0
    assert "on request" in run.wait_for_exit(1)

    deployment.start_agent("b", prelude=DELAY_UPLOAD(7)).wait_for_output("Connected")
    deployment.start_run("--deadline", 3).wait_for_exit(0)
    assert list_contributed_rounds(deployment.sites["b"]) == [1, 1, 2], "the slow upload was awaited, not repeated"


def test_new_site_without_labels_receives_and_can_be_removed(deploy):
    deployment = deploy("ab")
    deployment.start_coordinator()
    deployment.start_agent("a")
    deployment.start_agent("b")
    run_sitekit("identity", deployment.directory / "c", "--out", deployment.get_card_path("c"))
    deployment.sites["c"] = Site(deployment.directory / "c")
    run_sitekit("coordinator", "add", deployment.hub.path, deployment.get_card_path("c"))
    deployment.join_sites("c", "a")
    new_agent = deployment.start_agent("c")
    assert "b has pinned another roster, and must run `sitekit join`" in deployment.start_run(
        "--rounds", 1
    ).wait_for_exit(1)
    assert "added c" in run_sitekit("join", deployment.sites["b"].path, deployment.hub.roster_path).stdout

    assert "did not share a local model" in deployment.start_run().wait_for_exit(0)
    sites = json.loads((deployment.latest_run.path / "results.json").read_text())["sites"]
    assert [(site["contributed"], site["adapted"] is None, site["foreign"]) for site in sites.values()] == [
        (True, False, {}),
        (True, False, {}),
        (False, True, {}),
    ]
    assert "share_local_model = true" in (deployment.latest_run.path / "report.html").read_text()

    run_sitekit("coordinator", "remove", deployment.hub.path, "c")
    assert "not on the roster" in new_agent.wait_for_exit(1)


def test_different_protocol_versions_are_named_on_both_sides(deploy):
    deployment = deploy("ab")
    deployment.start_coordinator()
    deployment.start_agent("a")
    agent = deployment.start_agent(
        "b", prelude="import sitekit.federation.limits as limits; limits.PROTOCOL_VERSION = 3"
    )
    assert "b uses protocol version 3, but the coordinator uses version 2" in deployment.start_run().wait_for_exit(1)
    assert "The coordinator uses protocol version 2, but this sitekit uses version 3" in agent.output


def test_concurrent_processes_lose_no_update_of_the_run_record(deploy):
    run = RunStore.create_run(deploy("ab").hub, RunRecord("0" * 16, "", TrainingSettings(), 600))
    script = (
        "import pathlib, sys; from sitekit_server.run_store import RunStore\nfor _ in range(30): "
        "RunStore(pathlib.Path(sys.argv[1])).start_attempt()"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, run.path]) for _ in range(3)]
    assert [process.wait(100) for process in processes] == [0, 0, 0]
    assert run.read_record().attempts == 90
