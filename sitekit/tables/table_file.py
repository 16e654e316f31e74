"""Reading a table from a file of any supported format."""

import hashlib
from dataclasses import replace
from pathlib import Path

from sitekit.tables.delimited import read_delimited_table
from sitekit.tables.dialect import MAX_TITLE_ROWS, RowTest
from sitekit.tables.excel import read_workbook_table
from sitekit.tables.table import NoHeaderError, Table
from sitekit_calibration.errors import InputError

MAX_TABLE_BYTES = 500_000_000
XLS_MAGIC = b"\xd0\xcf\x11\xe0"


def read_table(
    path: Path,
    is_header: RowTest,
    expected_header: str,
    name: str = "",
    *,
    has_header: bool = True,
    encoding: str | None = None,
) -> Table:
    """Read the table that starts at the row passing `is_header`, which `expected_header` describes in errors.

    If `has_header` is false, that row only determines the delimiter, and every row is data.
    """
    name = name or str(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_TABLE_BYTES:,} bytes. Split it into several files.")
    with path.open("rb") as file:
        magic = file.read(4)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").digest()
    if magic.startswith((b"PK\x03", XLS_MAGIC)):
        table = read_workbook_table(path, name, is_header, has_header=has_header, max_bytes=MAX_TABLE_BYTES)
    else:
        table = read_delimited_table(path, name, is_header, has_header=has_header, encoding=encoding)
    if table is None:
        raise NoHeaderError(
            f"{name}: no header row with {expected_header} was found in the first {MAX_TITLE_ROWS} rows."
        )
    return replace(table, digest=digest)
