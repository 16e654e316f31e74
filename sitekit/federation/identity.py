"""A site's long-term private keys, and the signatures that tie its statements to its card."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sitekit.federation.roster import PublicIdentity, Roster
from sitekit.federation.schema import SignedModel, StrictModel
from sitekit_calibration.errors import InputError


@dataclass(frozen=True)
class Identity:
    """A site's name and private keys."""

    name: str
    signing_key: Ed25519PrivateKey
    node_key: ec.EllipticCurvePrivateKey

    @classmethod
    def generate_keys(cls, name: str) -> Identity:
        """Create an identity named `name`."""
        if not re.fullmatch(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,64}", name):
            raise InputError(f"A site's name must have 1 to 64 printable characters, got {name!r}.")
        return cls(name, Ed25519PrivateKey.generate(), ec.generate_private_key(ec.SECP384R1()))

    @property
    def card(self) -> PublicIdentity:
        """The public half."""
        node_key = self.node_key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        return PublicIdentity(
            name=self.name,
            signing_key=self.signing_key.public_key().public_bytes_raw().hex(),
            node_key=node_key.decode(),
        )

    def sign_statement[Statement: SignedModel](self, statement: Statement, context: StrictModel) -> Statement:
        """Sign `statement` for the attempt or run `context`."""
        return statement.model_copy(
            update={"signature": self.signing_key.sign(_encode_statement(statement, context)).hex()}
        )


def _encode_statement(statement: SignedModel, context: StrictModel) -> bytes:
    return json.dumps(
        ["sitekit statement 2", context.model_dump_json(), statement.model_dump_json(exclude={"signature"})]
    ).encode()


def is_signed_by(card: PublicIdentity, statement: SignedModel, context: StrictModel) -> bool:
    """Return whether the site of `card` signed `statement` for `context`."""
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(card.signing_key)).verify(
            bytes.fromhex(statement.signature), _encode_statement(statement, context)
        )
    except InvalidSignature:
        return False
    return statement.site == card.name


def is_signed_by_roster(roster: Roster, statements: Sequence[SignedModel], context: StrictModel) -> bool:
    """Return whether every site of `roster`, and no other, signed one of `statements` for `context`."""
    return len(statements) == len(roster.cards) and all(
        is_signed_by(card, statement, context) for card, statement in zip(roster.cards, statements, strict=True)
    )
