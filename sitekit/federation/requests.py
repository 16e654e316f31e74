"""Everything that a coordinator can ask of a site: bounded data and names, never code."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from sitekit.federation.limits import MAX_SITES, PROTOCOL_VERSION
from sitekit.federation.responses import ModelEnvelope, RecipientKey, SignedPublicKey
from sitekit.federation.schema import DataDescription, Digest, RunId, StrictModel
from sitekit.training.dense_network import Architecture, Vector
from sitekit.training.settings import MAX_ROUNDS, TrainingSettings


class RunConfig(StrictModel):
    """What defines a run."""

    run: RunId
    roster: Digest
    data: DataDescription
    settings: TrainingSettings

    @property
    def architecture(self) -> Architecture:
        """The architecture of the run's network, which must be installed."""
        return Architecture.from_name(
            self.settings.network,
            is_profile=self.data.features.startswith("profile"),
            feature_count=self.data.feature_count,
        )


class Attempt(StrictModel):
    """One attempt at one round. `number` increases whenever a message was lost."""

    run_config: RunConfig
    round: int = Field(ge=1, le=MAX_ROUNDS + 1)
    number: int = Field(ge=0, le=1_000_000)

    @property
    def next_round(self) -> Attempt:
        """The same attempt number in the following round."""
        return self.model_copy(update={"round": self.round + 1})


class DescribeRequest(StrictModel):
    """Starts or resumes a run."""

    kind: Literal["describe"] = "describe"
    protocol: int = PROTOCOL_VERSION
    run: RunId
    roster: Digest


class MaskingKeyRequest(StrictModel):
    """Asks for a fresh masking key."""

    kind: Literal["make offer"] = "make offer"
    attempt: Attempt


class TrainRequest(StrictModel):
    """Accompanies the global weights of a round."""

    kind: Literal["train"] = "train"
    attempt: Attempt
    keys: tuple[SignedPublicKey, ...] = Field(max_length=MAX_SITES)


class AdaptRequest(StrictModel):
    """Accompanies the final weights."""

    kind: Literal["adapt"] = "adapt"
    run_config: RunConfig


class RecipientKeyRequest(StrictModel):
    """Asks for a fresh key for receiving models."""

    kind: Literal["recipient key"] = "recipient key"
    run_config: RunConfig


class ShareModelRequest(StrictModel):
    """Asks for the local model, encrypted to `keys`, if the site has consented."""

    kind: Literal["share model"] = "share model"
    run_config: RunConfig
    keys: tuple[RecipientKey, ...] = Field(max_length=MAX_SITES)


class EvaluateForeignRequest(StrictModel):
    """Accompanies another site's encrypted model."""

    kind: Literal["evaluate foreign"] = "evaluate foreign"
    run_config: RunConfig
    envelope: ModelEnvelope


type RequestBody = Annotated[
    DescribeRequest
    | MaskingKeyRequest
    | TrainRequest
    | AdaptRequest
    | RecipientKeyRequest
    | ShareModelRequest
    | EvaluateForeignRequest,
    Field(discriminator="kind"),
]


@dataclass(frozen=True)
class Request:
    """A body, with the weights or the ciphertext that it accompanies."""

    body: RequestBody
    weights: Vector | None = None
    ciphertext: bytes | None = None

    def compute_digest(self) -> bytes:
        """Hash the body and the weights. Masks are bound to this, so they cancel only if all sites got the same."""
        return hashlib.sha256(
            self.body.model_dump_json().encode() + (b"" if self.weights is None else self.weights.tobytes())
        ).digest()
