"""Private keys in PEM files that only their owner can read."""

from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit_calibration.errors import InputError


def encode_private_key(key: PrivateKeyTypes) -> bytes:
    """Encode `key` as unencrypted PKCS #8 PEM."""
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def write_private_key(path: Path, key: PrivateKeyTypes) -> None:
    """Write `key` to `path`."""
    write_file(path, encode_private_key(key), mode=PRIVATE_MODE)


def read_private_key[Key](path: Path, key_type: type[Key]) -> Key:
    """Read the key at `path`, which must be a `key_type`."""
    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(path.read_bytes(), None), key_type):
            return key
    raise InputError(f"The key {path} is damaged. Restore it from a backup.")
