"""Secure aggregation by pairwise masks (Bonawitz et al. 2017, without dropout recovery).

Each pair of contributors agrees on a secret by X25519, from keys made for one attempt at one round. HKDF binds it to
the request, and AES-CTR expands it into a mask as long as the update. One of the pair adds the mask and the other
subtracts it, modulo 2³². Each masked update is thus uniformly random, and the masks cancel only in the sum of all.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from sitekit.system.secure_random import SecureRandom

type Words = NDArray[np.uint32]

# Magnitudes are below MAX_WEIGHT and the sites' shares add up to 1, so a sum stays below 100 · 2²⁴ < 2³¹.
MAX_WEIGHT = 100
_FIXED_POINT_SCALE = 2.0**24


class OutOfRangeError(ValueError):
    """An update is NaN or too large. It is refused, never clipped."""


class BadSumError(ValueError):
    """The masks did not cancel, or an update was damaged in transit."""


def quantize_update(values: NDArray[np.float32], share: float) -> Words:
    """Return `share` times `values` in fixed point, followed by a checksum that makes the words add up to zero."""
    if not (np.abs(values) < MAX_WEIGHT).all():
        raise OutOfRangeError(f"every value must be finite and below {MAX_WEIGHT} in magnitude")
    words = np.zeros(len(values) + 1, np.uint32)
    words.view(np.int32)[:-1] = np.rint(np.multiply(values, share * _FIXED_POINT_SCALE, dtype=np.float64))
    words[-1] = -int(words.sum(dtype=np.uint32)) % 2**32
    return words


def mask_update(
    words: Words, own_name: str, key: X25519PrivateKey, public_keys: Mapping[str, bytes], request_digest: bytes
) -> Words:
    """Mask `words` against every other contributor in `public_keys`."""
    masked = words.copy()
    for peer_name, public_key in public_keys.items():
        if peer_name != own_name:
            secret = key.exchange(X25519PublicKey.from_public_bytes(public_key))
            seed = HKDF(SHA256(), 32, salt=None, info=b"sitekit mask 1" + request_digest).derive(secret)
            operation = np.add if own_name < peer_name else np.subtract
            operation(masked, SecureRandom(seed).draw_words(len(words)), out=masked)
    return masked


def sum_masked_updates(updates: Iterable[Words]) -> NDArray[np.float32]:
    """Return the weighted mean of the contributors' values."""
    first, *others = updates
    total = first.copy()
    for words in others:
        total += words
    mean = (total.view(np.int32)[:-1] / _FIXED_POINT_SCALE).astype(np.float32)
    if total.sum(dtype=np.uint32) or not (np.abs(mean) <= MAX_WEIGHT).all():
        raise BadSumError("the checksum of the sum is not zero, or a value is out of range")
    return mean
