"""Species identifications, and the paper's filter on them."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from sitekit.readers.column_roles import ColumnProfile
from sitekit.readers.organisms import match_organism, remove_library_prefix
from sitekit.readers.vocabulary import get_column_names
from sitekit.tables.cells import is_missing, is_number, normalize_text, parse_small_number
from sitekit.tables.dialect import match_columns
from sitekit.tables.table import NoHeaderError, Table
from sitekit.tables.table_file import read_table
from sitekit.targets import MRSA_TARGET, Target
from sitekit_calibration.errors import InputError

MIN_SCORE = 2.0
MIN_CONFIDENCE_PERCENT = 90
_MAX_SCORE = 3
_SPOT = re.compile(r"(?:\d+_)?([A-Z]{1,2})0?(\d{1,2})(?::\d+)?", re.IGNORECASE)
_QUALITY_MARK = re.compile(r"\(\s*[+-]{1,3}\s*\)")
_CONSISTENCY_MARK = re.compile(r"\(\s*([ABC])\s*\)")
_SCORE_NAME = re.compile("score|punt|wert|分")
_SECOND_NAME = re.compile(r"second|2nd|zweit|2$")
_NO_IDENTIFICATION = re.compile(r"no peaks|not? reliable|no organism|no identification|unidentified|^$")
_HIT_WIDTH = 5  # quality, species, taxid, uuid, score


class Identification(NamedTuple):
    """What a file says about one spectrum. An empty `problem` confirms the target organism."""

    problem: str = ""
    has_conflict: bool = False  # the sample's spots are identified as the target and as another species
    is_attributable: bool = True  # false if the conflicting rows cannot be told apart by spot


class SpeciesSource(Protocol):
    """Anything that identifies spectra."""

    def identify_spectrum(self, sample_id: str, alias: str, spot: str, run_key: str) -> Identification | None:
        """Return the identification of one spectrum, or None if there is none."""


class _Row(NamedTuple):
    sample_id: str
    spot: str
    species: str
    score: float = MIN_SCORE
    second_species: str = ""
    consistency: str = "A"
    confidence: float = 100


class IdentificationFile:
    """Biotyper's export or overview table, or a laboratory's own table."""

    def __init__(self, path: Path, target: Target = MRSA_TARGET, name: str = "") -> None:
        self.name = name or str(path)
        self.columns_used: dict[str, str] = {}
        self._target = target
        self._rows_by_sample: dict[str, list[_Row]] = defaultdict(list)
        self._rows_by_spot: dict[str, list[_Row]] = defaultdict(list)
        self._spot_run_key: str | None = None
        for row in self._read_rows(path):
            if row.sample_id:
                self._rows_by_sample[row.sample_id.casefold()].append(row)
            elif row.spot:
                self._rows_by_spot[row.spot].append(row)

    @property
    def is_keyed_by_spot(self) -> bool:
        """Whether some rows name only a spot, so that the file belongs to one run."""
        return bool(self._rows_by_spot)

    def identify_spectrum(self, sample_id: str, alias: str, spot: str, run_key: str) -> Identification | None:
        """Return the identification of one spectrum, or None if the file does not mention it."""
        rows = self._find_sample_rows(sample_id) or self._find_sample_rows(alias)
        if not rows and spot and self.is_keyed_by_spot:
            self._spot_run_key = self._spot_run_key or run_key
            if run_key != self._spot_run_key:
                raise InputError(
                    f"{self.name} names spots, not samples, but the spectra are from more than one run. "
                    "Give one run at a time, each with its own identifications."
                )
            rows = self._rows_by_spot.get(_parse_spot(spot), [])
        if not rows:
            return None
        has_conflict = any(not self._find_problem(row) for row in rows) and any(map(self._is_other_species, rows))
        # Without a spot to tell the rows apart, any that fails may be this spectrum.
        problems = {
            self._find_problem(row) for row in [row for row in rows if spot and row.spot == _parse_spot(spot)] or rows
        }
        return Identification(
            max(problems), has_conflict, is_attributable=not (has_conflict and "" in problems and len(problems) > 1)
        )

    def _find_sample_rows(self, sample_id: str) -> list[_Row]:
        rows = self._rows_by_sample.get(sample_id.casefold(), [])
        return [row for row in rows if row.sample_id == sample_id] or rows

    def _is_other_species(self, row: _Row) -> bool:
        is_identified = not (is_missing(row.species) or _NO_IDENTIFICATION.search(normalize_text(row.species)))
        return is_identified and not match_organism(row.species, self._target.organism).is_target

    def _find_problem(self, row: _Row) -> str:
        organism = self._target.short_organism
        if not match_organism(row.species, self._target.organism).is_target:
            return f"identified as {remove_library_prefix(row.species) or 'nothing'}, not {organism}"
        if not row.score >= MIN_SCORE:
            return f"{organism}, but with a score of {row.score:g}, below {MIN_SCORE}"
        if not row.confidence >= MIN_CONFIDENCE_PERCENT:
            return f"{organism}, but with a confidence of {row.confidence:g}%, below {MIN_CONFIDENCE_PERCENT}%"
        if row.second_species and not match_organism(row.second_species, self._target.organism).is_target:
            return f"{organism}, but the second hit is {row.second_species}"
        if row.consistency.strip("() ").upper() != "A":
            return f"{organism}, but with consistency {row.consistency or 'unknown'}, not A"
        return ""

    def _read_rows(self, path: Path) -> Iterator[_Row]:
        try:
            table = read_table(path, match_columns(*get_column_names("organism")), "a species column", self.name)
        except NoHeaderError:
            table = read_table(
                path,
                lambda cells: _is_export_row(cells) or _is_overview_row(cells),
                "a species column, and no Biotyper results,",
                self.name,
                has_header=False,
            )
            self.columns_used = {
                "layout": "Biotyper's overview table" if _is_overview_row(table.header) else "Biotyper's export"
            }
            return _read_biotyper_rows(table)
        return self._read_named_columns(table)

    def _read_named_columns(self, table: Table) -> Iterator[_Row]:
        profile = ColumnProfile(table)
        sample, isolate = profile.choose_id_columns(None, None)
        roles = {
            "sample": sample,
            "isolate": isolate,
            "organism": profile.choose_organism_column(self._target.organism),
            **{role: profile.choose_column(role) for role in ("spot", "second_organism", "consistency", "confidence")},
        }
        if sample is None and roles["spot"] is None:
            raise InputError(
                f"{table.name} needs a sample_id or a spot column. Its columns are: {table.column_listing}."
            )
        roles["score"] = self._choose_score_column(profile, set(roles.values()))
        indexes = {role: index for role, index in roles.items() if index is not None}
        self.columns_used = {role.replace("_", " "): table.header[index] for role, index in indexes.items()}
        for row_number, cells in table.read_rows():
            texts = {role: cells[index] for role, index in indexes.items()}
            spot_cell = texts.get("spot", "")
            row = _Row(
                sample_id=texts.get("sample", ""),
                spot=_parse_spot(spot_cell),
                species=texts.get("organism", ""),
                score=_parse_score(texts["score"], table, row_number) if "score" in texts else MIN_SCORE,
                second_species=texts.get("second_organism", ""),
                consistency=texts.get("consistency", mark[1] if (mark := _CONSISTENCY_MARK.search(spot_cell)) else "A"),
                confidence=_parse_confidence(texts.get("confidence", "100")),
            )
            yield row
            if row.sample_id and texts.get("isolate"):
                yield from (
                    row._replace(sample_id=f"{row.sample_id}{separator}{texts['isolate']}") for separator in "-_."
                )

    def _choose_score_column(self, profile: ColumnProfile, used: Collection[int | None]) -> int | None:
        """Return the column of the best hit's score. Another that looks like part of the filter is an error."""
        table = profile.table
        unused = [index for index in range(len(table.keys)) if index not in used]
        named = [index for index in unused if _SCORE_NAME.search(table.keys[index])]
        # Biotyper's own table repeats one name for the scores of the best and the second hit.
        best = list(
            {
                table.keys[index]: index for index in reversed(named) if not _SECOND_NAME.search(table.keys[index])
            }.values()
        )
        if len(best) > 1:
            raise profile.describe_ambiguity("score", sorted(best), "")
        for index in set(unused) - set(named):
            values = profile.get_filled_values(index)
            is_score = not best and values and all(re.fullmatch(r"[0-3][.,]\d{1,3}|<?0", cell) for cell in values)
            matches = {match_organism(cell, self._target.organism).is_target for cell in values}
            is_second_hit = (
                _SECOND_NAME.search(table.keys[index]) and any(" " in cell for cell in values) and False in matches
            )
            if is_score or is_second_hit:
                expected_name = "score" if is_score else "second species"
                raise InputError(
                    f"{table.name}: column {table.header[index]!r} looks like the {expected_name}, "
                    f"but its name is not recognised. Rename it to {expected_name!r}, or remove it."
                )
        return best[0] if best else None


