"""Imports, the file cache, and the temporary tables in which one import records what it finds."""

from collections.abc import Iterator
from typing import NamedTuple

from sitekit.storage.database import Database
from sitekit.system.clock import get_timestamp

_UNFINISHED_IMPORTS = "SELECT id FROM imports WHERE NOT finished"


class ImportRow(NamedTuple):
    """One import."""

    number: int
    started: str
    finished: bool
    description: str


class CacheEntry(NamedTuple):
    """The stored spectrum of an unchanged file, or the reason that it gave none."""

    digest: bytes | None
    reason: str | None
    message: str | None


def start_import(database: Database, description: str) -> int:
    """Create an unfinished import and its temporary tables, and return its number."""
    database.execute_script(
        f"""CREATE TEMP TABLE found (source TEXT, sample_id TEXT, digest BLOB, status TEXT, reason TEXT, message TEXT);
        CREATE INDEX temp.found_by_digest ON found (digest);
        CREATE TEMP TABLE incoming_labels AS SELECT *, 0 AS is_new_file FROM labels WHERE 0;
        CREATE INDEX temp.incoming_labels_by_id ON incoming_labels (sample_id);
        CREATE TEMP TABLE label_notes (row_number INTEGER, sample_id TEXT, kind TEXT, message TEXT);
        DELETE FROM labels WHERE import_id IN ({_UNFINISHED_IMPORTS})"""
    )
    return database.insert_row("imports", {"started": get_timestamp(), "description": description})


def finish_import(database: Database, import_id: int, *, has_renamed_spectra: bool) -> bool:
    """Mark the import as finished, or delete it and return false if it changed nothing."""
    has_changes = has_renamed_spectra or any(
        database.fetch_value(f"SELECT 1 FROM {table} WHERE import_id = ?", import_id)
        for table in ("spectra", "labels", "identifications")
    )
    database.execute("UPDATE imports SET finished = ? WHERE id = ?", (has_changes, import_id))
    database.execute(
        "DELETE FROM imports WHERE NOT finished AND NOT EXISTS (SELECT 1 FROM spectra WHERE import_id = imports.id)"
    )
    return has_changes


def delete_import(database: Database, import_id: int) -> bool:
    """Delete the import with everything that it added, and return whether it existed."""
    return bool(database.execute("DELETE FROM imports WHERE id = ?", (import_id,)).rowcount)


def list_imports(database: Database) -> list[ImportRow]:
    """Return every import, oldest first."""
    rows = database.fetch_rows(ImportRow, "SELECT id, started, finished, description FROM imports")
    return [row._replace(finished=bool(row.finished)) for row in rows]


def get_last_import_id(database: Database) -> int:
    """Return the number of the last finished import, or 0."""
    return database.fetch_count("SELECT max(id) FROM imports WHERE finished")


def find_cache_entry(database: Database, cache_key: bytes) -> CacheEntry | None:
    """Return the entry for `cache_key`, unless its spectrum has been deleted."""
    query = """SELECT digest, reason, message FROM file_cache
        WHERE cache_key = ? AND (digest IS NULL OR digest IN (SELECT digest FROM spectra))"""
    return next(database.fetch_rows(CacheEntry, query, (cache_key,)), None)


def write_cache_entry(database: Database, cache_key: bytes, entry: CacheEntry) -> None:
    """Set the entry for `cache_key`."""
    database.insert_row("file_cache", {"cache_key": cache_key, **entry._asdict()}, "REPLACE")


def adopt_unfinished_spectrum(database: Database, digest: bytes, import_id: int, *, is_reread: bool) -> None:
    """Take over a spectrum of an interrupted import. One that was read again is deleted, as its name may differ."""
    condition = f"digest = :digest AND import_id != :import_id AND import_id IN ({_UNFINISHED_IMPORTS})"
    action = "DELETE FROM spectra" if is_reread else "UPDATE spectra SET import_id = :import_id"
    database.execute(f"{action} WHERE {condition}", {"digest": digest, "import_id": import_id})


class FoundRow(NamedTuple):
    """One file or table row that the current import found."""

    source: str
    sample_id: str
    digest: bytes | None
    status: str
    reason: str | None = None
    message: str = ""


def record_found(database: Database, row: FoundRow) -> None:
    """Add `row` to the current import's findings."""
    database.insert_row("found", row._asdict())


def was_found(database: Database, digest: bytes | None = None) -> bool:
    """Return whether the current import has found the spectrum `digest` or, by default, anything."""
    if digest is None:
        return bool(database.fetch_value("SELECT 1 FROM found"))
    return bool(database.fetch_value("SELECT 1 FROM found WHERE digest = ?", digest))


class LabelNote(NamedTuple):
    """A remark of the current import on one label row."""

    row_number: int
    sample_id: str
    kind: str
    message: str


def record_label_note(database: Database, note: LabelNote) -> None:
    """Add `note` to the current import."""
    database.insert_row("label_notes", note._asdict())


def list_label_notes(database: Database, kind: str) -> Iterator[LabelNote]:
    """Yield the current import's notes of `kind`."""
    query = "SELECT row_number, sample_id, kind, message FROM label_notes WHERE kind = ?"
    return database.fetch_rows(LabelNote, query, (kind,))
