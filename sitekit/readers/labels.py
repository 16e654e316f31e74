"""A laboratory's export of AST results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

from sitekit.readers.column_roles import ColumnProfile
from sitekit.readers.organisms import OrganismMatch, match_organism
from sitekit.readers.records import Label, Susceptibility
from sitekit.readers.result_columns import ResultColumns, UnreadColumn
from sitekit.readers.susceptibility import (
    CellType,
    LabelRules,
    Reading,
    ReadingRole,
    combine_readings,
    parse_result_cell,
)
from sitekit.readers.vocabulary import get_column_names
from sitekit.system.hashing import hash_text
from sitekit.tables.cells import is_missing, normalize_text
from sitekit.tables.dates import DateOrder, parse_dates
from sitekit.tables.dialect import match_columns
from sitekit.tables.table import Table
from sitekit.tables.table_file import read_table
from sitekit_calibration.errors import InputError


@dataclass(frozen=True)
class LabelColumns:
    """How to read a table whose layout is not recognised. Each of `exclude` is `COLUMN=VALUE`."""

    sample: str | None = None
    result: str | None = None
    patient: str | None = None
    episode: str | None = None
    date: str | None = None
    date_order: DateOrder | None = None
    drug: str | None = None
    isolate: str | None = None
    organism: str | None = None
    specimen: str | None = None
    exclude: tuple[str, ...] = ()
    encoding: str | None = None


@dataclass(frozen=True)
class LabelOptions:
    """The user's `columns`, the site's `rules`, and the columns that earlier imports used, by header hash."""

    columns: LabelColumns = field(default_factory=LabelColumns)
    rules: LabelRules = field(default_factory=LabelRules)
    saved_columns: Mapping[str, LabelColumns] = field(default_factory=dict)


def hash_header(table: Table) -> str:
    """Return a hash that is equal for tables with the same column names."""
    return hash_text("\n".join(sorted(table.keys))).hex()


def read_sample_table(path: Path, options: LabelOptions, name: str = "") -> tuple[Table, LabelColumns]:
    """Read a table with a sample id, and return it with the user's columns, completed by those saved for its header."""

    def read_with(columns: LabelColumns) -> Table:
        if columns.sample:
            return read_table(
                path, match_columns(columns.sample), f"the column {columns.sample!r}", name, encoding=columns.encoding
            )
        is_header = match_columns(*get_column_names("sample", "isolate"))
        return read_table(path, is_header, "a sample_id column (or use --id-column)", name, encoding=columns.encoding)

    given = {key: value for key, value in vars(options.columns).items() if value}
    tables: dict[tuple[str | None, str | None], Table | None] = {}
    for header_hash, saved in options.saved_columns.items():
        columns = replace(saved, **given)
        key = (columns.sample, columns.encoding)
        if key not in tables:
            tables[key] = None
            with suppress(InputError):
                tables[key] = read_with(columns)
        if (table := tables[key]) and hash_header(table) == header_hash:
            return table, columns
    return tables.get((options.columns.sample, options.columns.encoding)) or read_with(options.columns), options.columns


