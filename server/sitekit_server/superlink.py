"""Flower's SuperLink and SuperExec as child processes on loopback, closed to other local users by two secrets."""

import hashlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from flwr.cli.build import build_fab_from_disk
from flwr.common.serde import fab_to_proto, user_config_to_proto
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.supercore.constant import FLEET_HTTP_PUBLIC_KEY_HEADER
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.fab import Fab

from sitekit.federation.roster import PublicIdentity
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit_calibration.errors import InputError
from sitekit_server.certificates import CertificateAuthority
from sitekit_server.flower_patches import CONTROL_TOKEN_FILE_NAME
from sitekit_server.hub import Hub

PUBLIC_KEY_HEADER: str = FLEET_HTTP_PUBLIC_KEY_HEADER
_START_TIMEOUT_SECONDS = 90
# The bundle holds no code. It only names the installed ServerApp, and no site ever fetches it.
_BUNDLE_CONFIG = """\
[project]
name = "sitekit-run"
version = "1.0.0"
description = "Names the installed ServerApp"

[tool.flwr.app]
publisher = "sitekit"
fab-include = ["pyproject.toml"]

[tool.flwr.app.components]
serverapp = "sitekit_server.deployed_app:app"
clientapp = "unused:app"

[tool.flwr.app.config]
hub = ""
run = ""
service = 0
"""


@dataclass(frozen=True)
class SuperLink:
    """A running SuperLink at `address`, whose certificate `authority` has signed."""

    hub: Hub
    address: str
    authority: str
    control_token: str = field(repr=False)
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    def register_node(self, card: PublicIdentity) -> int:
        """Admit the node key of `card`, and return its node id."""
        with self._open_control_client() as control:
            return int(control.RegisterNode(RegisterNodeRequest(public_key=card.node_key.encode())).node_id)

    def start_run(self, run_directory: Path) -> None:
        """Start the installed ServerApp for `run_directory`."""
        bundle_directory = self.hub.runtime_directory / "bundle"
        write_file(bundle_directory / "pyproject.toml", _BUNDLE_CONFIG)
        bundle = build_fab_from_disk(bundle_directory)
        config = user_config_to_proto(
            {"hub": str(self.hub.path.resolve()), "run": str(run_directory.resolve()), "service": os.getpid()}
        )
        with self._open_control_client() as control:
            control.StartRun(
                StartRunRequest(
                    fab=fab_to_proto(Fab(hashlib.sha256(bundle).hexdigest(), bundle, {})), override_config=config
                )
            )

    def require_running(self) -> None:
        """Raise `InputError` if a child process has exited."""
        if any(process.poll() is not None for process in self.processes):
            raise InputError(f"Flower's SuperLink stopped. The cause is in {self.hub.path / 'superlink.log'}.")

    def _open_control_client(self) -> ControlHttpClient:
        client = ControlHttpClient.from_server_address(self.address, False, self.authority.encode(), [])
        authorization = {"Authorization": f"Bearer {self.control_token}"}
        client._client.event_hooks["request"].append(lambda request: request.headers.update(authorization))
        return client


@contextmanager
def start_superlink(hub: Hub) -> Iterator[SuperLink]:
    """Run the SuperLink for the block. Its state is in memory, and its certificate and secrets last for this start."""
    directory = hub.runtime_directory.resolve()
    shutil.rmtree(directory, ignore_errors=True)
    authority = CertificateAuthority.generate_authority()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    superlink = SuperLink(hub, f"127.0.0.1:{port}", authority.pem, secrets.token_urlsafe(32))
    files: dict[str, str | bytes] = {
        "authority.pem": authority.pem,
        "loopback.pem": authority.issue_certificate("127.0.0.1", 3650),
        CONTROL_TOKEN_FILE_NAME: superlink.control_token,
        "superexec.secret": secrets.token_urlsafe(32),
    }
    for name, content in files.items():
        write_file(directory / name, content, mode=PRIVATE_MODE)
    secret_option = f"--superexec-auth-secret-file={directory / 'superexec.secret'}"
    superlink_command = [
        sys.executable,
        "-m",
        "sitekit_server.flower_patches",
        "--host=127.0.0.1",
        f"--port={port}",
        "--enable-supernode-auth",
        "--disable-runtime-dependency-installation",
        "--isolation=process",
        secret_option,
        f"--ssl-ca-certfile={directory / 'authority.pem'}",
        f"--ssl-certfile={directory / 'loopback.pem'}",
        f"--ssl-keyfile={directory / 'loopback.pem'}",
    ]
    superexec_command = [
        "flower-superexec",
        f"--runtime-api-address={superlink.address}",
        f"--root-certificates={directory / 'authority.pem'}",
        f"--parent-pid={os.getpid()}",
        secret_option,
    ]
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"  # the coordinator connects only to itself
    search_path = sysconfig.get_path("scripts") + os.pathsep + os.environ.get("PATH", "")
    environment = os.environ | {
        "PATH": search_path,
        "FLWR_HOME": str(directory / "flower"),
        "FLWR_LOG_LEVEL": "WARNING",
    }
    with (hub.path / "superlink.log").open("wb") as log, ExitStack() as cleanup:
        for command in (superlink_command, superexec_command):
            process = subprocess.Popen(
                command,
                env=environment,
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            cleanup.callback(_kill_process_tree, process)
            superlink.processes.append(process)
            _wait_for_port(superlink, port)
        yield superlink


def _wait_for_port(superlink: SuperLink, port: int) -> None:
    for _ in range(_START_TIMEOUT_SECONDS * 10):
        superlink.require_running()
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.1)
    raise InputError(f"Flower's SuperLink did not start in {_START_TIMEOUT_SECONDS} seconds.")


def _kill_process_tree(process: subprocess.Popen[bytes]) -> None:
    """Kill `process` and its descendants, none of which holds state that is not in a checkpoint."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in reversed([root, *root.children(recursive=True)]):
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()
