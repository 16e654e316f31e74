"""Spectra, their feature vectors and their species identifications."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple, cast

import numpy as np

from sitekit.spectra.feature_space import Features, FeatureSpace, compute_feature_digest
from sitekit.storage.database import Database
from sitekit_calibration.errors import InputError

# The latest import's identification applies. An empty string confirms the target organism, and NULL is unknown.
SPECIES_PROBLEM_SQL = (
    "(SELECT problem FROM identifications WHERE identifications.digest = spectra.digest ORDER BY import_id DESC)"
)


class SpectrumRow(NamedTuple):
    """The metadata of one stored spectrum."""

    digest: bytes
    sample_id: str
    alias: str
    run_key: str
    spot: str
    day: date | None
    year: int | None
    instrument: str


_SPECTRUM_COLUMNS = ", ".join(SpectrumRow._fields)


def insert_spectrum(database: Database, row: SpectrumRow, import_id: int, features: Features | None) -> None:
    """Store a spectrum. A dry run passes no `features`."""
    spectrum_id = database.insert_row("spectra", {**row._asdict(), "import_id": import_id})
    if features is not None:
        database.insert_row("features", {"spectrum": spectrum_id, "vector": encode_features(features)})


def encode_features(features: Features) -> bytes:
    """Encode a feature vector as it is stored."""
    return features.astype("<f4", copy=False).tobytes()


def find_spectrum(database: Database, digest: bytes) -> SpectrumRow | None:
    """Return the spectrum with `digest`."""
    return next(
        database.fetch_rows(SpectrumRow, f"SELECT {_SPECTRUM_COLUMNS} FROM spectra WHERE digest = ?", (digest,)), None
    )


def rename_spectrum(database: Database, digest: bytes, sample_id: str, alias: str) -> None:
    """Change the ids of the spectrum `digest`."""
    database.execute("UPDATE spectra SET sample_id = ?, alias = ? WHERE digest = ?", (sample_id, alias, digest))


def list_spectra(database: Database, *, only_found: bool) -> Iterator[SpectrumRow]:
    """Yield every spectrum, or those that the current import found."""
    condition = "WHERE digest IN (SELECT digest FROM found)" if only_found else ""
    return database.fetch_rows(SpectrumRow, f"SELECT {_SPECTRUM_COLUMNS} FROM spectra {condition}")


def count_spectra(database: Database, import_id: int) -> int:
    """Count the spectra of one import."""
    return database.fetch_count("SELECT count(*) FROM spectra WHERE import_id = ?", import_id)


def list_digests(database: Database) -> list[bytes]:
    """Return the digest of every spectrum."""
    return database.fetch_column("SELECT digest FROM spectra")


def list_instruments(database: Database) -> list[str]:
    """Return the distinct instruments of the spectra, including the empty name."""
    return database.fetch_column("SELECT DISTINCT instrument FROM spectra ORDER BY 1")


def read_species_problem(database: Database, digest: bytes) -> str | None:
    """Return the latest identification of the spectrum `digest`; see `SPECIES_PROBLEM_SQL`."""
    return cast(
        "str | None", database.fetch_value(f"SELECT {SPECIES_PROBLEM_SQL} FROM spectra WHERE digest = ?", digest)
    )


def write_species_problem(database: Database, digest: bytes, import_id: int, problem: str) -> None:
    """Record an identification of the spectrum `digest`."""
    database.insert_row("identifications", {"digest": digest, "import_id": import_id, "problem": problem}, "REPLACE")


class _VectorRow(NamedTuple):
    digest: bytes
    sample_id: str
    alias: str
    day: date | None
    vector: bytes | None


_VECTOR_QUERY = "SELECT digest, sample_id, alias, day, vector FROM spectra LEFT JOIN features ON spectrum = id"


def read_features(database: Database, digest: bytes, space: FeatureSpace) -> Features:
    """Return the feature vector of the spectrum `digest`, verified against that digest."""
    return _decode_verified_features(
        database, next(database.fetch_rows(_VectorRow, f"{_VECTOR_QUERY} WHERE digest = ?", (digest,))), space
    )


def verify_features(database: Database, space: FeatureSpace) -> None:
    """Raise `InputError` if any feature vector does not match its digest."""
    for row in database.fetch_rows(_VectorRow, _VECTOR_QUERY):
        _decode_verified_features(database, row, space)


def _decode_verified_features(database: Database, row: _VectorRow, space: FeatureSpace) -> Features:
    row_name = None if space.is_profile else (row.alias or row.sample_id, row.day)
    if not isinstance(row.vector, bytes) or compute_feature_digest(row.vector, row_name) != row.digest:
        raise InputError(
            f"The store {database.path} is damaged: the features of sample {row.sample_id!r} do not match their "
            "checksum. Restore the site from a backup, or remove that sample with `sitekit forget --sample` and "
            "import it again."
        )
    return np.frombuffer(row.vector, "<f4")
