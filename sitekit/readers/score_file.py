"""A table of any model's scores with the true labels."""

import math
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from sitekit.readers.column_roles import ColumnProfile
from sitekit.readers.records import Susceptibility, normalize_patient_id
from sitekit.readers.susceptibility import parse_result_cell
from sitekit.tables.cells import parse_small_number
from sitekit.tables.dates import DateOrder, parse_dates
from sitekit.tables.dialect import match_columns
from sitekit.tables.table import Row
from sitekit.tables.table_file import read_table
from sitekit_calibration.errors import InputError
from sitekit_calibration.scores import LabelledScores


@dataclass(frozen=True)
class ScoreFile:
    """The file at `path`, and the rows and columns to take from it."""

    path: Path
    score_column: str = "score"
    label_column: str = "label"
    since: date | None = None
    instrument: str | None = None
    date_order: DateOrder | None = None

    def read_scores(self, *, one_per_patient: bool = False) -> tuple[LabelledScores, bool]:
        """Return the scores, and whether patient ids showed them to be independent."""
        table = read_table(self.path, match_columns(self.score_column, self.label_column), "label and score columns")
        label_index = table.require_column(self.label_column)
        score_index = table.require_column(self.score_column)
        rows = list(table.read_rows())
        table = replace(table, read_raw_rows=rows.__iter__)
        profile = ColumnProfile(table)
        rows = self._select_rows(profile, rows)
        patient_index = profile.choose_column("patient", fits=profile.is_patient_id) if one_per_patient else None
        patients = [] if patient_index is None else [normalize_patient_id(cells[patient_index]) for _, cells in rows]
        if patients:
            rows = sorted(
                {patient or row[0]: row for patient, row in zip(patients[::-1], rows[::-1], strict=True)}.values()
            )
        if not rows:
            raise InputError(f"{self.path} has no rows of scores to use.")
        labels = [self._parse_label(row_number, cells[label_index]) for row_number, cells in rows]
        scores = [self._parse_score(row_number, cells[score_index]) for row_number, cells in rows]
        return LabelledScores(labels, scores), bool(patients) and all(patients)

    def _select_rows(self, profile: ColumnProfile, rows: list[Row]) -> list[Row]:
        table = profile.table
        if self.instrument is not None:
            index = table.require_column("instrument")
            rows = [row for row in rows if row[1][index] == self.instrument]
        if self.since:
            date_index = profile.choose_column("date")
            index = table.require_column("date") if date_index is None else date_index
            days = parse_dates({cells[index]: row_number for row_number, cells in rows}, table.name, self.date_order)
            rows = [row for row in rows if days.get(row[1][index], date.min) >= self.since]
        return rows

    def _parse_label(self, row_number: int, cell: str) -> bool:
        result = parse_result_cell(cell).result
        if result is None:
            raise InputError(
                f"{self.path}, row {row_number}: the label {cell!r} is unknown. Use MRSA/MSSA, R/S or 1/0."
            )
        return result is Susceptibility.RESISTANT

    def _parse_score(self, row_number: int, cell: str) -> float:
        score = parse_small_number(cell)
        if 0 <= score <= 1:
            return score
        if cell.endswith("%") or 1 < score <= 100:
            problem = "is outside 0 to 1. If the scores are percentages, divide them by 100"
        else:
            problem = "is not a number (NaN)" if math.isnan(score) else "is outside 0 to 1"
        raise InputError(f"{self.path}, row {row_number}: the score {cell!r} {problem}.")