def _is_export_row(cells: Sequence[str]) -> bool:
    return len(cells) >= 2 + _HIT_WIDTH and is_number(cells[6]) and not cells[2].strip("+-")


def _is_overview_row(cells: Sequence[str]) -> bool:
    return len(cells) >= 5 and any(map(_QUALITY_MARK.fullmatch, cells[1:3]))


def _read_biotyper_rows(table: Table) -> Iterator[_Row]:
    for row_number, cells in table.read_raw_rows():
        if _is_overview_row(cells):
            mark_index = 1 if _QUALITY_MARK.fullmatch(cells[1]) else 2
            sample_id = cells[1] if mark_index == 2 else ""
            consistency, species, score, second_species, *_ = [*cells[mark_index + 1 :], "", "", ""]
        elif len(cells) >= 2 + _HIT_WIDTH and (_is_export_row(cells) or cells[3]):  # an unreadable score is no title
            sample_id, consistency, species, score = cells[1], "A", cells[3], cells[6]
            second_species = cells[3 + _HIT_WIDTH] if len(cells) > 3 + _HIT_WIDTH else ""
        else:
            continue
        spot = _parse_spot(cells[0])
        row = _Row(sample_id, spot, species, _parse_score(score, table, row_number), second_species, consistency)
        yield row
        if not spot:
            yield row._replace(sample_id=cells[0])


def _parse_spot(text: str) -> str:
    match = _SPOT.fullmatch(_CONSISTENCY_MARK.sub("", _QUALITY_MARK.sub("", text)).strip())
    # The largest target has 16 rows and 24 columns, which also tells a spot from an id such as L101.
    return (
        f"{match[1].upper()}{match[2]}"
        if match and len(match[1]) == 1 and match[1].upper() <= "P" and 1 <= int(match[2]) <= 24
        else ""
    )


def _parse_score(cell: str, table: Table, row_number: int) -> float:
    score = parse_small_number(cell)
    if score > _MAX_SCORE:
        raise InputError(
            f"{table.name}, row {row_number}: a Biotyper score must be from 0 to {_MAX_SCORE}, got {cell}."
        )
    return 0 if math.isnan(score) else score


def _parse_confidence(cell: str) -> float:
    value = parse_small_number(cell.removesuffix("%"))
    return 0 if math.isnan(value) else 100 * value if value <= 1 and "%" not in cell else value
