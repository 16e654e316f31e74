"""The temporary table `changed_ids`: the sample ids whose derived rows one transaction must rebuild."""

import re
from collections.abc import Iterable
from functools import partial

from sitekit.storage.database import Database

ISOLATE_SEPARATORS = "-_./ "  # between an accession and an isolate number, as in A1-2
_ISOLATE_SUFFIX = re.compile(rf"[{ISOLATE_SEPARATORS}]\w{{1,3}}$")


def reset_changed_ids(database: Database) -> None:
    """Create the empty table."""
    database.connection.create_function(
        "remove_isolate_suffix", 1, partial(_ISOLATE_SUFFIX.sub, ""), deterministic=True
    )
    database.execute_script(
        """CREATE TEMP TABLE IF NOT EXISTS changed_ids (sample_id TEXT PRIMARY KEY ON CONFLICT IGNORE) WITHOUT ROWID;
        DELETE FROM changed_ids"""
    )


def mark_ids_changed(database: Database, sample_ids: Iterable[str]) -> None:
    """Add `sample_ids`."""
    database.execute_many("INSERT INTO changed_ids VALUES (?)", ((sample_id,) for sample_id in sample_ids if sample_id))


def mark_import_changed(database: Database, import_id: int) -> None:
    """Add every id that the import `import_id` has a spectrum, label or identification for."""
    database.execute_script(
        """INSERT INTO changed_ids SELECT sample_id FROM spectra WHERE import_id = :id;
        INSERT INTO changed_ids SELECT alias FROM spectra WHERE import_id = :id AND alias != '';
        INSERT INTO changed_ids SELECT sample_id FROM labels WHERE import_id = :id;
        INSERT INTO changed_ids SELECT spectrum_id FROM labels WHERE import_id = :id;
        INSERT INTO changed_ids SELECT predicted_id FROM labels WHERE import_id = :id;
        INSERT INTO changed_ids SELECT sample_id FROM identifications JOIN spectra USING (digest)
            WHERE identifications.import_id = :id""",
        {"id": import_id},
    )


def mark_all_changed(database: Database) -> None:
    """Add every id in the store."""
    for table in ("spectra", "labels", "predicted_samples"):
        database.execute(f"INSERT INTO changed_ids SELECT sample_id FROM {table}")


def mark_patients_changed(database: Database) -> None:
    """Add the other samples of each changed sample's patient, because episodes and folds depend on all of them."""
    statement = """INSERT INTO changed_ids SELECT sample_id FROM samples WHERE patient IN (
        SELECT patient FROM samples WHERE sample_id IN changed_ids
        UNION SELECT patient FROM labels WHERE spectrum_id IN changed_ids)"""
    while database.execute(statement).rowcount:
        pass
