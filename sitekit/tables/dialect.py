"""Detection of the delimiter and the first row of delimited text."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from sitekit.tables.cells import clean_cell
from sitekit.tables.table import Row, get_column_key

MAX_TITLE_ROWS = 50
DELIMITERS = ",;\t| "
_SINGLE_QUOTED_LINE = re.compile(r"(?m)^'[^'\r\n]*'[,;\t|]")
_LINE = re.compile(r"[^\r\n]*(?:\r*\n|\r)|[^\r\n]+")

type RowTest = Callable[[Sequence[str]], bool]


class Dialect(NamedTuple):
    """A delimiter, and the header or first data row that it gives."""

    delimiter: str
    row_number: int
    cells: list[str]


def match_columns(*names: str) -> RowTest:
    """Return a test for a header row that has at least two cells, one of which is in `names`."""
    expected_keys = set(map(get_column_key, names))
    return lambda cells: sum(map(bool, cells)) > 1 and any(get_column_key(cell) in expected_keys for cell in cells)


def iterate_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text` with their terminators, without splitting all of it first."""
    return (line[0] for line in _LINE.finditer(text))


def split_rows(text: str, delimiter: str, skipped_lines: int = 0) -> Iterator[Row]:
    """Yield the non-blank rows of `text` after `skipped_lines`. Raises `csv.Error` with the line number."""
    quote = "'" if _SINGLE_QUOTED_LINE.search(text, 0, 65_536) else '"'
    reader = csv.reader(
        islice(iterate_lines(text), skipped_lines, None), delimiter=delimiter, quotechar=quote, skipinitialspace=True
    )
    try:
        for raw_cells in reader:
            if any("\n" in cell and cell.count("\n") > 1 and cell.count(delimiter) > 1 for cell in raw_cells):
                raise csv.Error("a quote is opened and not closed")
            if any(cells := [clean_cell(cell) for cell in raw_cells]):
                yield skipped_lines + reader.line_num, cells
    except csv.Error as error:
        raise csv.Error(f"before line {skipped_lines + reader.line_num + 1}: {error}") from None


def find_header(rows: Iterable[Row], is_header: RowTest) -> Row | None:
    """Return the widest of the first rows that passes `is_header`, since a title such as `Sample,all` can pass too."""
    candidates = []
    with suppress(csv.Error):
        for row in islice(rows, MAX_TITLE_ROWS):
            if is_header(row[1]):
                candidates.append(row)
    return max(candidates, key=lambda row: sum(map(bool, row[1])), default=None)


def detect_dialect(text: str, is_header: RowTest) -> Dialect | None:
    """Return the delimiter that gives the widest row passing `is_header`, or None if no row passes."""
    dialects = []
    for delimiter in DELIMITERS:
        row = find_header(split_rows(text, delimiter), is_header)
        # Space-delimited cells that end in a delimiter are from a row such as "no identification; 0; 1.2".
        if row and not (delimiter == " " and any(cell.endswith((",", ";", "|")) for cell in row[1])):
            dialects.append(Dialect(delimiter, *row))
    # A title such as "Sample list" passes when it is split at spaces, so that delimiter has the lowest priority.
    return max(dialects, key=lambda dialect: (dialect.delimiter != " ", len(dialect.cells)), default=None)
