"""The permanent assignment of patients to the test part or a fold."""

from collections import Counter
from collections.abc import Iterable

from sitekit.storage.database import Database

_CHANGED_USABLE = "samples.sample_id IN changed_ids AND +state = 'usable'"


def count_patients_by_fold(database: Database, result: int) -> Counter[int]:
    """Count the assigned patients whose first isolate has `result`."""
    query = """SELECT fold, count(*) FROM samples
        WHERE state = 'usable' AND result = ? AND is_first_of_patient = 1 AND fold IS NOT NULL GROUP BY fold"""
    return Counter(dict(database.execute(query, (result,))))


def apply_existing_folds(database: Database) -> None:
    """Give each changed sample its patient's fold, and exclude one whose spectra were assigned to another."""
    database.execute_script(
        f"""INSERT OR IGNORE INTO partitions (key, fold) SELECT patient, fold FROM samples
            WHERE sample_id IN changed_ids AND +patient IS NOT NULL AND fold IS NOT NULL ORDER BY day, first_digest;
        UPDATE samples SET state = 'in another part'
            WHERE {_CHANGED_USABLE} AND fold != (SELECT fold FROM partitions WHERE key = patient);
        UPDATE samples SET fold = (SELECT fold FROM partitions WHERE key = patient)
            WHERE {_CHANGED_USABLE} AND fold IS NULL"""
    )


def list_unassigned_keys(database: Database, result: int) -> list[bytes]:
    """Return the new patients with `result`, in an order that is arbitrary but equal for equal data."""
    return database.fetch_column(
        f"""SELECT coalesce(patient, first_digest) FROM samples
        WHERE {_CHANGED_USABLE} AND result = ? AND is_first_of_patient AND fold IS NULL ORDER BY first_digest""",
        result,
    )


def record_folds(database: Database, folds: Iterable[tuple[bytes, int]]) -> None:
    """Store the `folds` of new patients, and apply them to the changed samples and their spectra."""
    database.execute_many("INSERT INTO partitions (key, fold) VALUES (?, ?)", folds)
    database.execute_script(
        f"""UPDATE samples SET fold = (SELECT fold FROM partitions WHERE key = coalesce(patient, first_digest))
            WHERE {_CHANGED_USABLE} AND fold IS NULL;
        INSERT OR IGNORE INTO partitions (key, fold) SELECT digest, fold FROM samples
            JOIN sample_spectra ON sample = samples.id JOIN spectra ON spectra.id = spectrum
            WHERE {_CHANGED_USABLE} ORDER BY digest"""
    )


def clear_folds(database: Database) -> None:
    """Delete every assignment. Only a scratch copy may do this, because its models have seen the old folds."""
    database.execute_script("DELETE FROM partitions;\nUPDATE samples SET fold = NULL")
