"""A site's side of secure aggregation: single-use keys, checks on the other sites' keys, and masking."""

from typing import NamedTuple

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from sitekit.federation.identity import Identity, is_signed_by_roster
from sitekit.federation.requests import Attempt, Request, TrainRequest
from sitekit.federation.responses import FailureCode, Response, SignedPublicKey, UpdateResponse
from sitekit.federation.roster import Roster
from sitekit.federation.secure_aggregation import MAX_WEIGHT, OutOfRangeError, mask_update, quantize_update
from sitekit.training.dense_network import Architecture, Vector
from sitekit.training.state import count_local_steps
from sitekit_client.run_session import RefusalError, RunSession


class _PendingKey(NamedTuple):
    attempt: Attempt
    public: SignedPublicKey
    private: X25519PrivateKey


class AggregationSession:
    """Holds the one masking key that the site has offered and not used."""

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._pending: _PendingKey | None = None

    def create_key(self, attempt: Attempt, run: RunSession) -> SignedPublicKey:
        """Generate and sign a key for `attempt`, in place of any earlier one."""
        private_key = X25519PrivateKey.generate()
        trainer = run.get_trainer()
        statement = SignedPublicKey(
            site=self._identity.name,
            training_count=trainer.training_count if trainer else 0,
            key=private_key.public_key().public_bytes_raw().hex(),
        )
        self._pending = _PendingKey(attempt, self._identity.sign_statement(statement, attempt), private_key)
        return self._pending.public

    def train_round(self, body: TrainRequest, request: Request, run: RunSession, roster: Roster) -> Response:
        """Check `request`, and return the site's masked update if it contributes."""
        # The key is discarded first, so that no two responses can share masks.
        pending, self._pending = self._pending, None
        if pending is None or pending.attempt != body.attempt:
            raise RefusalError(FailureCode.STALE_KEY)
        if pending.public not in body.keys or not is_signed_by_roster(roster, body.keys, body.attempt):
            raise RefusalError(FailureCode.BAD_KEYS)
        weights = require_weights(request, run.architecture)
        contributors = [key for key in body.keys if key.training_count]
        trainer = run.get_trainer() if pending.public.training_count else None
        if pending.public.training_count and (
            trainer is None or trainer.training_count != pending.public.training_count
        ):
            raise RefusalError(FailureCode.STALE_KEY)  # its settings or data changed after it signed the key
        min_contributors = 2 if run.simulation or run.is_private else run.site.read_settings().minimum_contributors
        if trainer and len(contributors) < min_contributors:
            raise RefusalError(FailureCode.TOO_FEW_CONTRIBUTORS)
        run.book_round(contributes=trainer is not None)
        masked = None
        if trainer:
            counts = [key.training_count for key in contributors]
            update = trainer.compute_update(weights, body.attempt.round, count_local_steps(counts))
            try:
                words = quantize_update(update, trainer.training_count / sum(counts))
            except OutOfRangeError:
                raise RefusalError(FailureCode.BAD_UPDATE) from None
            public_keys = {key.site: bytes.fromhex(key.key) for key in contributors}
            masked = mask_update(words, self._identity.name, pending.private, public_keys, request.compute_digest())
        return Response(UpdateResponse(next_key=self.create_key(body.attempt.next_round, run)), masked)


def require_weights(request: Request, architecture: Architecture) -> Vector:
    """Return the weights of `request`, which must have the size of `architecture` and be within bounds."""
    weights = request.weights
    if weights is None or len(weights) != architecture.parameter_count or not (np.abs(weights) <= MAX_WEIGHT).all():
        raise RefusalError(FailureCode.BAD_REQUEST)
    return weights
