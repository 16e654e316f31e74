import base64
import os
import socket
import ssl

import httpx
import pytest
from flwr.proto.control_pb2 import RegisterNodeRequest
from flwr.supercore.control import ControlHttpClient

from sitekit.federation.roster import CARD_FORMAT
from sitekit_calibration.errors import InputError
from sitekit_client.enrollment import join_federation
from sitekit_server.hub import Hub
from sitekit_server.superlink import PUBLIC_KEY_HEADER, start_superlink
from tests.support.files import save_file
from tests.support.processes import run_sitekit, run_sitekit_json

ADVANCE_CLOCK = """
import datetime
import sitekit.federation
from flwr.supernode import node_auth_http_interceptor
from sitekit_client import connection_errors
class FastClock(datetime.datetime):
    now = classmethod(lambda cls, zone=datetime.UTC: datetime.datetime.now(zone) + datetime.timedelta(seconds=90))
connection_errors.datetime, node_auth_http_interceptor.now = FastClock, FastClock.now
"""


def test_public_port_passes_only_fleet_calls_of_roster_keys_within_limits(deploy):
    deployment = deploy("ab")
    deployment.start_coordinator()
    key_header = {
        PUBLIC_KEY_HEADER: base64.b64encode(CARD_FORMAT.read(deployment.get_card_path("a")).node_key.encode()).decode()
    }
    trust = ssl.create_default_context(cadata=deployment.hub.read_endpoint().authority)
    with httpx.Client(
        base_url=f"https://127.0.0.1:{deployment.port}", verify=trust, headers={"content-type": "application/protobuf"}
    ) as client:
        for path in (
            "/v1/control/start-run",
            "/v1/fleet/get-fab",
            "/v1/fleet/register-node",
            "/v1/fleet/%2e%2e/control/start-run",
            "/docs",
        ):
            assert client.post(path, headers=key_header).status_code == 404
        assert client.post("/v1/fleet/pull-messages").status_code == 403
        assert client.post("/v1/fleet/pull-messages", headers=key_header).status_code == 401
        assert client.post("/v1/fleet/pull-messages", headers=key_header, content=bytes(200_000)).status_code == 413


def test_superlink_refuses_control_and_superexec_calls_without_their_secrets(deploy, monkeypatch):
    deployment = deploy("ab")
    monkeypatch.setattr(os, "environ", os.environ.copy())
    card = CARD_FORMAT.read(deployment.get_card_path("a"))
    with start_superlink(deployment.hub) as superlink:
        with (
            ControlHttpClient.from_server_address(superlink.address, False, superlink.authority.encode(), []) as client,
            pytest.raises(httpx.HTTPStatusError, match="401"),
        ):
            client.RegisterNode(RegisterNodeRequest(public_key=card.node_key.encode()))
        with httpx.Client(
            base_url=f"https://{superlink.address}",
            verify=ssl.create_default_context(cadata=superlink.authority),
            headers={"content-type": "application/protobuf"},
        ) as client:
            assert [
                client.post(path).status_code for path in ("/v1/control/start-run", "/v1/runtime/acquire-task")
            ] == [401] * 2
        assert superlink.register_node(card) > 0
        assert [path.stat().st_mode & 0o077 for path in deployment.hub.runtime_directory.glob("*.[ts][oe][kc]*")] == [
            0,
            0,
        ]


def test_each_connection_failure_is_named_and_renewal_keeps_the_federation(deploy):
    deployment = deploy("ab")
    hub = deployment.hub
    with socket.create_server(("127.0.0.1", deployment.port)):
        assert (
            f"Port {deployment.port} is busy" in run_sitekit("coordinator", "serve", hub.path, expected_status=1).stderr
        )
    deployment.start_coordinator()
    assert "clock is 9" in deployment.start_agent("a", prelude=ADVANCE_CLOCK).wait_for_exit(1)

    stranger = deployment.create_member("x")
    other_hub = Hub.create_directory(
        deployment.directory / "other", [deployment.get_card_path(name) for name in "xa"], "127.0.0.1", deployment.port
    )
    join_federation(stranger, other_hub.roster_path)
    assert "not signed by the federation's CA" in deployment.start_agent("x").wait_for_exit(1)
    authorities = [owner.read_endpoint().authority.replace("\n", "\\n") for owner in (other_hub, hub)]
    join_federation(
        stranger,
        save_file(deployment.directory / "forged.json", other_hub.roster_path.read_text().replace(*authorities)),
    )
    assert "does not know this site's key" in deployment.start_agent("x").wait_for_exit(1)

    hub.renew_certificate(valid_days=-1)
    assert "expired" in run_sitekit("coordinator", "serve", hub.path, expected_status=1).stderr
    assert "has expired" in deployment.start_agent("a").wait_for_exit(1)
    run_sitekit("coordinator", "renew", hub.path)
    deployment.start_agent("a").wait_for_output("Connected")


def test_private_keys_are_private(deploy):
    deployment = deploy("ab")
    key_paths = [*deployment.sites["a"].key_directory.iterdir(), *(deployment.hub.path / "keys").iterdir()]
    assert sum(b"PRIVATE KEY" in path.read_bytes() for path in key_paths) == 4
    assert all(path.stat().st_mode & 0o077 == 0 for path in key_paths)
    assert "PRIVATE" not in deployment.get_card_path("a").read_text() + deployment.hub.roster_path.read_text()


def test_join_checks_the_fingerprint_and_membership(deploy):
    deployment = deploy("ab")
    with pytest.raises(InputError, match="Do not join"):
        join_federation(deployment.sites["a"], deployment.hub.roster_path, "0000")
    with pytest.raises(InputError, match="not on the roster"):
        join_federation(deployment.create_member("x"), deployment.hub.roster_path)


@pytest.mark.parametrize(
    ("names", "settings", "expected"),
    [
        ("ab", "# defaults", "minimum_contributors = 2"),
        ("ab", "minimum_contributors = 2", "each can work out"),
        ("ab", "epsilon = 8", None),
        ("abc", "# defaults", None),
    ],
)
def test_join_warns_about_two_sites_only_when_it_applies(deploy, names, settings, expected):
    deployment = deploy(names)
    save_file(deployment.sites["a"].settings_path, settings)
    caution = run_sitekit_json("join", deployment.sites["a"].path, deployment.hub.roster_path)["caution"]
    assert expected in caution if expected else caution == ""
