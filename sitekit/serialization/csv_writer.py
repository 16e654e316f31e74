"""CSV output in which no cell can be evaluated as a spreadsheet formula."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from sitekit.system.files import DEFAULT_MODE, open_atomic_writer

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv_rows(file: IO[str], header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write `header` and `rows` to `file`, with an apostrophe before any text that starts a formula."""
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(map(_escape_formula, row) for row in rows)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], *, mode: int = DEFAULT_MODE) -> None:
    """Replace `path` with a CSV file atomically."""
    with open_atomic_writer(path, text=True, mode=mode) as file:
        write_csv_rows(file, header, rows)


def _escape_formula(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    # A spreadsheet whose delimiter is a semicolon starts a new cell at each one, quoted or not.
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_PREFIXES) else part for part in cell.split(";"))
