"""A copy of the site's erasures outside the store, so that a restore keeps them even if the store is lost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.site.pseudonyms import Pseudonymizer
from sitekit.storage.erasures import Tombstones
from sitekit.system.files import PRIVATE_MODE


@dataclass(frozen=True)
class ErasureRecord:
    """Keyed hashes in hexadecimal: the tombstones, and the time at which each sample id was deleted."""

    keys: frozenset[str] = frozenset()
    id_days: dict[str, frozenset[date | None]] = field(default_factory=dict)
    deleted_samples: dict[str, float] = field(default_factory=dict)

    @property
    def tombstones(self) -> Tombstones:
        """The tombstones as the store has them."""
        return Tombstones(
            set(map(bytes.fromhex, self.keys)), {bytes.fromhex(key): set(days) for key, days in self.id_days.items()}
        )


ERASURE_FILE_NAME = "erasures.json"
_RECORD_FORMAT = DocumentFormat("sitekit erasures", ErasureRecord)


def read_erasure_record(site: Site) -> ErasureRecord:
    """Return the site's record."""
    path = site.path / ERASURE_FILE_NAME
    return _RECORD_FORMAT.read(path) if path.exists() else ErasureRecord()


def extend_erasure_record(site: Site, tombstones: Tombstones, deleted_samples: Mapping[str, float]) -> ErasureRecord:
    """Add `tombstones` and `deleted_samples` to the site's record, and return it."""
    record = read_erasure_record(site)
    id_days = {key.hex(): record.id_days.get(key.hex(), frozenset()) | days for key, days in tombstones.id_days.items()}
    record = ErasureRecord(
        record.keys | {key.hex() for key in tombstones.keys},
        record.id_days | id_days,
        {**record.deleted_samples, **deleted_samples},
    )
    _RECORD_FORMAT.write(site.path / ERASURE_FILE_NAME, record, mode=PRIVATE_MODE)
    return record


def hash_deleted_id(pseudonymizer: Pseudonymizer, sample_id: str) -> str:
    """Return the key of `sample_id` in `deleted_samples`, which depends on its letter case."""
    return pseudonymizer.hash_sample_id(sample_id.encode().hex()).hex()
