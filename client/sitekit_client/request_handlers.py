"""A site's handler for each request. It trusts nothing that it is sent."""

from collections.abc import Callable
from typing import Any

from sitekit.federation.identity import Identity
from sitekit.federation.requests import (
    AdaptRequest,
    DescribeRequest,
    EvaluateForeignRequest,
    MaskingKeyRequest,
    RecipientKeyRequest,
    Request,
    RunConfig,
    ShareModelRequest,
    TrainRequest,
)
from sitekit.federation.responses import DescriptionResponse, FailureCode, Response
from sitekit.federation.roster import Roster
from sitekit.site.agent_status import update_agent_status
from sitekit.site.directory import Site
from sitekit_client.adaptation import adapt_final_weights
from sitekit_client.aggregation_session import AggregationSession
from sitekit_client.model_exchange import ModelExchange
from sitekit_client.run_session import RefusalError, RunSession, SimulationOptions, describe_site_data


class Participant:
    """One site in a federation. `get_roster` returns the pinned roster, and `simulation` is None in a deployment."""

    def __init__(
        self,
        site: Site,
        identity: Identity,
        get_roster: Callable[[], Roster],
        simulation: SimulationOptions | None = None,
    ) -> None:
        self.site = site
        self.identity = identity
        self._get_roster = get_roster
        self._simulation = simulation
        self._aggregation = AggregationSession(identity)
        self._exchange = ModelExchange(identity)
        self._run: RunSession | None = None

    def handle_request(self, request: Request) -> Response:
        """Return the response to `request`, or raise `RefusalError`."""
        body = request.body
        if isinstance(body, DescribeRequest):
            self._require_roster(body.roster)
            self._run = None  # a run starts or resumes, so it must see what was imported since
            return Response(DescriptionResponse(data=describe_site_data(self.site)))
        config = get_run_config(body)
        roster = self._require_roster(config.roster)
        run = self._open_run(config)
        match body:
            case MaskingKeyRequest():
                return Response(self._aggregation.create_key(body.attempt, run))
            case TrainRequest():
                self.report_progress(run=config.run, round=body.attempt.round)
                return self._aggregation.train_round(body, request, run, roster)
            case AdaptRequest():
                response, outcome = adapt_final_weights(run, request, self.identity.name)
                self.report_progress(run=None, round=None, last_run=f"Run {config.run} {outcome}")
                return Response(response)
            case RecipientKeyRequest():
                return Response(self._exchange.create_recipient_key(run))
            case ShareModelRequest():
                return self._exchange.share_model(body, run, roster)
            case EvaluateForeignRequest():
                return Response(
                    self._exchange.evaluate_foreign_model(body.envelope, request.ciphertext or b"", run, roster)
                )

    def report_progress(self, **changes: Any) -> None:
        """Update what `status` shows of a deployed site."""
        if self._simulation is None:
            update_agent_status(self.site, **changes)

    def release_memory(self) -> None:
        """Drop the run's isolates. They are loaded again if the run goes on."""
        self._run = None

    def _require_roster(self, digest: str) -> Roster:
        roster = self._get_roster()
        if roster.compute_digest() != digest:
            raise RefusalError(FailureCode.ROSTER)
        return roster

    def _open_run(self, config: RunConfig) -> RunSession:
        if self._run is None or self._run.config != config:
            self._run = None
            self._run = RunSession(self.site, self.identity.name, config, self._simulation)
        return self._run


def get_run_config(
    body: MaskingKeyRequest
    | TrainRequest
    | AdaptRequest
    | RecipientKeyRequest
    | ShareModelRequest
    | EvaluateForeignRequest,
) -> RunConfig:
    """Return the run that `body` belongs to."""
    return body.attempt.run_config if isinstance(body, MaskingKeyRequest | TrainRequest) else body.run_config
