"""Random arrays from a cryptographic stream."""

import secrets

import numpy as np
from numpy.typing import NDArray

from sitekit_calibration.arrays import FloatArray


class SecureRandom:
    """AES-256 in counter mode, keyed with `seed` or with the operating system's randomness."""

    def __init__(self, seed: bytes | None = None) -> None:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        # Each key is used for one stream, so a fixed initial counter is safe.
        self._stream = Cipher(algorithms.AES256(seed or secrets.token_bytes(32)), modes.CTR(bytes(16))).encryptor()

    def draw_words(self, count: int) -> NDArray[np.uint32]:
        """Draw `count` uniform 32-bit integers."""
        return np.frombuffer(self._stream.update(bytes(4 * count)), "<u4")

    def draw_uniform(self, count: int) -> FloatArray:
        """Draw `count` values from (0, 1), with 52 random bits each."""
        return np.asarray(((self.draw_words(2 * count).view("<u8") >> 12) + 0.5) / 2**52)

    def draw_normal(self, count: int) -> NDArray[np.float32]:
        """Draw `count` standard normal values by the Box-Muller transform."""
        pair_count = (count + 1) // 2
        radii = np.sqrt(-2 * np.log(self.draw_uniform(pair_count))).astype(np.float32)
        angles = self.draw_words(pair_count).astype(np.float32) * np.float32(2 * np.pi / 2**32)
        return np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])[:count]
