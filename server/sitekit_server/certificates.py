"""The federation's own certificate authority, and the server certificates that it signs."""

import ipaddress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sitekit.system.private_keys import encode_private_key

SERVER_VALID_DAYS = 730
_AUTHORITY_VALID_DAYS = 30 * 365


@dataclass(frozen=True)
class CertificateAuthority:
    """A CA's private key, and its certificate in PEM."""

    key: ec.EllipticCurvePrivateKey
    pem: str

    @classmethod
    def generate_authority(cls) -> CertificateAuthority:
        """Create a self-signed CA."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = _create_name("sitekit federation authority")
        unused = dict.fromkeys(
            (
                "content_commitment",
                "key_encipherment",
                "data_encipherment",
                "key_agreement",
                "encipher_only",
                "decipher_only",
            ),
            False,
        )
        certificate = (
            _create_builder(name, name, key, _AUTHORITY_VALID_DAYS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(
                x509.KeyUsage(digital_signature=True, key_cert_sign=True, crl_sign=True, **unused), critical=True
            )
        )
        return cls(key, certificate.sign(key, SHA256()).public_bytes(Encoding.PEM).decode())

    def issue_certificate(self, host: str, valid_days: int = SERVER_VALID_DAYS) -> bytes:
        """Return a certificate for `host` and its new private key as one PEM file, which is replaced atomically."""
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = x509.load_pem_x509_certificate(self.pem.encode())
        try:
            name: x509.GeneralName = x509.IPAddress(ipaddress.ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        certificate = (
            _create_builder(_create_name("sitekit coordinator"), issuer.subject, key, valid_days)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), critical=False)
        )
        return certificate.sign(self.key, SHA256()).public_bytes(Encoding.PEM) + encode_private_key(key)


def get_expiry(pem: bytes) -> datetime:
    """Return when the certificate `pem` expires."""
    return x509.load_pem_x509_certificate(pem).not_valid_after_utc


def _create_name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _create_builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, valid_days: int
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    # Backdated, so that a site with a slow clock hears about its clock and not about the certificate.
    return x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - timedelta(30), now + timedelta(valid_days)
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
