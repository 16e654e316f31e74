"""Flower's FedAvg over masked updates. Sites weight their own, so the coordinator checks shapes and adds."""

from collections.abc import Iterable
from typing import override

from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord, RecordDict
from flwr.serverapp import Grid
from flwr.serverapp.strategy import FedAvg

from sitekit.federation.codec import encode_request
from sitekit.federation.identity import is_signed_by
from sitekit.federation.requests import Attempt, MaskingKeyRequest, Request, TrainRequest
from sitekit.federation.responses import SignedPublicKey, UpdateResponse
from sitekit.federation.roster import Roster
from sitekit.federation.secure_aggregation import BadSumError, sum_masked_updates
from sitekit.training.dense_network import Vector
from sitekit_server.broadcaster import Broadcaster, RunStoppedError
from sitekit_server.site_requests import read_responses, request_all


class SecureAggregator(FedAvg):
    """Every round goes to the whole roster, and counts only if the whole roster answers it validly."""

    def __init__(self, broadcaster: Broadcaster, roster: Roster) -> None:
        super().__init__(min_train_nodes=len(roster.cards), min_available_nodes=len(roster.cards))
        self._broadcaster = broadcaster
        self._roster = roster
        self._keys: tuple[SignedPublicKey, ...] = ()
        self._keys_attempt: Attempt | None = None
        self._word_count = 0

    def compute_mean_update(self, attempt: Attempt, weights: Vector) -> Vector:
        """Run one attempt at a round, and return the weighted mean of the sites' updates."""
        if self._keys_attempt != attempt:
            self._keys = tuple(
                key
                for key, _ in request_all(
                    self._broadcaster, Request(MaskingKeyRequest(attempt=attempt)), SignedPublicKey
                )
            )
        self._check_keys(attempt)
        self._word_count = len(weights) + 2  # the loss and the checksum follow the weights
        record = encode_request(Request(TrainRequest(attempt=attempt, keys=self._keys), weights))
        arrays, config = record.array_records["arrays"], record.config_records["config"]
        replies = self._broadcaster.broadcast_messages(
            lambda: self.configure_train(attempt.round, arrays, config, self._broadcaster.grid)
        )
        mean, _ = self.aggregate_train(attempt.round, replies)
        self._keys_attempt = attempt.next_round
        return mean.to_numpy_ndarrays()[0]

    @override
    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> Iterable[Message]:
        record = RecordDict({self.arrayrecord_key: arrays, self.configrecord_key: config})
        return [Message(record, node, MessageType.TRAIN) for node in self._broadcaster.sites]

    @override
    def aggregate_train(self, server_round: int, replies: Iterable[Message]) -> tuple[ArrayRecord, MetricRecord]:
        updates = read_responses(self._roster.names, replies, UpdateResponse)
        for key, (_, response) in zip(self._keys, updates, strict=True):
            if (None if response.masked is None else len(response.masked)) != (
                self._word_count if key.training_count else None
            ):
                raise RunStoppedError(f"{key.site} sent an update of the wrong shape in round {server_round}.")
        try:
            mean = sum_masked_updates(response.masked for _, response in updates if response.masked is not None)
        except BadSumError:
            raise RunStoppedError(
                f"The updates of round {server_round} gave a bad sum: the masks did not cancel."
            ) from None
        total_count = sum(key.training_count for key in self._keys)
        self._keys = tuple(update.next_key for update, _ in updates)
        return ArrayRecord([mean]), MetricRecord({self.weighted_by_key: total_count})

    def _check_keys(self, attempt: Attempt) -> None:
        for card, key in zip(self._roster.cards, self._keys, strict=True):
            if not is_signed_by(card, key, attempt):
                raise RunStoppedError(f"{card.name} sent a key that is not signed with the one on its card.")
        if sum(bool(key.training_count) for key in self._keys) < 2:
            raise RunStoppedError(
                "A round needs at least two contributors. Below the minimum of training samples in their site.toml, "
                "set not to "
                "contribute, or with their epsilon spent: "
                f"{', '.join(key.site for key in self._keys if not key.training_count)}."
            )
