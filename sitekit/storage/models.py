"""The record of a site's models: their checksums, the spectra that they used, and their activations."""

from collections.abc import Iterable
from typing import NamedTuple, cast

from sitekit.storage.database import Database


class SpectrumUsage(NamedTuple):
    """A spectrum that a model was trained or calibrated on."""

    digest: bytes
    is_trained: bool
    member: int | None  # that was not trained on it
    is_calibrated: bool


class Activation(NamedTuple):
    """One change of the active model. The time and user are empty if an earlier release made it."""

    model: int
    activated_at: str
    user: str
    reason: str
    is_rollback: bool


def get_last_model_version(database: Database) -> int:
    """Return the highest version that was ever recorded, or 0."""
    return database.fetch_count(
        "SELECT max(coalesce((SELECT max(model) FROM model_usage), 0), coalesce((SELECT max(version) FROM models), 0))"
    )


def insert_model(
    database: Database, version: int, checksum: str, scorer: int, usage: Iterable[SpectrumUsage] = ()
) -> None:
    """Record a model. Two entries of `usage` for one spectrum are merged."""
    database.insert_row("models", {"version": version, "checksum": checksum, "scorer": scorer}, "REPLACE")
    statement = """INSERT INTO model_usage (model, digest, is_trained, member, is_calibrated) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO UPDATE SET is_calibrated = is_calibrated OR excluded.is_calibrated"""
    database.execute_many(statement, ((version, *entry) for entry in usage))


def read_model_checksum(database: Database, version: int) -> str | None:
    """Return the checksum of the model `version`, or None if this site did not make it."""
    return cast("str | None", database.fetch_value("SELECT checksum FROM models WHERE version = ?", version))


def read_scorer(database: Database, version: int) -> int:
    """Return the version whose network and trees the model `version` uses."""
    return database.fetch_count("SELECT scorer FROM models WHERE version = ?", version) or version


def list_training_usage(database: Database, version: int) -> list[SpectrumUsage]:
    """Return the spectra that the model `version` was trained on."""
    query = "SELECT digest, is_trained, member, 0 FROM model_usage WHERE model = ? AND is_trained"
    return list(database.fetch_rows(SpectrumUsage, query, (version,)))


class UsageRow(NamedTuple):
    """A spectrum that a model used, with its sample's metadata unless it has been deleted."""

    digest: bytes
    is_trained: bool
    sample: int | None
    result: int | None
    instrument: str | None


def list_usage_by_sample(database: Database, version: int) -> list[UsageRow]:
    """Return every spectrum that the model `version` used."""
    query = """SELECT digest, is_trained, samples.id, result, samples.instrument FROM model_usage
        LEFT JOIN spectra USING (digest) LEFT JOIN sample_spectra ON spectrum = spectra.id
        LEFT JOIN samples ON samples.id = sample WHERE model = ?"""
    return list(database.fetch_rows(UsageRow, query, (version,)))


def was_used_by_model(database: Database, version: int, digests: Iterable[bytes], patient: bytes | None) -> bool:
    """Return whether the model `version` used any of `digests`, or any spectrum of `patient`."""
    if any(
        database.fetch_value("SELECT 1 FROM model_usage WHERE model = ? AND digest = ?", version, digest)
        for digest in digests
    ):
        return True
    query = """SELECT 1 FROM model_usage WHERE model = ?1 AND digest IN (
        SELECT digest FROM samples JOIN sample_spectra ON sample = samples.id JOIN spectra ON spectra.id = spectrum
            WHERE patient = ?2
        UNION ALL SELECT digest FROM predicted_samples JOIN predicted_spectra ON sample = id WHERE patient = ?2)"""
    return patient is not None and bool(database.fetch_value(query, version, patient))


def insert_activation(database: Database, activation: Activation) -> None:
    """Append `activation`."""
    database.insert_row("activations", activation._asdict())


def list_activations(database: Database) -> list[Activation]:
    """Return every activation, oldest first."""
    rows = database.fetch_rows(Activation, f"SELECT {', '.join(Activation._fields)} FROM activations ORDER BY id")
    return [row._replace(is_rollback=bool(row.is_rollback)) for row in rows]


def get_active_version(database: Database) -> int | None:
    """Return the version of the active model."""
    return database.fetch_count("SELECT model FROM activations ORDER BY id DESC") or None


def list_calibration_digests(database: Database, version: int, limit: int) -> list[tuple[bytes, int]]:
    """Return up to `limit` stored spectra that `version` was calibrated on, each with its scoring member."""
    query = """SELECT digest, coalesce(member, -1) FROM model_usage WHERE model = ? AND is_calibrated
        AND digest IN (SELECT digest FROM spectra) ORDER BY digest LIMIT ?"""
    return database.execute(query, (version, limit)).fetchall()
