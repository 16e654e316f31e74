"""Encryption of a local model to the other sites: AES-GCM under a key that HPKE (RFC 9180) wraps for each."""

import hashlib
from collections.abc import Iterable

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sitekit.federation.identity import Identity
from sitekit.federation.requests import RunConfig
from sitekit.federation.responses import ModelEnvelope, RecipientKey

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_NONCE = bytes(12)  # each content key encrypts one message


def _get_context(config: RunConfig, sender_name: str) -> bytes:
    return hashlib.sha256(f"sitekit model {config.compute_digest()} {sender_name}".encode()).digest()


def seal_model(
    plaintext: bytes, sender: Identity, recipients: Iterable[RecipientKey], config: RunConfig
) -> tuple[ModelEnvelope, bytes]:
    """Encrypt `plaintext` to `recipients`, whose signatures the caller has checked, and sign the result."""
    content_key = AESGCM.generate_key(256)
    context = _get_context(config, sender.name)
    ciphertext = AESGCM(content_key).encrypt(_NONCE, plaintext, context)
    wrapped_keys = {
        recipient.site: _SUITE.encrypt(
            content_key, X25519PublicKey.from_public_bytes(bytes.fromhex(recipient.key)), context
        ).hex()
        for recipient in recipients
        if recipient.key and recipient.site != sender.name
    }
    envelope = ModelEnvelope(
        site=sender.name, ciphertext_digest=hashlib.sha256(ciphertext).hexdigest(), wrapped_keys=wrapped_keys
    )
    return sender.sign_statement(envelope, config), ciphertext


def open_model(
    envelope: ModelEnvelope, ciphertext: bytes, recipient_name: str, key: X25519PrivateKey, config: RunConfig
) -> bytes | None:
    """Decrypt `ciphertext` of a verified `envelope`, or return None if it is altered or was not encrypted to `key`."""
    if (
        hashlib.sha256(ciphertext).hexdigest() != envelope.ciphertext_digest
        or recipient_name not in envelope.wrapped_keys
    ):
        return None
    context = _get_context(config, envelope.site)
    try:
        content_key = _SUITE.decrypt(bytes.fromhex(envelope.wrapped_keys[recipient_name]), key, context)
        return AESGCM(content_key).decrypt(_NONCE, ciphertext, context)
    except InvalidTag, ValueError:
        return None
