"""Date columns in any common format, without guessing between day and month."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from enum import StrEnum

from sitekit.tables.cells import is_missing, normalize_text
from sitekit_calibration.errors import InputError

_MONTH_PREFIXES = (
    "jan",
    "feb",
    "mar mär mrz",
    "apr",
    "may mai",
    "jun",
    "jul",
    "aug",
    "sep",
    "oct okt",
    "nov",
    "dec dez",
)
_MONTHS = {prefix: month for month, prefixes in enumerate(_MONTH_PREFIXES, 1) for prefix in prefixes.split()}
_TIME_SUFFIX = re.compile(r"[t\s,]+(?:[上下]午\s*)?\d{1,2}:\d{2}.*")
_EXCEL_EPOCH = date(1899, 12, 30)
_YEAR_OFFSETS = {2: 2000, 3: 1911}  # by digit count; three digits are a year of Taiwan's calendar


class DateOrder(StrEnum):
    """The order of a date's fields."""

    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"
    YEAR_FIRST = "ymd"


def parse_dates(row_numbers: Mapping[str, int], table_name: str, order: DateOrder | None = None) -> dict[str, date]:
    """Parse the keys of `row_numbers`, which are the distinct cells of one column. Missing values are omitted."""
    candidates = {text: _list_candidate_dates(text) for text in row_numbers if not is_missing(text)}
    orders = [order] if order else list(DateOrder)
    for text, dates_by_order in candidates.items():
        orders = [candidate for candidate in orders if candidate in dates_by_order]
        if not orders:
            qualifier = " in the order of the other dates" if dates_by_order else ""
            raise InputError(
                f"{table_name}, row {row_numbers[text]}: {text!r} is not a date{qualifier}. Write it as 2024-05-31."
            )
    for text, dates_by_order in candidates.items():
        days = sorted({dates_by_order[candidate] for candidate in orders})
        if len(days) > 1:
            raise InputError(
                f"{table_name}, row {row_numbers[text]}: the date {text!r} is ambiguous: it could be "
                f"{' or '.join(map(str, days))}. Specify --date-order {' or '.join(orders)}."
            )
    return {text: dates_by_order[orders[0]] for text, dates_by_order in candidates.items()}


def _list_candidate_dates(cell: str) -> dict[DateOrder, date]:
    text = _TIME_SUFFIX.sub("", normalize_text(cell))
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
        return dict.fromkeys(DateOrder, _EXCEL_EPOCH + timedelta(int(text[:5])))
    candidates = {}
    for order, (year, month, day) in _split_date_fields(text).items():
        full_year = int(year) + _YEAR_OFFSETS.get(len(year), 0)
        with suppress(ValueError):
            if 1990 <= full_year <= date.today().year + 1 or (len(year) == 4 and full_year > 1900):
                candidates[order] = date(full_year, int(month), int(day))
    return candidates


def _split_date_fields(text: str) -> dict[DateOrder, tuple[str, str, str]]:
    """Return the year, month and day of `text` under each order."""
    if compact := re.fullmatch(r"((?:19|20)\d\d|1[01]\d)(\d\d)(\d\d)(?:t?\d{4,6})?", text):
        text = "-".join(compact.groups())
    numbers = re.findall(r"\d{1,9}", text)
    months = [_MONTHS[name[:3]] for name in re.findall(r"[^\W\d_]{3,}", text) if name[:3] in _MONTHS]
    if len(numbers) == 2 and months:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return dict.fromkeys(DateOrder, (year, str(months[0]), day))
    if len(numbers) != 3:
        return {}
    first, second, third = numbers
    if len(first) > 2:
        return dict.fromkeys(DateOrder, (first, second, third))
    return {
        DateOrder.DAY_FIRST: (third, second, first),
        DateOrder.MONTH_FIRST: (third, first, second),
        DateOrder.YEAR_FIRST: (first, second, third),
    }
