"""Truncated SHA-256 digests."""

import hashlib

DIGEST_BYTES = 16


def hash_bytes(content: bytes) -> bytes:
    """Return the first 128 bits of the SHA-256 of `content`."""
    return hashlib.sha256(content).digest()[:DIGEST_BYTES]


def hash_text(text: str) -> bytes:
    """Return the first 128 bits of the SHA-256 of `text`, which may contain surrogates."""
    return hash_bytes(text.encode("utf-8", "backslashreplace"))
