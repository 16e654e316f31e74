"""Spectra as text: two columns of m/z and intensity, or 6,000 bins."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.feature_space import RECIPE
from sitekit.spectra.spectrum import MAX_POINTS, Spectrum, check_file_size, check_point_count
from sitekit.tables.cells import MISSING_VALUES, decode_text, has_decimal_comma, is_number, parse_number
from sitekit.tables.dialect import detect_dialect, iterate_lines, split_rows
from sitekit_calibration.arrays import FloatArray

_LABEL_ROW = re.compile(r'"?\d+"?[,;|\t]"?[01]?"?\s*')
_ONE_DECIMAL_COMMA_VALUE = re.compile(r"0,\d+|\d,\d+E.\d+")
_MAX_TITLE_LINES = 200


class _Layout(NamedTuple):
    start_offset: int
    delimiter: str
    decimal_mark: str
    column_count: int


def read_text_spectrum(path: Path, encoding: str = "") -> Spectrum | FloatArray:
    """Read a raw spectrum, or the bins of a published pipeline."""
    check_file_size(path)
    content = path.read_bytes()
    if len(content) > 2 * MAX_POINTS:
        check_point_count(max(content.count(terminator) for terminator in (b"\n", b"\r")) - _MAX_TITLE_LINES)
    if not content or content.isspace():
        raise SpectrumExcludedError(ExclusionReason.EMPTY, "the file holds nothing")
    text = decode_text(content, encoding).text
    layout = _detect_layout(text)
    if layout is None:
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE, "no rows were found that hold just two numbers, m/z and intensity"
        )
    columns = _parse_regular_text(text, layout)
    if columns is None:
        columns = _parse_by_line(text, layout)
    if columns.size == RECIPE.bin_count and 1 in columns.shape:
        return columns.ravel().copy()
    if len(columns) != 2:
        raise SpectrumExcludedError(
            ExclusionReason.UNREADABLE,
            f"it has {columns.shape[1]:,} rows of {len(columns):,} numbers, "
            f"not two columns of m/z and intensity, nor {RECIPE.bin_count:,} bins",
        )
    if np.array_equal(columns[0], np.arange(RECIPE.bin_count)):
        return np.array(columns[1])
    is_intensity_first = (np.diff(columns[1]) > 0).all() and (np.diff(columns[0]) < 0).any()
    if is_intensity_first:
        columns = columns[::-1]
    return Spectrum(*(columns[:, ::-1] if columns[0, 0] > columns[0, -1] else columns))


def is_text_spectrum(head: str) -> bool:
    """Return whether `head` has rows of one or two numbers that are not ids with labels of 0 and 1."""
    layout = _detect_layout(head)
    if layout is None or layout.column_count > 2:
        return False
    lines = filter(_has_data, islice(iterate_lines(head[layout.start_offset :]), 20))
    return not all(map(_LABEL_ROW.fullmatch, lines))


def _detect_layout(text: str) -> _Layout | None:
    """Find the first line of numbers that is the last line, or that a line of at most as many numbers follows."""
    for (offset, line), (_, next_line) in pairwise(chain(_iterate_data_lines(text), [(0, "")])):
        delimiter = _detect_delimiter(_remove_comment(line))
        cells = _split_line(line, delimiter)
        next_cells = _split_line(next_line or line, delimiter)
        if all(map(is_number, [*cells[:3], next_cells[0]])) and len(next_cells) <= len(cells):
            decimal_mark = "," if any(map(has_decimal_comma, cells[:3] + next_cells[:3])) else "."
            return _Layout(offset, delimiter, decimal_mark, len(cells))
    return None


def _detect_delimiter(line: str) -> str:
    dialect = detect_dialect(line, lambda cells: len(cells) > 1 and all(map(is_number, filter(None, cells[:3]))))
    if dialect is None:
        return " "
    # The comma is a decimal mark in "1999,8 306" and in "0,25", but a delimiter in "1999.8, 306".
    has_spaced_values = any(" " in cell for cell in dialect.cells)
    if dialect.delimiter == "," and (has_spaced_values or _ONE_DECIMAL_COMMA_VALUE.fullmatch(line)):
        return " "
    return dialect.delimiter


def _iterate_data_lines(text: str) -> Iterator[tuple[int, str]]:
    offset = 0
    for line in islice(iterate_lines(text), _MAX_TITLE_LINES):
        if _has_data(line):
            yield offset, line
        offset += len(line)


def _remove_comment(line: str) -> str:
    return line.partition("#")[0].strip()


def _has_data(line: str) -> bool:
    return bool(line.strip(' \t,;|"\x1a\r\n')) and not line.lstrip(' \t"').startswith("#")


def _split_line(line: str, delimiter: str) -> list[str]:
    try:
        _, cells = next(split_rows(_remove_comment(line), delimiter), (0, []))
    except csv.Error:
        return [line]
    while cells and not cells[-1]:
        cells.pop()
    return cells or [""]


def _parse_regular_text(text: str, layout: _Layout) -> FloatArray | None:
    """Parse with pyarrow, or return None if any line is irregular."""
    import pyarrow as pa
    import pyarrow.csv

    if layout.column_count > 2:
        return None
    names = [str(index) for index in range(layout.column_count)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text[layout.start_offset :].encode()),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.float64()), decimal_point=layout.decimal_mark, null_values=[]
            ),
        )
    except pa.ArrowInvalid:
        return None
    return np.array([np.concatenate([np.from_dlpack(chunk) for chunk in column.chunks]) for column in table.columns])


def _parse_by_line(text: str, layout: _Layout) -> FloatArray:
    first_line_number = len(text[: layout.start_offset].splitlines()) + 1
    values: list[float] = []
    for line_number, line in enumerate(text[layout.start_offset :].splitlines(), first_line_number):
        if not _has_data(line):
            continue
        cells = _split_line(line, layout.delimiter)
        if len(cells) != layout.column_count:
            reason = ExclusionReason.TRUNCATED if len(cells) < layout.column_count else ExclusionReason.UNREADABLE
            raise SpectrumExcludedError(
                reason, f"line {line_number} has {len(cells)} values, not {layout.column_count}: {line[:40]!r}"
            )
        try:
            values += [
                np.nan if cell.lower() in MISSING_VALUES else parse_number(cell, layout.decimal_mark) for cell in cells
            ]
        except ValueError:
            raise SpectrumExcludedError(ExclusionReason.NOT_A_NUMBER, f"line {line_number} is {line[:40]!r}") from None
        check_point_count(len(values) // 2)
    return np.reshape(values, (-1, layout.column_count)).T
