"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable
from datetime import date
from functools import partial
from pathlib import Path

from sitekit.system.zip_files import ExtractionQuota, open_zip
from sitekit.tables.cells import clean_cell
from sitekit.tables.dialect import MAX_TITLE_ROWS, RowTest, find_header
from sitekit.tables.table import Row, Table, check_row_count
from sitekit_calibration.errors import InputError

_SHEET_MEMBER = re.compile(r"xl/worksheets/[^/]+\.xml")
_PADDED_FORMAT = re.compile(rb'formatCode="0{2,}"')


def read_workbook_table(path: Path, name: str, is_header: RowTest, *, has_header: bool, max_bytes: int) -> Table | None:
    """Read the visible sheets that have a row passing `is_header` as one table. Their headers must be equal."""
    header: list[str] = []
    table_rows: list[Row] = []
    for title, rows in _read_sheets(path, name, max_bytes):
        if header_row := find_header(rows, is_header):
            if header and has_header and header_row[1] != header:
                raise InputError(f"{name}: sheet {title!r} has other columns than the first. Save each separately.")
            header = header_row[1]
            table_rows += [row for row in rows if row[0] > header_row[0] or not has_header]
    return Table(name, header, lambda: iter(table_rows)) if header else None


def _read_sheets(path: Path, name: str, max_bytes: int) -> list[tuple[str, list[Row]]]:
    try:
        has_padded_numbers = zipfile.is_zipfile(path) and _inspect_xlsx(path, name, max_bytes)
        return _read_formatted_sheets(path) if has_padded_numbers else _read_unformatted_sheets(path)
    except InputError:
        raise
    except Exception as error:  # neither library has a single exception type for a damaged file
        raise InputError(
            f"{name} cannot be read as a workbook ({error or type(error).__name__}). Save it as xlsx or CSV."
        ) from None


def _inspect_xlsx(path: Path, name: str, max_bytes: int) -> bool:
    """Check the size limits without parsing any cell, and return whether a number format adds leading zeros."""
    with open_zip(path, ExtractionQuota(byte_count=max_bytes)) as archive:
        row_count = 0
        for member in filter(_SHEET_MEMBER.fullmatch, archive.namelist()):
            with archive.open(member) as file:
                for block in iter(partial(file.read, 1 << 22), b""):
                    row_count += block.count(b"</row>")
                    check_row_count(row_count - MAX_TITLE_ROWS, name)
        return "xl/styles.xml" in archive.namelist() and bool(_PADDED_FORMAT.search(archive.read("xl/styles.xml")))


def _read_unformatted_sheets(path: Path) -> list[tuple[str, list[Row]]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    sheets = []
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        for sheet in (sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible):
            rows = book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
            sheets.append((sheet.name, _number_rows(map(_format_cell, row) for row in rows)))
    return sheets


def _read_formatted_sheets(path: Path) -> list[tuple[str, list[Row]]]:
    """Read with openpyxl, which is much slower than calamine, but gives the formats that ids depend on."""
    import openpyxl

    sheets = []
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # exports often state a wrong size
            sheets.append(
                (
                    sheet.title,
                    _number_rows(
                        (_format_cell(cell.value, cell.number_format) for cell in row) for row in sheet.iter_rows()
                    ),
                )
            )
    return sheets


def _number_rows(rows: Iterable[Iterable[str]]) -> list[Row]:
    return [(row_number, cells) for row_number, cells in enumerate(map(list, rows), 1) if any(cells)]


def _format_cell(value: object, number_format: str | None = None) -> str:
    """Format a cell as Excel displays it: 123 under the format 00000 is 00123."""
    match value:
        case None:
            return ""
        case date():
            return value.isoformat()[:10]
        case bool():
            return str(value)
        case int() | float() if value % 1 == 0:
            return str(int(value)).zfill(len(number_format) if number_format and set(number_format) == {"0"} else 0)
    return clean_cell(str(value))