class LabelTable:
    """A table whose columns have been given their roles."""

    def __init__(self, table: Table, columns: LabelColumns, rules: LabelRules) -> None:
        self.table = table
        self.columns = columns
        self._rules = rules
        profile = ColumnProfile(table)
        sample, isolate = profile.choose_id_columns(columns.sample, columns.isolate)
        if sample is None:
            raise InputError(
                f"{table.name} has no column that identifies samples. Name it with --id-column. The columns are: "
                f"{table.column_listing}."
            )
        chosen_result = table.find_column([columns.result] if columns.result else [])
        roles = {
            "sample": sample,
            "isolate": isolate,
            "patient": profile.choose_column(
                "patient", columns.patient, option="--patient-column", fits=profile.is_patient_id
            ),
            "episode": profile.choose_column(
                "episode", columns.episode, option="--episode-column", fits=profile.is_patient_id
            ),
            "date": profile.choose_column("date", columns.date, option="--date-column"),
            "organism": profile.choose_organism_column(
                rules.target.organism, columns.organism, ignored=[sample, chosen_result]
            ),
            "specimen": profile.choose_column("specimen", columns.specimen, get_meaning=lambda _: None),
            "method": profile.choose_column("method", get_meaning=lambda _: None),
        }
        self.role_indexes = {role: index for role, index in roles.items() if index is not None}
        values = [
            () if index in roles.values() and index != chosen_result else cells
            for index, cells in enumerate(profile.values)
        ]
        self.results = ResultColumns(
            table, values, rules, chosen_result=columns.result, chosen_drug=columns.drug, method=roles["method"]
        )
        self.results.require_unambiguous()
        organisms = profile.values[self.role_indexes["organism"]] if "organism" in self.role_indexes else ()
        self._has_implied_results = rules.target.is_mrsa and any(
            match_organism(name, rules.target.organism).implied_result is not None for name in organisms
        )
        self._exclusions = [self._parse_exclusion(text) for text in columns.exclude if text]
        self._check_decoding(profile)
        self._days = self._parse_days()

    @property
    def has_results(self) -> bool:
        """Whether any column gives the target's result."""
        return bool(self.results.names) or self._has_implied_results

    @property
    def columns_used(self) -> dict[str, str]:
        """The name of the column in each role."""
        indexes = self.role_indexes | ({} if self.results.drug_index is None else {"drug": self.results.drug_index})
        used = {role: self.table.header[index] for role, index in indexes.items()}
        return used | {
            "result": ", ".join(self.results.names or ([used["organism"]] if self._has_implied_results else []))
        }

    @cached_property
    def reading_digest(self) -> bytes:
        """A hash that is equal for the same file when it is read in the same way."""
        return hash_text(
            f"{self.table.digest.hex()} {self.columns_used} {self.columns.exclude} {self._days} {self._rules}"
        )

    def read_row_label(self, row_number: int, cells: Sequence[str]) -> Label:
        """Return the label of one row on its own."""
        return self._complete_label(*self._read_row(row_number, cells))

    def read_labels(self) -> Iterator[Label]:
        """Yield a label for each row or, with one row for each drug, for each isolate."""
        if self.results.drug_index is None:
            yield from (self.read_row_label(*row) for row in self.table.read_rows())
            return
        isolates: dict[Label, tuple[int, list[Reading]]] = {}
        for row_number, cells in self.table.read_rows():
            label, readings = self._read_row(0, cells)
            first_row_number, earlier = isolates.get(label, (row_number, []))
            isolates[label] = (
                row_number if readings and not earlier else first_row_number,
                earlier + [reading for reading in readings if reading not in earlier],
            )
        for label, (row_number, readings) in isolates.items():
            yield self._complete_label(replace(label, row_number=row_number), readings)

    def _read_row(self, row_number: int, cells: Sequence[str]) -> tuple[Label, list[Reading]]:
        texts = {role: cells[index] for role, index in self.role_indexes.items()}
        filled = defaultdict(str, {role: text for role, text in texts.items() if not is_missing(text)})
        target = self._rules.target
        organism = (
            match_organism(texts["organism"], target.organism) if "organism" in texts else OrganismMatch(is_target=True)
        )
        readings = self.results.read_row(cells) if organism.is_target else []
        if organism.implied_result is not None and target.is_mrsa:
            readings.append(Reading("the organism", texts["organism"], ReadingRole.CONCLUSION, organism.implied_result))
        label = Label(
            sample_id=texts["sample"],
            result=None if organism.is_target else Susceptibility.OTHER_ORGANISM,
            patient=filled["patient"],
            episode=filled["episode"],
            day=self._days.get(filled["date"]),
            row_number=row_number,
            file_digest=self.reading_digest,
            isolate=re.sub(r"[.,]0+$", "", filled["isolate"]),
            specimen=filled["specimen"],
            organism="" if organism.is_target else filled["organism"],
            is_excluded=any(normalize_text(cells[index]) == value for index, value in self._exclusions),
        )
        return label, readings

    def _complete_label(self, label: Label, readings: Sequence[Reading]) -> Label:
        if not readings or label.is_excluded:
            return label
        result, problem, discordance = combine_readings(readings, self._rules.target)
        return replace(label, result=result, problem=problem, discordance=discordance)

    def _parse_exclusion(self, text: str) -> tuple[int, str]:
        name, separator, value = text.partition("=")
        if not separator:
            raise InputError(f"--exclude must be COLUMN=VALUE, got {text!r}.")
        return self.table.require_column(name), normalize_text(value)

    def _parse_days(self) -> dict[str, date]:
        row_numbers: dict[str, int] = {}
        if "date" in self.role_indexes:
            for row_number, cells in self.table.read_rows():
                row_numbers.setdefault(cells[self.role_indexes["date"]], row_number)
        return parse_dates(row_numbers, self.table.name, self.columns.date_order)

    def _check_decoding(self, profile: ColumnProfile) -> None:
        """Stop, or name the column, if a detected legacy encoding leaves text that is not recognised."""
        table = self.table
        if not table.is_encoding_uncertain:
            return
        result_indexes = self.results.indexes
        unknown_names = [
            name
            for index, name in enumerate(table.header)
            if not name.isascii() and index not in result_indexes and index not in self.role_indexes.values()
        ]
        has_known_name = sum(not name.isascii() for name in table.header) > len(unknown_names)
        garbled = [
            name
            for name in unknown_names
            if not has_known_name and 2 * len(name.encode("ascii", "ignore")) <= len(name)
        ]
        garbled += [
            cell
            for index in result_indexes
            for cell in profile.values[index]
            if not cell.isascii() and any(map(str.isdigit, cell)) and parse_result_cell(cell).type is CellType.UNKNOWN
        ]
        if garbled:
            raise InputError(f"{table.name}: {garbled[0]!r} is not recognised{table.encoding_hint}.")
        self.results.unread += [
            UnreadColumn(name, f"its name is not recognised in the detected encoding {table.encoding}")
            for name in unknown_names
        ]


def read_label_file(path: Path, options: LabelOptions) -> LabelTable:
    """Read the label file at `path`, which must have a result for the target."""
    labels = LabelTable(*read_sample_table(path, options), options.rules)
    if not labels.has_results:
        unread = "".join(f" {entry.column!r} was not read: {entry.reason}." for entry in labels.results.unread)
        raise InputError(
            f"{path}: no column clearly holds the {options.rules.target.drug} "
            f"result{labels.table.encoding_hint}.{unread} Name it with --result-column, "
            f"and add --drug-column if there is one row for each drug. The columns are: {labels.table.column_listing}."
        )
    return labels
