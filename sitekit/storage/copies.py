"""Whole and partial copies of a store."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sitekit.storage.database import Database
from sitekit.system.files import PRIVATE_MODE
from sitekit_calibration.errors import InputError

_TABLES_NOT_NEEDED_FOR_IMPORT = ("features", "predicted_features")


def copy_database(source: Database, destination_path: Path) -> None:
    """Write a consistent snapshot of `source`, which other processes may be using."""
    destination_path.touch(PRIVATE_MODE)
    with closing(sqlite3.connect(destination_path)) as destination:
        source.connection.backup(destination)


def check_integrity(database: Database) -> None:
    """Raise `InputError` if SQLite finds structural damage."""
    problem = database.fetch_value("PRAGMA integrity_check(1)")
    if problem != "ok":
        raise InputError(f"The store {database.path} is damaged: {problem}.")


def copy_without_features(source_path: Path, destination: Database) -> None:
    """Fill the empty store `destination` from `source_path`, without the feature vectors."""
    destination.execute("ATTACH ? AS source", (str(source_path),))
    destination.execute("PRAGMA foreign_keys = OFF")
    with destination.begin_transaction(write=False):
        for table in destination.fetch_column("SELECT name FROM main.sqlite_schema WHERE type = 'table'"):
            if table not in _TABLES_NOT_NEEDED_FOR_IMPORT:
                destination.execute(f"DELETE FROM main.{table}")
                destination.execute(f"INSERT INTO main.{table} SELECT * FROM source.{table}")


def overwrite_database(source: Database, destination_path: Path) -> None:
    """Replace the store at `destination_path` under SQLite's locks or, if it is unreadable, by deleting it first."""
    try:
        copy_database(source, destination_path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
        destination_path.unlink()
        destination_path.with_name(f"{destination_path.name}-journal").unlink(missing_ok=True)
        copy_database(source, destination_path)
