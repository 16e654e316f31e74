"""`simulate`: the deployed ServerApp and ClientApps, with their masks and audit, in one process."""

import logging
import math
import secrets
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path

from flwr.app import Context, RecordDict

from sitekit.analysis.repeats import SimulationResult
from sitekit.federation.identity import Identity
from sitekit.federation.limits import MAX_SITES
from sitekit.federation.requests import RunConfig
from sitekit.federation.results import FederationResults
from sitekit.federation.roster import Roster
from sitekit.reports.federation import write_federation_report
from sitekit.site.directory import Site
from sitekit.storage.spectra import list_digests
from sitekit.training.network_spec import NETWORKS
from sitekit.training.settings import MAX_SEED, TrainingSettings
from sitekit.training.state import TrainingState
from sitekit.training.strategies import STRATEGIES
from sitekit.workflows.open_site import open_site
from sitekit.workflows.repartition_site import create_repartitioned_copy
from sitekit_calibration.errors import InputError
from sitekit_client.client_app import create_client_app, deliver_message
from sitekit_client.request_handlers import Participant
from sitekit_client.run_session import SimulationOptions
from sitekit_server.broadcaster import Broadcaster
from sitekit_server.in_process_grid import InProcessGrid
from sitekit_server.orchestrator import Orchestrator
from sitekit_server.server_app import create_server_app

logger = logging.getLogger(__name__)

_FIRST_NODE_ID = 2
_ROUNDS_PER_LOG_LINE = 5


@dataclass
class _InMemoryStore:
    """A `CheckpointStore` that keeps only the results."""

    results: list[FederationResults] = field(default_factory=list)
    attempt_count: int = 0

    def load_checkpoint(self, config: RunConfig) -> None:
        return None

    def start_attempt(self) -> int:
        self.attempt_count += 1
        return self.attempt_count

    def save_checkpoint(self, config: RunConfig, state: TrainingState) -> None:
        if state.is_finished:
            logger.info(
                "Round %d is done. Each site now adapts the network, and trains alone for comparison.",
                state.completed_rounds,
            )
        elif state.completed_rounds % _ROUNDS_PER_LOG_LINE == 0:
            logger.info("Round %d is done.", state.completed_rounds)

    def save_results(self, results: FederationResults) -> None:
        self.results.append(results)


def simulate(
    sites: Sequence[Path | str],
    out: Path | str | None = None,
    settings: TrainingSettings | None = None,
    *,
    repeats: int | None = None,
    epsilon: float | None = None,
    activate: bool = False,
) -> SimulationResult:
    """Federate `sites` in this process, and write the report into the directory `out` if it is given.

    Each site is left a new model. With `repeats`, scratch copies with new partitions and seeds are trained instead.
    `epsilon` applies to the sites that set none.
    """
    settings = settings or TrainingSettings()
    NETWORKS.get_extension(settings.network)
    STRATEGIES.get_extension(settings.strategy)
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError(f"epsilon must be positive and finite, got {epsilon}.")
    if repeats is not None and (repeats < 1 or activate):
        raise InputError(
            "repeats must be at least 1, and leaves no model to activate; "
            f"got repeats={repeats} and activate={activate}."
        )
    opened_sites = sorted(map(open_site, sites), key=attrgetter("name"))
    _require_distinct_sites(opened_sites)
    if out is not None:
        Path(out).mkdir(parents=True, exist_ok=True)
    options = SimulationOptions(activate=activate, epsilon=epsilon)
    if repeats is None:
        result = SimulationResult([_run_federation(opened_sites, settings, options)])
    else:
        runs = []
        for repeat in range(repeats):
            logger.info("Repeat %d of %d.", repeat + 1, repeats)
            seed = (settings.seed + repeat) % (MAX_SEED + 1)
            with ExitStack() as copies:
                copied_sites = [copies.enter_context(create_repartitioned_copy(site, seed)) for site in opened_sites]
                runs.append(_run_federation(copied_sites, replace(settings, seed=seed), options))
        result = SimulationResult(runs, is_repeated=True)
    if out is not None:
        write_federation_report(result, Path(out))
    return result


def _require_distinct_sites(sites: Sequence[Site]) -> None:
    if not 2 <= len(sites) <= MAX_SITES:
        raise InputError(
            f"A federation takes from two to {MAX_SITES} sites, got {len(sites)}. For one site, use: sitekit train SITE"
        )
    if len({site.name for site in sites}) < len(sites):
        raise InputError("Two of the sites have the same directory name, which is what tells them apart. Rename one.")
    owners: dict[bytes, str] = {}
    for site in sites:
        with site.open_database() as database:
            digests = list_digests(database)
        for other_name, count in Counter(owners[digest] for digest in digests if digest in owners).most_common(1):
            raise InputError(
                f"{site.name} and {other_name} share {count} spectra, "
                "so one's test isolates could train the other's model. Give each spectrum to one site."
            )
        owners |= dict.fromkeys(digests, site.name)


def _run_federation(sites: Sequence[Site], settings: TrainingSettings, options: SimulationOptions) -> FederationResults:
    identities = [Identity.generate_keys(site.name) for site in sites]
    roster = Roster(cards=tuple(identity.card for identity in identities))
    client_apps = [
        create_client_app(Participant(site, identity, lambda: roster, options), "a simulated coordinator")
        for site, identity in zip(sites, identities, strict=True)
    ]
    grid = InProcessGrid({node: partial(deliver_message, app) for node, app in enumerate(client_apps, _FIRST_NODE_ID)})
    broadcaster = Broadcaster(grid, dict(enumerate(roster.names, _FIRST_NODE_ID)), timeout_seconds=math.inf)
    store = _InMemoryStore()
    orchestrator = Orchestrator(secrets.token_hex(8), roster, settings, broadcaster, store)
    create_server_app(lambda *_: nullcontext(orchestrator))(grid, Context(grid.run.run_id, 1, {}, RecordDict(), {}))
    return store.results[0]
