"""Throwaway private keys of the stored fixtures, derived from names so that none is committed."""

import hashlib

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def derive_secret(name):
    return hashlib.sha256(f"test fixture {name}".encode()).digest()


def derive_curve_key(name, curve):
    return ec.derive_private_key(int.from_bytes(derive_secret(name)[:24]), curve)


def write_private_key(path, key):
    path.parent.mkdir(mode=0o700, exist_ok=True)
    path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    path.chmod(0o600)


def write_site_keys(site):
    write_private_key(site / "keys/signing.key", Ed25519PrivateKey.from_private_bytes(derive_secret(site.name)))
    write_private_key(site / "keys/node.key", derive_curve_key(site.name, ec.SECP384R1()))
    (site / "keys/patients.key").write_bytes(derive_secret("patients"))
    (site / "keys/patients.key").chmod(0o600)


def write_hub_keys(hub):
    write_private_key(hub / "keys/authority.key", derive_curve_key("authority", ec.SECP256R1()))
