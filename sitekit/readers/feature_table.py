"""Tables with one row of precomputed features for each sample."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from sitekit.readers.labels import LabelOptions, LabelTable, read_sample_table
from sitekit.readers.records import (
    AcceptedSpectrum,
    Acquisition,
    ExcludedSpectrum,
    ReadResult,
    SourceFormat,
    Susceptibility,
)
from sitekit.readers.source_path import SourcePath
from sitekit.readers.vocabulary import get_column_names
from sitekit.spectra.exclusions import ExclusionReason, SpectrumExcludedError
from sitekit.spectra.feature_space import Features, FeatureSpace
from sitekit.system.files import escape_surrogates
from sitekit.tables.cells import has_decimal_comma, is_number, normalize_text, parse_number
from sitekit.tables.table import Table, get_column_key
from sitekit_calibration.errors import InputError

MIN_FEATURES_IN_DIRECTORY = 10  # numeric columns, for a file that the user did not name
MAX_FEATURES = 50_000
_SNIFFED_ROWS = 200
# As a feature, a column such as `class` would give the model its label.
_METADATA_KEYS = frozenset(
    {
        "",
        "unnamed0",
        "index",
        "row",
        "year",
        "month",
        "hospital",
        "hospitalid",
        "hospitalcode",
        "site",
        "centre",
        "center",
        "cohort",
        "ward",
        "age",
        "instrument",
        "class",
        "target",
        "y",
        "result",
        "outcome",
        "resistant",
        "resistance",
    }
)
_RESULT_NAME = re.compile("label|mrsa|met?h?icillin|oxacillin|cefoxitin")
_SUMMARY_ROW_IDS = {"total", "totals", "sum", "grand total", "mean", "average"}


def read_feature_table(
    source: SourcePath,
    options: LabelOptions,
    group_column: str,
    min_feature_count: int,
    on_table: Callable[[LabelTable], object],
) -> Iterator[ReadResult]:
    """Yield each row of the table at `source`, after passing the table to `on_table`."""
    table, columns = read_sample_table(source.path, options, source.display_name)
    indexes = _find_numeric_columns(table, group_column)
    if len(indexes) >= min_feature_count:
        labels = LabelTable(table, columns, options.rules)
        excluded_indexes = {table.require_column(text.partition("=")[0]) for text in columns.exclude if text}
        indexes = [
            index
            for index in indexes
            if index not in {*labels.role_indexes.values(), *labels.results.indexes, *excluded_indexes}
        ]
    if len(indexes) < min_feature_count:
        raise SpectrumExcludedError(
            ExclusionReason.OTHER_FILE, "a table without numeric features; give a file of results with --labels"
        )
    on_table(labels)
    metadata_indexes = sorted(set(range(len(table.header))) - set(indexes))
    has_comma = any(
        has_decimal_comma(cells[index]) for _, cells in table.read_rows() for index in indexes if "," in cells[index]
    )
    space = FeatureSpace(tuple(table.header[index] for index in indexes))
    run_path = source.get_ancestor(0)
    for row_number, cells in table.read_rows():
        label = labels.read_row_label(row_number, cells)
        if normalize_text(label.sample_id) in _SUMMARY_ROW_IDS:
            continue
        metadata = {table.keys[index]: cells[index] for index in metadata_indexes}
        acquisition = Acquisition(
            source=f"{source.display_name}, row {row_number} ({label.sample_id})",
            sample_id=label.sample_id,
            run=escape_surrogates(source.path.name),
            run_path=run_path,
            format=SourceFormat.TABLE_ROW,
            acquired=datetime.combine(label.day, datetime.min.time()) if label.day else None,
            instrument=metadata.get("instrument", ""),
            label=label,
            metadata=metadata,
            space=space,
            is_species_known=True,
        )
        try:
            if label.result is Susceptibility.OTHER_ORGANISM:
                raise SpectrumExcludedError(
                    ExclusionReason.OTHER_SPECIES, f"its organism is not {options.rules.target.short_organism}"
                )
            if not label.sample_id:
                raise SpectrumExcludedError(ExclusionReason.UNREADABLE, "the row has no sample id")
            yield AcceptedSpectrum(
                acquisition, _parse_features([cells[index] for index in indexes], space.columns, has_comma)
            )
        except SpectrumExcludedError as error:
            yield ExcludedSpectrum.from_error(acquisition, error)


def _find_numeric_columns(table: Table, group_column: str) -> list[int]:
    """Return the numeric columns that are not metadata, in the order of their names."""
    rows = [cells for _, cells in islice(table.read_rows(), _SNIFFED_ROWS)]
    excluded_keys = (
        _METADATA_KEYS
        | get_column_names("sample", "isolate", "patient", "episode", "date", "organism")
        | {get_column_key(group_column)}
    )
    indexes = [
        index
        for index, key in enumerate(table.keys)
        if key not in excluded_keys and not _RESULT_NAME.search(key) and any(is_number(cells[index]) for cells in rows)
    ]
    if len(indexes) > MAX_FEATURES:
        raise InputError(f"{table.name} has more than the limit of {MAX_FEATURES:,} features.")
    names = {index: normalize_text(table.header[index]) for index in indexes}
    for name, count in Counter(names.values()).most_common(1):
        if count > 1:
            raise InputError(f"{table.name} has two columns named {name!r}. Keep one.")
    return sorted(indexes, key=lambda index: re.sub(r"\d+", lambda digits: digits[0].zfill(12), names[index]))


def _parse_features(cells: Sequence[str], names: Sequence[str], has_comma: bool) -> Features:
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            if "," in cell and "." not in cell and not has_comma and is_number(cell):
                raise SpectrumExcludedError(
                    ExclusionReason.NOT_A_NUMBER, f"{names[index]} is {cell!r}, which can be read in two ways"
                )
            values[index] = int(cell) if cell.isdecimal() else parse_number(cell, "," if has_comma else ".")
        except ValueError, OverflowError:
            values[index] = np.nan
    invalid_indexes = np.flatnonzero(~(np.abs(values) < 1e20))
    if invalid_indexes.size:
        raise SpectrumExcludedError(
            ExclusionReason.NOT_A_NUMBER, f"{names[invalid_indexes[0]]} is {cells[invalid_indexes[0]][:30]!r}"
        )
    return values.astype(np.float32)
