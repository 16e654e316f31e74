"""The strict base model and the constrained types of every message."""

import hashlib
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from sitekit.serialization.field_names import get_serialized_name
from sitekit.targets import Target

type SiteName = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]{1,64}$")]
type TargetName = Annotated[str, Field(pattern=r"^\w[\w .+/()'-]{1,63}$")]
type RunId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
type Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
type Signature = Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]
type Fingerprint = Annotated[str, Field(pattern=r"^(profile|table)-[0-9a-f]{16}$")]
type Count = Annotated[int, Field(ge=0, le=10_000_000)]

BLANK_SIGNATURE = "0" * 128


class StrictModel(BaseModel):
    """An immutable model that rejects unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=get_serialized_name,
        validate_by_name=True,
        serialize_by_alias=True,
    )

    def compute_digest(self) -> str:
        """Return the SHA-256 of the JSON encoding."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


class SignedModel(StrictModel):
    """A statement by `site`, signed with the key on its card."""

    site: SiteName
    signature: Signature = BLANK_SIGNATURE


class DataDescription(StrictModel):
    """The features and the target, on which all sites of a run must agree."""

    features: Fingerprint
    feature_count: int = Field(ge=1, le=50_000)
    organism: TargetName
    drug: TargetName

    @property
    def target(self) -> Target:
        """The target."""
        return Target(self.organism, self.drug)
