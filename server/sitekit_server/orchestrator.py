"""One run from its first message to its last, the same in a simulation and in a deployment."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Protocol

from flwr.app import MessageType

from sitekit.federation.requests import (
    AdaptRequest,
    Attempt,
    DescribeRequest,
    EvaluateForeignRequest,
    RecipientKeyRequest,
    Request,
    RunConfig,
    ShareModelRequest,
)
from sitekit.federation.responses import (
    DescriptionResponse,
    EvaluationResponse,
    ForeignEvaluationResponse,
    ModelEnvelope,
    RecipientKey,
)
from sitekit.federation.results import FederationResults
from sitekit.federation.roster import Roster
from sitekit.training.dense_network import Vector
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import TrainingState, run_rounds
from sitekit_server.broadcaster import Broadcaster, MessageLostError, RunStoppedError
from sitekit_server.secure_aggregator import SecureAggregator
from sitekit_server.site_requests import request_all


class CheckpointStore(Protocol):
    """Where a run keeps its progress."""

    def load_checkpoint(self, config: RunConfig) -> TrainingState | None:
        """Return the state from which the run resumes, if any."""

    def save_checkpoint(self, config: RunConfig, state: TrainingState) -> None:
        """Record `state`, after a round."""

    def start_attempt(self) -> int:
        """Return an attempt number that the run has not used."""

    def save_results(self, results: FederationResults) -> None:
        """Record that the run has finished."""


class Orchestrator:
    """Conducts the run `run_id`."""

    def __init__(
        self, run_id: str, roster: Roster, settings: TrainingSettings, broadcaster: Broadcaster, store: CheckpointStore
    ) -> None:
        self._run_id = run_id
        self._roster = roster
        self._settings = settings
        self._broadcaster = broadcaster
        self._store = store
        self._attempt_number = store.start_attempt()

    def run_training(self) -> None:
        """Train, have each site adapt and test the result, relay the shared models, and save the results."""
        config = self._retry_step(self._negotiate_run_config)
        aggregator = SecureAggregator(self._broadcaster, self._roster)

        def run_round(state: TrainingState) -> Vector:
            return aggregator.compute_mean_update(
                Attempt(run_config=config, round=state.completed_rounds + 1, number=self._attempt_number), state.weights
            )

        state = self._store.load_checkpoint(config) or TrainingState.from_seed(config.architecture, self._settings)
        state = run_rounds(
            state, lambda state: self._retry_step(run_round, state), partial(self._store.save_checkpoint, config)
        )
        request = Request(AdaptRequest(run_config=config), state.averaged_weights)
        responses = self._retry_step(request_all, self._broadcaster, request, EvaluationResponse, MessageType.EVALUATE)
        sites = {name: body for name, (body, _) in zip(self._roster.names, responses, strict=True)}
        foreign = (
            self._retry_step(self._exchange_models, config)
            if any(site.shares_model for site in sites.values())
            else {name: {} for name in sites}
        )
        self._store.save_results(
            FederationResults(
                run_config=config,
                rounds=state.completed_rounds,
                validation_losses=state.losses,
                sites=sites,
                foreign=foreign,
            )
        )

    def _retry_step[**Arguments, Result](
        self, step: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Repeat `step` under fresh keys until it completes, or a timeout stops the run."""
        self._broadcaster.start_step()
        while True:
            try:
                return step(*args, **kwargs)
            except MessageLostError:
                self._attempt_number = self._store.start_attempt()

    def _negotiate_run_config(self) -> RunConfig:
        roster_digest = self._roster.compute_digest()
        responses = request_all(
            self._broadcaster, Request(DescribeRequest(run=self._run_id, roster=roster_digest)), DescriptionResponse
        )
        names_by_data = defaultdict(list)
        for name, (body, _) in zip(self._roster.names, responses, strict=True):
            if body.data:
                names_by_data[body.data].append(name)
        if not names_by_data:
            raise RunStoppedError("No site holds any spectra yet.")
        if len(names_by_data) > 1:
            subject = "targets" if len({data.target for data in names_by_data}) > 1 else "feature fingerprints"
            listing = "; ".join(
                f"{', '.join(names)}: {data.target}, {data.features}" for data, names in names_by_data.items()
            )
            raise RunStoppedError(f"The sites' {subject} differ, so they cannot train together ({listing}).")
        return RunConfig(
            run=self._run_id, roster=roster_digest, data=next(iter(names_by_data)), settings=self._settings
        )

    def _exchange_models(self, config: RunConfig) -> dict[str, dict[str, ForeignEvaluationResponse]]:
        """Relay each consenting site's encrypted model to the others, and collect their figures."""
        keys = tuple(
            key
            for key, _ in request_all(self._broadcaster, Request(RecipientKeyRequest(run_config=config)), RecipientKey)
        )
        envelopes = request_all(
            self._broadcaster, Request(ShareModelRequest(run_config=config, keys=keys)), ModelEnvelope
        )
        foreign: dict[str, dict[str, ForeignEvaluationResponse]] = {name: {} for name in self._roster.names}
        for sender_name, (envelope, response) in zip(self._roster.names, envelopes, strict=True):
            if response.ciphertext:
                request = Request(
                    EvaluateForeignRequest(run_config=config, envelope=envelope), ciphertext=response.ciphertext
                )
                evaluations = request_all(self._broadcaster, request, ForeignEvaluationResponse, MessageType.EVALUATE)
                for name, (evaluation, _) in zip(self._roster.names, evaluations, strict=True):
                    if evaluation.unchanged:
                        foreign[name][sender_name] = evaluation
        return foreign
