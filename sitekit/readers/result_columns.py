"""Which columns of a table give the target's result, in a wide layout or with one row for each drug."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sitekit.readers.records import Susceptibility
from sitekit.readers.result_headers import ResultHeader, ResultKind, parse_result_header
from sitekit.readers.susceptibility import (
    Breakpoints,
    CellType,
    LabelRules,
    Measurement,
    Reading,
    ReadingRole,
    parse_result_cell,
)
from sitekit.readers.vocabulary import get_column_names
from sitekit.tables.cells import normalize_text
from sitekit.tables.table import Table
from sitekit_calibration.errors import InputError

# Before cefoxitin replaced it, an oxacillin disc read resistant below 11 mm. That still blocks a susceptible label.
_OXACILLIN_DISC = Breakpoints(13, 11, is_zone=True)
_DILUTIONS = frozenset(step * 2.0**power for step in (1, 1.5) for power in range(11))


@dataclass(frozen=True)
class UnreadColumn:
    """A column that may hold a result but was not read as one."""

    column: str
    reason: str


@dataclass(frozen=True)
class ResultColumn:
    """Reads the cells of one test. `accepted` has the cell types that it interprets."""

    index: int
    name: str
    role: ReadingRole
    rules: LabelRules
    accepted: frozenset[CellType]
    breakpoints: Breakpoints | None = None
    is_binary: bool = False  # 1 and 0 are flags, not measurements
    minus_is_negative: bool = False
    ignores_negative: bool = False  # mecC strains are negative for mecA and PBP2a
    number_note: str = ""  # why its numbers are not interpreted

    def read_cell(self, cell: str) -> list[Reading]:
        """Return the readings of `cell`: none if it is empty, and two if it has a category and a measurement."""
        parsed = parse_result_cell("negative" if self.minus_is_negative and normalize_text(cell) == "-" else cell)
        if parsed.type is CellType.MISSING:
            return []
        readings = []
        if parsed.measurement and self.breakpoints:
            result = self.breakpoints.classify_measurement(parsed.measurement)
            readings.append(
                Reading(
                    self.name, cell, self.role, result if result is None else self.rules.resolve_intermediate(result)
                )
            )
        if parsed.type in self.accepted or (
            self.is_binary and parsed.type is CellType.NUMBER and parsed.result is not None
        ):
            result = self.rules.resolve_intermediate(parsed.result)
            is_silent = self.ignores_negative and result is Susceptibility.SUSCEPTIBLE
            readings.append(Reading(self.name + " " * len(readings), cell, self.role, None if is_silent else result))
        if not readings:
            is_uninterpreted = parsed.type is CellType.NUMBER and self.number_note
            readings.append(
                Reading(self.name, cell, self.role, None if is_uninterpreted else Susceptibility.INDETERMINATE)
            )
        if self.role is ReadingRole.UNREAD:
            # It is mentioned only if it blocks a label or is a measurement without breakpoints.
            is_resistant = any(reading.result is Susceptibility.RESISTANT for reading in readings)
            if not (is_resistant or (parsed.type is CellType.NUMBER and self.number_note)):
                return []
            readings = [Reading(self.name, cell, self.role, Susceptibility.RESISTANT if is_resistant else None)]
        return [
            reading._replace(note=self.number_note if parsed.type is CellType.NUMBER else "") for reading in readings
        ]


class ResultColumns:
    """The result columns of one table. `values` has each column's distinct cells, and is empty for other roles."""

    def __init__(
        self,
        table: Table,
        values: Sequence[Collection[str]],
        rules: LabelRules,
        *,
        chosen_result: str | None,
        chosen_drug: str | None,
        method: int | None,
    ) -> None:
        self._table = table
        self._values = values
        self._rules = rules
        self._method = method
        self._headers = [parse_result_header(name, rules.target) for name in table.header]
        self._chosen = table.require_column(chosen_result) if chosen_result else None
        self._ambiguity: str | None = None
        self.unread: list[UnreadColumn] = []
        self.drug_index = table.require_column(chosen_drug) if chosen_drug else self._find_drug_column()
        self._generic_indexes = self._find_generic_columns()
        self._wide_columns = [column for index in range(len(values)) if (column := self._describe_wide_column(index))]
        self._long_columns: dict[tuple[str, str], list[ResultColumn]] = {}

    @property
    def names(self) -> list[str]:
        """The names of the columns that are read."""
        wide_names = [column.name for column in self._wide_columns if column.role is not ReadingRole.UNREAD]
        return wide_names + [self._table.header[index] for index in self._generic_indexes]

    @property
    def indexes(self) -> set[int]:
        """The columns that are read or that name a drug. None of them is a feature."""
        drug_indexes = {
            index
            for index, header in enumerate(self._headers)
            if header.target_tests or (header.is_exact and header.other_drugs)
        }
        return drug_indexes | {column.index for column in self._wide_columns} | set(self._generic_indexes)

    def require_unambiguous(self) -> None:
        """Raise `InputError` if the only candidate for the result has values that can be read in two ways."""
        if self._ambiguity and not self.names:
            raise InputError(f"{self._table.name}: {self._ambiguity}")

    def read_row(self, cells: Sequence[str]) -> list[Reading]:
        """Return the readings of one row."""
        columns = self._wide_columns
        if self.drug_index is not None:
            key = (cells[self.drug_index], "" if self._method is None else cells[self._method])
            if key not in self._long_columns:
                self._long_columns[key] = self._describe_long_columns(*key)
            columns = columns + self._long_columns[key]
        return [reading for column in columns for reading in column.read_cell(cells[column.index])]

    def _find_drug_column(self) -> int | None:
        """Find the column whose cells name drugs, unless the target has a column of its own."""
        if any(header.is_target_result for index, header in enumerate(self._headers) if self._chosen in (None, index)):
            return None
        target = self._rules.target
        candidates = []
        for index, cells in enumerate(self._values):
            headers = [parse_result_header(cell, target) for cell in cells if len(cell) > 1 and not cell[0].isdigit()]
            drug_count = sum(
                header.is_exact and bool({*header.target_tests, *header.other_drugs} - {"mrsa"}) for header in headers
            )
            is_named = bool(cells) and self._table.keys[index] in get_column_names("drug")
            if is_named or (drug_count and index != self._chosen):
                candidates.append((is_named, any(header.is_target_result for header in headers), drug_count, index))
        return max(candidates)[-1] if candidates else None

    def _find_generic_columns(self) -> list[int]:
        if self.drug_index is None:
            return []
        if self._chosen is not None:
            return [self._chosen]
        return [
            index
            for index, header in enumerate(self._headers)
            if header.is_generic_result
            and self._values[index]
            and index != self.drug_index
            and (header.kinds or self._has_results(index))
        ]

    def _has_results(self, index: int) -> bool:
        return any(
            parse_result_cell(cell).type in (CellType.CATEGORY, CellType.SIGN, CellType.NUMBER)
            for cell in self._values[index]
        )

    def _describe_long_columns(self, drug_cell: str, method_cell: str) -> list[ResultColumn]:
        target = self._rules.target
        drug = parse_result_header(drug_cell, target)
        if not drug.target_tests:
            return []
        if not drug.is_target_result:
            self._note_unread(
                f"{self._table.header[self.drug_index or 0]} = {drug_cell}",
                "it has words that are not a drug or a kind of result",
            )
        columns = []
        for index, header in enumerate(self._headers):
            is_read = index in self._generic_indexes and drug.is_target_result
            if is_read or (
                self._values[index]
                and not (header.target_tests or header.other_drugs)
                and (header.kinds or index in self._generic_indexes)
            ):
                measured_kinds = {ResultKind.MIC, ResultKind.ZONE}
                row_kinds = drug.kinds | parse_result_header(method_cell, target).kinds
                # In a column such as "MIC/zone", the row's method decides the kind of measurement.
                column_kinds = (
                    header.kinds - measured_kinds
                    if row_kinds & measured_kinds and measured_kinds <= header.kinds
                    else header.kinds
                )
                kinds = column_kinds | (row_kinds - measured_kinds if column_kinds & measured_kinds else row_kinds)
                name = f"{drug_cell} {self._table.header[index]}"
                column = self._create_column(
                    index, name, replace(drug, kinds=kinds), ReadingRole.TEST if is_read else ReadingRole.UNREAD
                )
                is_flag = (
                    drug.kind in (ResultKind.SCREEN, ResultKind.GENOTYPE)
                    or not target.is_mrsa
                    or "mrsa" in drug.target_tests
                )
                columns.append(
                    replace(
                        column,
                        is_binary=column.is_binary and (is_flag or ResultKind.FLAG in kinds),
                        number_note=column.number_note
                        or ("" if column.breakpoints else "it is not known to be an MIC or a zone"),
                    )
                )
        return columns

    def _describe_wide_column(self, index: int) -> ResultColumn | None:
        header = self._headers[index]
        name = self._table.header[index]
        cell_types = Counter(parse_result_cell(cell).type for cell in self._values[index])
        has_class_names = 3 * cell_types[CellType.CLASS_NAME] >= max(
            cell_types.total() - cell_types[CellType.MISSING], 1
        )
        if index == self._chosen:
            self._require_target_column(name, header, has_class_names)
        if index in self._generic_indexes or index == self.drug_index:
            return None
        is_label = self._table.keys[index] == "label" or (has_class_names and header.is_generic_result)
        if index == self._chosen or (self._chosen is None and (header.is_target_result or is_label)):
            reason = self._find_ambiguity(index, header, has_class_names)
            is_test = (
                bool(set(header.target_tests) - {"mrsa"})
                or ResultKind.SCREEN in header.kinds
                or ResultKind.GENOTYPE in header.kinds
                or (bool(header.target_tests) and self._is_whonet)
            )
            column = self._create_column(index, name, header, ReadingRole.TEST if is_test else ReadingRole.CONCLUSION)
            if reason:
                self._ambiguity = self._ambiguity or f"column {name!r} {reason}"
            elif column.number_note and not cell_types[CellType.CATEGORY]:
                reason = column.number_note
            else:
                return column
        elif header.target_tests or (has_class_names and self._rules.target.is_mrsa):
            reason = (
                "another column was named as the result"
                if header.is_target_result
                else "its name has words that are not a drug or a kind of result"
            )
            if header.is_negated and (cell_types[CellType.BOOLEAN] or cell_types[CellType.NUMBER]):
                self._ambiguity = (
                    self._ambiguity or f"column {name!r} {self._find_ambiguity(index, header, has_class_names)}"
                )
        else:
            return None
        self._note_unread(name, reason.partition(". ")[0])
        return self._create_column(index, name, header, ReadingRole.UNREAD) if header.target_tests else None

    @property
    def _is_whonet(self) -> bool:
        return any(key in ("specnum", "specimennumber") for key in self._table.keys)

    def _require_target_column(self, name: str, header: ResultHeader, has_class_names: bool) -> None:
        target = self._rules.target
        if (header.other_drugs and not header.target_tests) or (has_class_names and not target.is_mrsa):
            raise InputError(
                f"{self._table.name}: column {name!r} is a result for {(header.other_drugs or ['MRSA'])[0]}, "
                f"but the site's target is {target}. "
                "To predict another drug, import into a new site with --organism and --drug."
            )

    def _find_ambiguity(self, index: int, header: ResultHeader, has_class_names: bool) -> str:
        """Return why the values of a result column cannot be trusted, or an empty string."""
        classes = self._rules.target.class_names
        cells = [parse_result_cell(cell) for cell in self._values[index]]
        numbers = {cell.measurement for cell in cells if cell.type is CellType.NUMBER and cell.measurement}
        has_flags = any(
            cell.type in (CellType.BOOLEAN, CellType.SIGN) or (cell.type is CellType.NUMBER and cell.result is not None)
            for cell in cells
        )
        if has_class_names and not self._rules.target.is_mrsa:
            return f"holds MRSA and MSSA, but the site's target is {self._rules.target}."
        if header.is_negated and has_flags:
            return (
                f"is negated, so yes or 1 may mean {classes.negative}. "
                f"Write {classes.positive} and {classes.negative} in it, and name it with --result-column."
            )
        if (
            not numbers
            or (header.kind in (ResultKind.MIC, ResultKind.ZONE) and header.target_tests)
            or ({ResultKind.MIC, ResultKind.ZONE} & header.kinds and header.target_tests)
        ):
            return ""
        is_drug = (
            bool(set(header.target_tests) & {"oxacillin", "cefoxitin", "methicillin", "flucloxacillin"})
            or (bool(header.target_tests) and not self._rules.target.is_mrsa)
            or bool({ResultKind.MIC, ResultKind.ZONE} & header.kinds)
        )
        may_be_measured = is_drug and not header.kinds & {ResultKind.FLAG, ResultKind.SCREEN, ResultKind.GENOTYPE}
        other_numbers = numbers - {Measurement(0), Measurement(1)}
        has_zero = Measurement(0) in numbers
        if (may_be_measured and (other_numbers or not has_zero)) or (
            other_numbers and not has_zero and Measurement(1) in numbers
        ):
            drug = "Oxacillin" if self._rules.target.is_mrsa else self._rules.target.drug
            return (
                f"holds numbers, so 1 may not mean {classes.positive}. Use R and S, "
                f"or put the kind of measurement in its name, as in '{drug} MIC'."
            )
        return ""

    def _create_column(self, index: int, name: str, header: ResultHeader, role: ReadingRole) -> ResultColumn:
        drug = next(
            (test for test in header.target_tests if test in ("oxacillin", "cefoxitin")),
            header.target_tests[0] if header.target_tests else "",
        )
        measured_kinds = [kind for kind in (ResultKind.MIC, ResultKind.ZONE) if kind in header.kinds]
        measured_kind = measured_kinds[0] if len(measured_kinds) == 1 else None
        breakpoints = self._rules.get_breakpoints(drug, measured_kind)
        number_note = ""
        if measured_kind and not breakpoints:
            method = "MIC" if measured_kind is ResultKind.MIC else "disc"
            number_note = (
                f"an {drug} {method} is not interpreted"
                if drug == "oxacillin"
                else f"a {drug} {method} is not interpreted without breakpoints"
            )
        accepted = {CellType.CATEGORY, CellType.SIGN, CellType.BOOLEAN} | (
            {CellType.CLASS_NAME} if self._rules.target.is_mrsa else set()
        )
        if role is ReadingRole.UNREAD:
            accepted -= {CellType.BOOLEAN} | ({CellType.SIGN} if header.is_negated else set())
            breakpoints = breakpoints or self._guess_blocking_breakpoints(index, drug, measured_kind)
        elif measured_kind:
            accepted -= {CellType.BOOLEAN}
        return ResultColumn(
            index=index,
            name=name,
            role=role,
            rules=self._rules,
            accepted=frozenset(accepted),
            breakpoints=breakpoints,
            is_binary=not measured_kinds and role is not ReadingRole.UNREAD,
            minus_is_negative=not measured_kinds and (self._is_whonet or "+" in self._values[index]),
            ignores_negative=self._rules.target.is_mrsa and (drug == "meca" or ResultKind.GENOTYPE in header.kinds),
            number_note=number_note,
        )

    def _guess_blocking_breakpoints(self, index: int, drug: str, kind: ResultKind | None) -> Breakpoints | None:
        """Return breakpoints for an unread column by the look of its numbers. They can only withhold a label."""
        values = [cell.measurement.value for cell in map(parse_result_cell, self._values[index]) if cell.measurement]
        if kind is None:
            kind = ResultKind.MIC if all(value < 1 or value in _DILUTIONS for value in values) else ResultKind.ZONE
        return (
            _OXACILLIN_DISC
            if (drug, kind) == ("oxacillin", ResultKind.ZONE)
            else self._rules.get_breakpoints(drug, kind)
        )

    def _note_unread(self, name: str, reason: str) -> None:
        if (entry := UnreadColumn(name, reason)) not in self.unread:
            self.unread.append(entry)
