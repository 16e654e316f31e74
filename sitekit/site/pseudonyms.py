"""Keyed hashes of patient ids and of erased sample ids."""

import hmac
import secrets
from dataclasses import dataclass, field

from sitekit.readers.records import normalize_patient_id
from sitekit.site.directory import Site
from sitekit.storage.database import Database
from sitekit.storage.labels import has_patient_labels
from sitekit.storage.metadata import read_metadata, write_metadata
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.system.hashing import DIGEST_BYTES
from sitekit_calibration.errors import InputError

KEY_FILE_NAME = "patients.key"
_KEY_BYTES = 32
_KEY_CHECK = "patient_key_check"


@dataclass(frozen=True)
class Pseudonymizer:
    """Hashes identifiers with the site's secret `key`."""

    key: bytes = field(repr=False)

    def hash_patient(self, patient_id: str) -> bytes | None:
        """Hash `patient_id` without its letter case and leading zeros, which exports lose. An empty id gives None."""
        return self._hash_text(normalize_patient_id(patient_id).lstrip("0")) if patient_id else None

    def hash_episode(self, episode_id: str) -> bytes | None:
        """Hash `episode_id`, which identifies a patient too."""
        return self.hash_patient(episode_id and f"episode {episode_id.lstrip('0')}")

    def hash_sample_id(self, sample_id: str) -> bytes:
        """Hash `sample_id` without its letter case."""
        return self._hash_text(f"\0sample {sample_id.casefold()}")

    def _hash_text(self, text: str) -> bytes:
        return hmac.digest(self.key, text.encode("utf-8", "backslashreplace"), "sha256")[:DIGEST_BYTES]


def load_pseudonymizer(site: Site, database: Database) -> Pseudonymizer:
    """Read the site's key and check it against the store, or create it if the store does not depend on one."""
    path = site.key_directory / KEY_FILE_NAME
    expected_check = read_metadata(database, _KEY_CHECK)
    if not path.exists():
        if has_patient_labels(database):
            raise InputError(f"{path} is missing, so patients cannot be recognised. Restore it from a backup.")
        write_file(path, secrets.token_bytes(_KEY_BYTES), mode=PRIVATE_MODE)
        expected_check = None
    pseudonymizer = Pseudonymizer(path.read_bytes())
    check = pseudonymizer.hash_sample_id("").hex()
    if len(pseudonymizer.key) != _KEY_BYTES or expected_check not in (None, check):
        raise InputError(
            f"{path} is damaged or is another site's, so patients cannot be recognised. Restore it from a backup."
        )
    if expected_check is None:
        write_metadata(database, _KEY_CHECK, check)
    return pseudonymizer
