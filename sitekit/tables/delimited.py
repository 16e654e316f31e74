"""CSV and TSV files."""

import csv
from collections.abc import Iterator
from pathlib import Path

from sitekit.tables.cells import decode_text
from sitekit.tables.dialect import RowTest, detect_dialect, split_rows
from sitekit.tables.table import NoHeaderError, Row, Table, check_row_count
from sitekit_calibration.errors import InputError


def read_delimited_table(
    path: Path, name: str, is_header: RowTest, *, has_header: bool, encoding: str | None
) -> Table | None:
    """Read the text file at `path`, or return None if no row passes `is_header`."""
    content = path.read_bytes()
    check_row_count(content.count(b"\n") - 1, name)
    decoded = decode_text(content, encoding)
    text = decoded.text.rstrip("\x1a")
    dialect = detect_dialect(text, is_header)
    is_uncertain = not (encoding or decoded.encoding.lower().startswith(("ascii", "utf")))
    if dialect is None:
        if is_uncertain and decoded.encoding:
            raise NoHeaderError(
                f"{name}: no header row is recognised in the detected encoding {decoded.encoding}. "
                "Name the encoding with --encoding, or the sample id column with --id-column."
            )
        return None
    if "\ufffd" in text:
        raise InputError(f"{name} is not valid {decoded.encoding} text. Name its encoding with --encoding.")

    def read_raw_rows() -> Iterator[Row]:
        try:
            yield from split_rows(text, dialect.delimiter, dialect.row_number if has_header else 0)
        except csv.Error as error:
            raise InputError(f"{name}, {error}.") from None

    return Table(name, dialect.cells, read_raw_rows, encoding=decoded.encoding, is_encoding_uncertain=is_uncertain)
