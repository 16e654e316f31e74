"""Connections, transactions, migrations and error mapping."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from importlib.resources import files
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from sitekit.serialization.versioned_json import require_supported_version
from sitekit.system.files import PRIVATE_MODE
from sitekit_calibration.errors import InputError

SCHEMA_VERSION = 2
_BUSY_TIMEOUT_SECONDS = 120
_RESTORE_ADVICE = "Restore the site from a backup with `sitekit restore`"
_ERROR_MESSAGES = {
    sqlite3.SQLITE_FULL: "cannot grow because the disk is full. Nothing is lost: free some space and run this again",
    sqlite3.SQLITE_IOERR: "could not be written; the disk may be full. Nothing is lost: check it and run this again",
    sqlite3.SQLITE_BUSY: "is in use by another sitekit command. Run this again when that has finished",
    sqlite3.SQLITE_READONLY: "is read-only. Run this as the site's owner",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Run this as the site's owner",
    sqlite3.SQLITE_CORRUPT: f"is damaged. {_RESTORE_ADVICE}",
    sqlite3.SQLITE_NOTADB: f"is damaged. {_RESTORE_ADVICE}",
}
# A rollback journal keeps a site at rest in one file. EXTRA also syncs the journal's deletion, which is the commit.
_PRAGMAS = "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_size = -32000"

sqlite3.register_adapter(date, date.isoformat)

type Parameters = Sequence[object] | Mapping[str, object]


class Database:
    """An open store. Code outside this package only passes it on and starts transactions."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.connection = connection
        self.path = path

    @contextmanager
    def begin_transaction(self, *, write: bool = True) -> Iterator[None]:
        """Run the block atomically, or on one snapshot if `write` is false. A nested block joins the outer one."""
        if self.connection.in_transaction:
            yield
            return
        self.connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        with self.connection:
            yield

    def execute(self, statement: str, parameters: Parameters = ()) -> sqlite3.Cursor:
        """Execute one statement."""
        return self.connection.execute(statement, cast("Any", parameters))

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        """Execute `statement` for each of `rows`."""
        self.connection.executemany(statement, rows)

    def execute_script(self, script: str, parameters: Mapping[str, object] | None = None) -> None:
        """Execute statements that are separated by a semicolon at the end of a line, in the open transaction."""
        for statement in script.split(";\n"):
            self.execute(statement, parameters or {})

    def insert_row(self, table: str, row: Mapping[str, object], verb: str = "INSERT") -> int:
        """Insert `row`, whose keys are column names, and return its row id."""
        statement = f"{verb} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return self.execute(statement, tuple(row.values())).lastrowid or 0

    def fetch_value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None."""
        row = self.execute(query, parameters).fetchone()
        return row[0] if row else None

    def fetch_count(self, query: str, *parameters: object) -> int:
        """Return the first column of the first row as an integer, with 0 for none."""
        return int(self.fetch_value(query, *parameters) or 0)

    def fetch_column(self, query: str, *parameters: object) -> list[Any]:
        """Return the first column of every row."""
        return [row[0] for row in self.execute(query, parameters)]

    def fetch_rows[Row: tuple[Any, ...]](
        self, row_type: type[Row], query: str, parameters: Parameters = ()
    ) -> Iterator[Row]:
        """Yield each row as the named tuple `row_type`, whose field `day`, if any, is parsed as a date."""
        named_tuple = cast("Any", row_type)
        cursor = self.execute(query, parameters)
        if "day" not in named_tuple._fields:
            return map(named_tuple._make, cursor)
        index = named_tuple._fields.index("day")
        return (
            named_tuple(*row[:index], row[index] and date.fromisoformat(row[index]), *row[index + 1 :])
            for row in cursor
        )


@contextmanager
def open_database(path: Path, *, create: bool = False) -> Iterator[Database]:
    """Open the store at `path` and migrate it. A missing or empty file is an error unless `create` is true."""
    if create:
        path.touch(PRIVATE_MODE)
    elif not path.is_file():
        raise InputError(f"The store {path} is missing. {_RESTORE_ADVICE}.")
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)) as connection:
            connection.executescript(_PRAGMAS)
            database = Database(connection, path)
            version = database.fetch_count("PRAGMA user_version")
            if not (version or create):
                raise InputError(f"The store {path} is empty, as after a failed copy. {_RESTORE_ADVICE}.")
            if version != SCHEMA_VERSION:
                _migrate_schema(database)
            yield database
    except sqlite3.DatabaseError as error:
        if message := _ERROR_MESSAGES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
            raise InputError(f"The store {path} {message}.") from None
        raise


def _migrate_schema(database: Database) -> None:
    """Apply every pending migration in one transaction."""
    with database.begin_transaction():
        version = database.fetch_count("PRAGMA user_version")
        if version:
            require_supported_version(f"The store {database.path}", version, SCHEMA_VERSION)
        migrations = sorted(files(__package__).joinpath("migrations").iterdir(), key=attrgetter("name"))
        for migration in migrations[version:]:
            database.execute_script(migration.read_text("utf-8"))
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
