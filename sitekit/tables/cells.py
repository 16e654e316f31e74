"""Text, numbers and missing values as spreadsheets write them."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

from sitekit_calibration.errors import InputError

MISSING_VALUES = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "pending"})
_GROUPED_NUMBERS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,' ’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.' ’]\d{3})+(,\d*)?"),
}
_UNAMBIGUOUS_DECIMAL_COMMA = re.compile(
    r"[+-]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|[\d.' ’]+[.' ’]\d{3},\d+|\d,\d+E[+-]?\d+)", re.IGNORECASE
)


class DecodedText(NamedTuple):
    """Text, and the encoding that gave it."""

    text: str
    encoding: str


def decode_text(content: bytes, encoding: str | None = None) -> DecodedText:
    """Decode `content` in `encoding`, or in the detected one. Content that is not text gives empty strings."""
    import chardet

    encoding = encoding or chardet.detect(content, max_bytes=len(content) or 1, prefer_superset=False)["encoding"]
    try:
        return DecodedText(content.decode(encoding, "replace"), encoding) if encoding else DecodedText("", "")
    except LookupError:
        raise InputError(
            f"--encoding must name a text encoding, such as utf-8, cp1252 or big5, got {encoding!r}."
        ) from None


def clean_cell(cell: str) -> str:
    """Remove padding, and the wrapper `="00123"` with which exports protect an id from Excel."""
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def normalize_text(cell: str) -> str:
    """Normalize letter case, character width and padding for comparison."""
    return unicodedata.normalize("NFKC", cell).replace("−", "-").casefold().strip()


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a placeholder for an unknown value."""
    return normalize_text(cell) in MISSING_VALUES


def has_decimal_comma(cell: str) -> bool:
    """Return whether a comma in `cell` can only be a decimal mark: true for 0,5 and 1999,813, but not for 1,234."""
    return "," in cell and bool(_UNAMBIGUOUS_DECIMAL_COMMA.fullmatch(normalize_text(cell)))


def parse_number(cell: str, decimal_mark: str = ".") -> float:
    """Parse a number with `decimal_mark` and optional thousands separators, or raise `ValueError`."""
    if not cell.isascii():
        cell = normalize_text(cell)
    if _GROUPED_NUMBERS[decimal_mark].fullmatch(cell):
        cell = re.sub(rf"[^\d+\-{decimal_mark}]", "", cell)
    if "_" in cell:
        raise ValueError(f"cell must not contain an underscore, got {cell!r}")
    return float(cell.replace(decimal_mark, "."))


def parse_small_number(cell: str) -> float:
    """Parse a number below 1,000, in which a comma can only be a decimal mark. Other text gives NaN."""
    try:
        return float(normalize_text(cell).replace(",", ".").replace("_", "?"))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    for decimal_mark in ".,":
        with suppress(ValueError):
            parse_number(cell, decimal_mark)
            return True
    return False
