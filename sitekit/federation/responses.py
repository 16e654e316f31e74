"""The disclosure allowlist: everything that a site can send. `encode_response` accepts nothing else.

No field holds free text, a sample id, a patient hash, an isolate's score or a path. Trees leave only as ciphertext
for other sites.
"""

from dataclasses import dataclass, is_dataclass, replace
from enum import StrEnum
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from sitekit.federation.limits import MAX_SITES
from sitekit.federation.schema import Count, DataDescription, Digest, SignedModel, SiteName, StrictModel
from sitekit.federation.secure_aggregation import Words
from sitekit_calibration.evaluation import Evaluation
from sitekit_calibration.metrics import Metrics
from sitekit_calibration.paired_comparison import Difference
from sitekit_calibration.policy import Policy

type WrappedKey = Annotated[str, Field(pattern=r"^[0-9a-f]{160}$")]


class DescriptionResponse(StrictModel):
    """The site's data, or None if it has none yet."""

    kind: Literal["description"] = "description"
    data: DataDescription | None


class SignedPublicKey(SignedModel):
    """A fresh masking key for one attempt at one round. A `training_count` of 0 means that the site only receives."""

    kind: Literal["offer"] = "offer"
    training_count: Count
    key: Digest


class UpdateResponse(StrictModel):
    """Accompanies the masked update, and saves a message by carrying the next round's key."""

    kind: Literal["update"] = "update"
    next_key: SignedPublicKey


class EvaluationResponse(StrictModel):
    """Rounded totals over the test part, and quantized curves. A model is None if there is too little to report."""

    kind: Literal["figures"] = "figures"
    synthetic: bool = False
    contributed: bool = False
    is_private: bool = False
    shares_model: bool = False
    local_members: Count = 0
    policy: Policy = Policy()
    positives_needed: Count = 0
    negatives_needed: Count = 0
    local: Evaluation | None = None
    federated: Evaluation | None = None
    adapted: Evaluation | None = None
    auroc_gain: Difference | None = None  # of the adapted model over the local one


class RecipientKey(SignedModel):
    """A fresh key for receiving other sites' models in one run, or None if the site has no test part."""

    kind: Literal["recipient key"] = "recipient key"
    key: Digest | None


class ModelEnvelope(SignedModel):
    """Accompanies an encrypted model: the hash of the ciphertext, and its key encrypted to each recipient."""

    kind: Literal["encrypted model"] = "encrypted model"
    ciphertext_digest: Digest | None = None  # None if the site does not share
    wrapped_keys: dict[SiteName, WrappedKey] = Field(default={}, max_length=MAX_SITES)


class ForeignEvaluationResponse(StrictModel):
    """Another site's model on this site's test part: unchanged, and with this site's mean, reference and thresholds."""

    kind: Literal["foreign figures"] = "foreign figures"
    sender: SiteName
    unchanged: Evaluation | None = None
    recalibrated: Metrics | None = None


class ProtocolMismatch(StrictModel):
    """The site's protocol version, in reply to another."""

    kind: Literal["protocol mismatch"] = "protocol mismatch"
    protocol: Count


class FailureCode(StrEnum):
    """The only explanations that leave a site. The details stay in its own log."""

    BAD_REQUEST = "received an instruction that is malformed or out of bounds"
    ROSTER = "has pinned another roster, and must run `sitekit join` with the current federation.json"
    DATA = "holds features with another fingerprint, or has another target"
    UNKNOWN_EXTENSION = "does not have this run's network or strategy installed"
    BAD_KEYS = "was sent keys that do not match its pinned roster"
    TOO_FEW_CONTRIBUTORS = (
        "refused a round with too few contributors, since with two each can work out the other's update. Add a site, "
        "or in its "
        "site.toml either consent to two with `minimum_contributors = 2`, or set `epsilon`"
    )
    TOO_MANY_RUNS = "has reached its limit of runs in 24 hours (`maximum_runs_per_day` in its site.toml)"
    UNKNOWN_RUN = "did not follow this run, or has already evaluated other weights for it. Start a new run with --fresh"
    STALE_KEY = "holds no unused key for this attempt"
    BAD_UPDATE = "computed a bad update, NaN or too large, and did not send it"
    INTERNAL = "failed; its own log has the cause"


class FailureResponse(StrictModel):
    """A refusal or an error."""

    kind: Literal["failure"] = "failure"
    code: FailureCode


type ResponseBody = Annotated[
    DescriptionResponse
    | SignedPublicKey
    | UpdateResponse
    | EvaluationResponse
    | RecipientKey
    | ModelEnvelope
    | ForeignEvaluationResponse
    | ProtocolMismatch
    | FailureResponse,
    Field(discriminator="kind"),
]


@dataclass(frozen=True)
class Response:
    """A body, with the masked update of an `UpdateResponse` or the ciphertext of a `ModelEnvelope`."""

    body: ResponseBody
    masked: Words | None = None
    ciphertext: bytes | None = None


def round_figures[Figures](figures: Figures) -> Figures:
    """Round every float in `figures` to three decimals, and the log loss, from which scores can be solved, to two."""

    def round_value(value: Any, digits: int) -> Any:
        match value:
            case float():
                return round(value, digits)
            case tuple():
                return tuple(round_value(item, digits) for item in value)
            case dict():
                return {name: round_value(item, 2 if name == "log_loss" else digits) for name, item in value.items()}
        return replace(cast("Any", value), **round_value(vars(value), digits)) if is_dataclass(value) else value

    return cast("Figures", round_value(figures, 3))
