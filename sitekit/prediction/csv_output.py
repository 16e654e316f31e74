"""Predictions and results as CSV."""

from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import IO, Any

from sitekit.serialization.csv_writer import write_csv_rows
from sitekit.system.files import GROUP_READABLE_MODE, open_atomic_writer


def write_records(file: IO[str], record_type: type[Any], records: Iterable[object]) -> None:
    """Write the dataclass instances `records`, with a column for each field of `record_type`."""
    names = [member.name for member in fields(record_type)]
    write_csv_rows(file, names, map(attrgetter(*names), records))


def write_record_file(path: Path, record_type: type[Any], records: Iterable[object]) -> None:
    """Replace `path` with `records`, in a file that is not world-readable."""
    with open_atomic_writer(path, text=True, mode=GROUP_READABLE_MODE) as file:
        write_records(file, record_type, records)
