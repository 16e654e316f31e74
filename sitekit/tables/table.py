"""A table of text cells, and lookup of its columns by name."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sitekit.tables.cells import normalize_text
from sitekit_calibration.errors import InputError

MAX_ROWS = 1_000_000
_MAX_LISTED_COLUMNS = 12

type Row = tuple[int, list[str]]  # the row number that the user sees, and the cells


class NoHeaderError(InputError):
    """No row of a file passes the header test."""


@lru_cache(maxsize=65_536)
def get_column_key(name: str) -> str:
    """Normalize a column name, so that `Sample ID`, `sample_id` and `SAMPLE-ÍD` are equal."""
    # Decomposition separates the accents, which are then removed with the punctuation.
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFD", normalize_text(name).replace("#", "no")))


def check_row_count(row_count: int, table_name: str) -> None:
    """Raise `InputError` if `row_count` exceeds `MAX_ROWS`."""
    if row_count > MAX_ROWS:
        raise InputError(f"{table_name} has more than the limit of {MAX_ROWS:,} rows. Split it into several files.")


@dataclass(frozen=True)
class Table:
    """A header, and a function that reads the rows below it."""

    name: str
    header: list[str]
    read_raw_rows: Callable[[], Iterator[Row]]
    digest: bytes = b""
    encoding: str = ""  # empty for a workbook
    is_encoding_uncertain: bool = False  # detected, and not Unicode or ASCII

    @property
    def encoding_hint(self) -> str:
        """A clause for error messages that a wrong encoding could have caused."""
        return (
            f" (the encoding was detected as {self.encoding}; name the right one with --encoding)"
            if self.is_encoding_uncertain
            else ""
        )

    @cached_property
    def keys(self) -> list[str]:
        """The normalized column names."""
        return [get_column_key(name) for name in self.header]

    @property
    def column_listing(self) -> str:
        """The first column names, for messages."""
        suffix = " …" if len(self.header) > _MAX_LISTED_COLUMNS else ""
        return ", ".join(self.header[:_MAX_LISTED_COLUMNS]) + suffix

    def read_rows(self) -> Iterator[Row]:
        """Yield rows padded to the header's width, without blank rows, comments and repeated headers."""
        width = len(self.header)
        for row_count, (row_number, raw_cells) in enumerate(self.read_raw_rows(), 1):
            check_row_count(row_count, self.name)
            if any(raw_cells[width:]):
                raise InputError(
                    f"{self.name}, row {row_number}: there are more cells than columns, so the values may have "
                    "shifted. Put quotes around any cell that contains the separator."
                )
            cells = raw_cells[:width] + [""] * (width - len(raw_cells))
            is_comment = cells[0].startswith("#") and not any(cells[1:])
            if cells != self.header and not is_comment:
                yield row_number, cells

    def find_column(self, names: Iterable[str]) -> int | None:
        """Return the index of the column with the first of `names` that the table has."""
        key = next((key for key in map(get_column_key, names) if key in self.keys), None)
        if key is None:
            return None
        index = self.keys.index(key)
        if self.keys.count(key) > 1:
            raise InputError(f"{self.name} has two columns named {self.header[index]!r}. Keep one.")
        return index

    def require_column(self, name: str) -> int:
        """Return the index of the column `name`, or raise `InputError`."""
        index = self.find_column([name])
        if index is None:
            raise InputError(f"{self.name} has no column {name!r}. Its columns are: {self.column_listing}.")
        return index
