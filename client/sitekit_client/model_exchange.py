"""The cross-site test: sending the local model to the other sites, and scoring theirs in memory."""

import logging
from contextlib import suppress

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from sitekit.federation.identity import Identity, is_signed_by, is_signed_by_roster
from sitekit.federation.limits import MIN_REPORTED_ISOLATES
from sitekit.federation.model_envelopes import open_model, seal_model
from sitekit.federation.requests import ShareModelRequest
from sitekit.federation.responses import (
    FailureCode,
    ForeignEvaluationResponse,
    ModelEnvelope,
    RecipientKey,
    Response,
    round_figures,
)
from sitekit.federation.roster import Roster
from sitekit.models.calibrating import ScoredIsolates, calibrate_model
from sitekit.models.serialization import decode_model, encode_model
from sitekit.models.sharing import prepare_shared_model, relocate_model
from sitekit.models.site_model import SiteModel
from sitekit.serialization.npz import decode_arrays, encode_arrays
from sitekit.site.federation_ledger import LedgerEntry
from sitekit.workflows.train_model import TrainingContext
from sitekit_calibration.errors import InputError
from sitekit_calibration.metrics import compute_metrics
from sitekit_client.run_session import RefusalError, RunSession

logger = logging.getLogger(__name__)

_MAX_RECALIBRATION_ISOLATES = 2000


class ModelExchange:
    """Holds the site's one key for receiving models, in memory only."""

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._recipient_key: X25519PrivateKey | None = None

    def create_recipient_key(self, run: RunSession) -> RecipientKey:
        """Generate and sign a key, or sign that there is none if the site has too few test isolates."""
        _require_adapted(run)
        can_evaluate = run.context is not None and len(run.context.test_cohort) >= MIN_REPORTED_ISOLATES
        self._recipient_key = X25519PrivateKey.generate()
        public_key = self._recipient_key.public_key().public_bytes_raw().hex() if can_evaluate else None
        return self._identity.sign_statement(RecipientKey(site=self._identity.name, key=public_key), run.config)

    def share_model(self, body: ShareModelRequest, run: RunSession, roster: Roster) -> Response:
        """Encrypt the local model to the roster's sites, if this site has consented."""
        _require_adapted(run)
        if not is_signed_by_roster(roster, body.keys, run.config):
            raise RefusalError(FailureCode.BAD_KEYS)
        if not run.shares_model or run.local_model is None:
            return Response(ModelEnvelope(site=self._identity.name))
        plaintext = encode_arrays(encode_model(prepare_shared_model(run.local_model)))
        envelope, ciphertext = seal_model(plaintext, self._identity, body.keys, run.config)
        return Response(envelope, ciphertext=ciphertext)

    def evaluate_foreign_model(
        self, envelope: ModelEnvelope, ciphertext: bytes, run: RunSession, roster: Roster
    ) -> ForeignEvaluationResponse:
        """Score the first model that the sender of `envelope` sends in this run. Later ones get the same answer."""
        entry = _require_adapted(run)
        if not any(is_signed_by(card, envelope, run.config) for card in roster.cards):
            raise RefusalError(FailureCode.BAD_KEYS)
        if envelope.site in entry.foreign_evaluations:
            return ForeignEvaluationResponse.model_validate_json(entry.foreign_evaluations[envelope.site])
        response = ForeignEvaluationResponse(sender=envelope.site)
        if run.context is None or self._identity.name not in envelope.wrapped_keys:
            return response
        plaintext = self._recipient_key and open_model(
            envelope, ciphertext, self._identity.name, self._recipient_key, run.config
        )
        if not plaintext:
            raise RefusalError(FailureCode.STALE_KEY)
        try:
            response = _evaluate_model(envelope.site, _decode_foreign_model(plaintext, run), run.context)
        except Exception:  # whatever is wrong with one site's model must not cost the others their run
            logger.exception("%s could not score the model of %s.", self._identity.name, envelope.site)
        run.update_entry(foreign_evaluations=entry.foreign_evaluations | {envelope.site: response.model_dump_json()})
        return response


def _require_adapted(run: RunSession) -> LedgerEntry:
    entry = run.read_entry()
    if entry.evaluation is None:
        raise RefusalError(FailureCode.UNKNOWN_RUN)
    return entry


def _decode_foreign_model(plaintext: bytes, run: RunSession) -> SiteModel:
    files = {name: array.tobytes() for name, array in decode_arrays(plaintext, "The shared model").items()}
    model = decode_model(files, "the shared model")
    if (model.space.fingerprint, model.target, model.network.architecture) != (
        run.config.data.features,
        run.config.data.target,
        run.architecture,
    ):
        raise InputError("The shared model has other features, another target or another architecture than the run.")
    return model


def _evaluate_model(sender_name: str, model: SiteModel, context: TrainingContext) -> ForeignEvaluationResponse:
    test = context.test_cohort
    cohort = context.trainer.cohort
    rows = np.flatnonzero(cohort.isolates.is_first_of_patient)[:_MAX_RECALIBRATION_ISOLATES]
    relocated = relocate_model(model, context.trainer)
    recalibrated = None
    with suppress(InputError):  # a model that ranks backwards here cannot be calibrated
        scored = ScoredIsolates(
            cohort.isolates[rows], relocated.compute_scores(cohort.features[cohort.first_rows[rows]])
        )
        classified = calibrate_model(relocated, scored, context.site_policy.policy).classify_cohort(test)
        recalibrated = compute_metrics(classified.probability_data, classified.decisions, with_intervals=False)
    unchanged = model.classify_cohort(test, is_foreign=True).evaluate()
    return ForeignEvaluationResponse(
        sender=sender_name, unchanged=round_figures(unchanged), recalibrated=round_figures(recalibrated)
    )
