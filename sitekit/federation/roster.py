"""The members of a federation, and the coordinator that they trust. Field names are stored and fingerprinted."""

from collections import Counter
from itertools import batched
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from pydantic import Field, field_validator, model_validator

from sitekit.federation.limits import MAX_SITES
from sitekit.federation.schema import Digest, SiteName, StrictModel
from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.system.sockets import format_address


class PublicIdentity(StrictModel):
    """A site's card."""

    name: SiteName
    signing_key: Digest  # Ed25519, for its statements
    node_key: str = Field(max_length=1000)  # ECDSA P-384 in PEM, for Flower's connection

    @field_validator("node_key")
    @classmethod
    def _check_node_key(cls, pem: str) -> str:
        if not isinstance(load_pem_public_key(pem.encode()), ec.EllipticCurvePublicKey):
            raise ValueError("node_key must be an elliptic-curve public key")
        return pem


class CoordinatorEndpoint(StrictModel):
    """The coordinator's address, and the federation's own CA certificate in PEM."""

    host: str = Field(pattern=r"^[A-Za-z0-9.:-]{1,253}$")
    port: int = Field(ge=1, le=65535)
    authority: str = Field(max_length=10_000)

    @field_validator("authority")
    @classmethod
    def _check_authority(cls, pem: str) -> str:
        x509.load_pem_x509_certificate(pem.encode())
        return pem

    @property
    def address(self) -> str:
        """The host and port as in a URL."""
        return format_address(self.host, self.port)


class Roster(StrictModel):
    """The content of `federation.json`. A simulation has no `coordinator`."""

    cards: tuple[PublicIdentity, ...] = Field(min_length=2, max_length=MAX_SITES)
    coordinator: CoordinatorEndpoint | None = None

    @model_validator(mode="after")
    def _check_distinct_sites(self) -> Self:
        for attribute in ("name", "signing_key", "node_key"):
            counts = Counter(getattr(card, attribute) for card in self.cards)
            if duplicates := [card.name for card in self.cards if counts[getattr(card, attribute)] > 1]:
                raise ValueError(f"{' and '.join(duplicates)} have the same {attribute.replace('_', ' ')}")
        return self

    @property
    def names(self) -> list[str]:
        """The sites' names."""
        return [card.name for card in self.cards]


def format_fingerprint(model: PublicIdentity | Roster) -> str:
    """Return the first 128 bits of the digest of `model`, in groups that can be read out."""
    return "-".join(map("".join, batched(model.compute_digest()[:32], 4, strict=True)))


CARD_FORMAT = DocumentFormat("sitekit card", PublicIdentity)
ROSTER_FORMAT = DocumentFormat("sitekit federation", Roster)
