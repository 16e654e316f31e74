"""Deletion of samples and patients, and the tombstones that keep erased patients out."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from sitekit.storage.database import Database


class Deletion(NamedTuple):
    """The digests and the row ids of logged samples and labels to delete."""

    digests: set[bytes]
    logged_samples: set[int]
    labels: set[int]


class RowCounts(NamedTuple):
    """The sizes of the tables that `forget` reports on."""

    spectra: int
    labels: int
    predictions: int


def count_rows(database: Database) -> RowCounts:
    """Count the spectra, labels and logged results."""
    return RowCounts(*(database.fetch_count(f"SELECT count(*) FROM {table}") for table in RowCounts._fields))


def find_patient_ids(database: Database, patient: bytes) -> list[str]:
    """Return every id that a label, sample or logged sample of `patient` has or stands for."""
    return database.fetch_column(
        """SELECT spectrum_id FROM labels WHERE patient = ?1 UNION SELECT predicted_id FROM labels WHERE patient = ?1
        UNION SELECT sample_id FROM labels WHERE patient = ?1 UNION SELECT sample_id FROM samples WHERE patient = ?1
        UNION SELECT sample_id FROM predicted_samples WHERE patient = ?1""",
        patient,
    )


class IdUse(NamedTuple):
    """A stored spectrum or logged sample with some id, and the patient that it is matched to."""

    digest: bytes
    logged_sample: int | None
    alias: str
    day: date | None
    patient: bytes | None


def list_id_uses(database: Database, sample_id: str, *, any_case: bool = False) -> list[IdUse]:
    """Return every stored and logged spectrum with `sample_id`."""
    query = """SELECT digest, NULL, alias, spectra.day, patient FROM spectra
            LEFT JOIN sample_spectra ON spectrum = spectra.id LEFT JOIN samples ON samples.id = sample
            WHERE spectra.sample_id = :id COLLATE NOCASE AND (:any_case OR +spectra.sample_id = :id)
        UNION ALL SELECT digest, id, alias, day, patient FROM predicted_samples JOIN predicted_spectra ON sample = id
            WHERE sample_id = :id COLLATE NOCASE AND (:any_case OR +sample_id = :id)"""
    return list(database.fetch_rows(IdUse, query, {"id": sample_id, "any_case": any_case}))


def list_import_digests(database: Database, import_id: int) -> list[bytes]:
    """Return the spectra that the import `import_id` added or labelled."""
    return database.fetch_column(
        """SELECT digest FROM spectra WHERE import_id = ?1
        UNION SELECT digest FROM spectra WHERE sample_id IN (SELECT spectrum_id FROM labels WHERE import_id = ?1)
        UNION SELECT digest FROM predicted_samples JOIN predicted_spectra ON sample = id WHERE label_import = ?1""",
        import_id,
    )


def list_models_using(database: Database, digests: Iterable[bytes]) -> list[int]:
    """Return the models that were trained or calibrated on any of `digests`."""
    query = """SELECT version FROM models WHERE EXISTS (
        SELECT 1 FROM model_usage WHERE model = version AND digest IN (SELECT unhex(value) FROM json_each(?)))"""
    return database.fetch_column(query, json.dumps([digest.hex() for digest in digests]))


def delete_rows(database: Database, deletion: Deletion) -> None:
    """Delete spectra, labels and logged samples. Their outcomes remain as anonymous counts, dated by month."""
    samples = [(sample,) for sample in deletion.logged_samples]
    database.execute_many(
        """UPDATE outcomes SET day = date(day, 'start of month'), sample_id = NULL, patient = NULL, episode = NULL,
            specimen = NULL, instrument = NULL, model = NULL, score = NULL, probability = NULL, decision = NULL
        WHERE prediction IN (SELECT id FROM predictions WHERE sample = ?)""",
        samples,
    )
    database.execute_many("DELETE FROM predicted_samples WHERE id = ?", samples)
    database.execute_many("DELETE FROM labels WHERE id = ?", [(label,) for label in deletion.labels])
    database.execute_many("DELETE FROM spectra WHERE digest = ?", [(digest,) for digest in deletion.digests])
    database.execute("DELETE FROM runs WHERE NOT EXISTS (SELECT 1 FROM predicted_samples WHERE run = runs.id)")


def redact_names(database: Database, sample_id: str) -> None:
    """Blank the import descriptions and run names that have `sample_id` as a word."""
    pattern = re.compile(rf"(?<![^\W_]){re.escape(sample_id)}(?![^\W_])", re.IGNORECASE)
    for table, column in (("imports", "description"), ("runs", "name")):
        rows = database.execute(
            f"SELECT id, {column} FROM {table} WHERE instr(lower({column}), lower(?))", (sample_id,)
        )
        redacted = [(pattern.sub("…", text), row_id) for row_id, text in rows.fetchall()]
        database.execute_many(f"UPDATE {table} SET {column} = ? WHERE id = ?", redacted)


def delete_anonymous_outcomes(database: Database, import_id: int) -> None:
    """Delete the erased outcomes whose labels came from the import `import_id`."""
    database.execute("DELETE FROM outcomes WHERE sample_id IS NULL AND label_import = ?", (import_id,))


class Tombstones(NamedTuple):
    """Hashes of erased patients and spectra, and the dates of each erased id's hash."""

    keys: set[bytes]
    id_days: dict[bytes, set[date | None]]


def read_tombstones(database: Database) -> Tombstones:
    """Return every tombstone."""
    id_days = defaultdict[bytes, set[date | None]](set)
    for key, day in database.execute("SELECT key, day FROM erased_ids"):
        id_days[key].add(date.fromisoformat(day) if day else None)
    return Tombstones(set(database.fetch_column("SELECT key FROM erased")), dict(id_days))


def write_tombstones(database: Database, tombstones: Tombstones) -> None:
    """Add `tombstones`."""
    database.execute_many("INSERT OR IGNORE INTO erased (key) VALUES (?)", [(key,) for key in tombstones.keys])
    rows = [(key, day or "") for key, days in tombstones.id_days.items() for day in days]
    database.execute_many("INSERT OR IGNORE INTO erased_ids (key, day) VALUES (?, ?)", rows)


def list_all_ids(database: Database) -> list[str]:
    """Return every id of a spectrum, logged sample or label."""
    return database.fetch_column(
        "SELECT sample_id FROM spectra UNION SELECT sample_id FROM predicted_samples UNION SELECT sample_id FROM labels"
    )


def redact_findings(database: Database, sample_ids: Iterable[str]) -> None:
    """Remove `sample_ids` from what the current import will report."""
    rows = [(sample_id,) for sample_id in sample_ids]
    database.execute_many("DELETE FROM label_notes WHERE sample_id = ? COLLATE NOCASE", rows)
    database.execute_many(
        """UPDATE found SET source = '', sample_id = '', digest = NULL, status = 'erased', reason = NULL, message = ''
        WHERE sample_id = ? AND (digest IS NULL OR digest NOT IN (SELECT digest FROM spectra))""",
        rows,
    )
