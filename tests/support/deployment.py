"""A real federation on loopback."""

import itertools
import shutil

from sitekit.site.directory import Site
from sitekit_client.enrollment import create_identity, join_federation
from sitekit_server.hub import Hub
from sitekit_server.run_store import RunStore
from tests.support.files import save_file
from tests.support.processes import Service, find_free_port
from tests.support.tables import create_table_site

# Python's audit events show every connection and name lookup, in every process that is started.
_CONNECTION_LOGGER = """
import os, sys
def log_connection(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        with open(os.environ["CONNECTION_LOG"], "a") as file:
            print(*(arguments[1][:2] if event == "socket.connect" else arguments[:2]), file=file)
sys.addaudithook(log_connection)
"""


class Deployment:
    """Each site has an untouched copy below `copies`. With two sites, both consent to that."""

    def __init__(self, directory, exit_stack, names, settings=""):
        self.directory = directory
        self.port = find_free_port()
        self._exit_stack = exit_stack
        self._log_numbers = itertools.count()
        self.sites = {
            name: self.create_member(name, settings + "\nminimum_contributors = 2" * (len(names) == 2))
            for name in names
        }
        self.hub = Hub.create_directory(
            directory / "hub", [self.get_card_path(name) for name in names], "127.0.0.1", self.port
        )
        self.join_sites(*names)
        save_file(directory / "hooks" / "sitecustomize.py", _CONNECTION_LOGGER)

    def create_member(self, name, settings=""):
        site = Site(create_table_site(self.directory / name, 150 + ord(name), ord(name), prefix="MARKER", signal=1))
        save_file(site.settings_path, f"{settings}\n# settings")
        shutil.copytree(site.path, self.directory / "copies" / name)
        create_identity(site, self.get_card_path(name))
        return site

    def get_card_path(self, name):
        return self.directory / f"{name}.json"

    def join_sites(self, *names):
        return [join_federation(self.sites[name], self.hub.roster_path) for name in names]

    def start_command(self, *arguments, role="coordinator", prelude=None, environment=None):
        hooks = {
            "PYTHONPATH": str(self.directory / "hooks"),
            "CONNECTION_LOG": str(self.directory / f"{role}.connections"),
        }
        log_path = self.directory / f"{next(self._log_numbers)}.log"
        return self._exit_stack.enter_context(
            Service(log_path, *arguments, prelude=prelude, environment=hooks | (environment or {}))
        )

    def start_coordinator(self):
        return self.start_command("coordinator", "serve", self.hub.path).wait_for_output("is serving")

    def start_agent(self, name, **options):
        return self.start_command("agent", self.directory / name, role="agent", **options)

    def start_run(self, *options):
        return self.start_command("coordinator", "run", self.hub.path, *options)

    @property
    def latest_run(self):
        return RunStore.find_latest(self.hub)
