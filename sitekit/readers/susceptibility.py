"""The meaning of one AST cell, and the result of an isolate's tests together."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from sitekit.readers.records import Susceptibility
from sitekit.readers.result_headers import ResultKind
from sitekit.readers.vocabulary import get_word_categories
from sitekit.tables.cells import MISSING_VALUES, normalize_text
from sitekit.tables.table import get_column_key
from sitekit.targets import MRSA_TARGET, Target

_MEASUREMENT = re.compile(
    r"(?P<sign><=|>=|=<|=>|<|>|=)?\s*(?P<value>\d*[.,]?\d+(?:e[+-]?\d\d?)?)\s*(?:mm|mg/l|[uμ]g/ml|mcg/ml)?"
)
_BINARY_NUMBER = re.compile(r"([01])([.,]0+)?")
_ZONE_RANGE_MM = (6, 80)  # WHONET's range; other values are placeholders
_MAX_MIC = 2048
_CLASS_NAMES = {"mrsa": Susceptibility.RESISTANT, "mssa": Susceptibility.SUSCEPTIBLE}


class CellType(Enum):
    """What a cell holds."""

    MISSING = auto()
    CLASS_NAME = auto()  # MRSA or MSSA
    CATEGORY = auto()  # R, S or I, perhaps with a measurement
    SIGN = auto()  # positive or negative
    BOOLEAN = auto()  # yes or no
    NUMBER = auto()
    UNKNOWN = auto()


class Measurement(NamedTuple):
    """A value, or a bound on it."""

    value: float
    sign: str = ""


class ParsedCell(NamedTuple):
    """A cell. `result` is what its word means if yes is resistant, and None for `I`."""

    type: CellType
    result: Susceptibility | None = None
    measurement: Measurement | None = None


_WORD_MEANINGS = {
    "resistant": ParsedCell(CellType.CATEGORY, Susceptibility.RESISTANT),
    "susceptible": ParsedCell(CellType.CATEGORY, Susceptibility.SUSCEPTIBLE),
    "intermediate": ParsedCell(CellType.CATEGORY),
    "positive": ParsedCell(CellType.SIGN, Susceptibility.RESISTANT),
    "negative": ParsedCell(CellType.SIGN, Susceptibility.SUSCEPTIBLE),
    "yes": ParsedCell(CellType.BOOLEAN, Susceptibility.RESISTANT),
    "no": ParsedCell(CellType.BOOLEAN, Susceptibility.SUSCEPTIBLE),
}


@lru_cache(maxsize=4096)
def parse_result_cell(cell: str) -> ParsedCell:
    """Classify `cell`. The numbers 0 and 1 also get the result that they would mean as a flag."""
    text = normalize_text(cell).replace("≤", "<=").replace("≥", ">=").replace("≦", "<=").replace("≧", ">=")
    if text in MISSING_VALUES:
        return ParsedCell(CellType.MISSING)
    if text == "+":
        return _WORD_MEANINGS["positive"]
    if text in _CLASS_NAMES:
        return ParsedCell(CellType.CLASS_NAME, _CLASS_NAMES[text])
    measurement = None
    if number := _MEASUREMENT.search(text):
        measurement = Measurement(
            float(number["value"].replace(",", ".")),
            (number["sign"] or "").strip("=") + "=" * ("=" in (number["sign"] or "")),
        )
        if number[0] == text:
            binary = _BINARY_NUMBER.fullmatch(text)
            return ParsedCell(CellType.NUMBER, Susceptibility(int(binary[1])) if binary else None, measurement)
        text = text.replace(number[0], " ", 1)
    # Analysers mark an edited category with an asterisk, and put it in brackets beside its measurement.
    word = text.strip(" *()[],;:.")
    category = get_word_categories("results").get(get_column_key(word)) if word.replace(" ", "").isalpha() else None
    if category is None or (measurement and _WORD_MEANINGS[category].type is not CellType.CATEGORY):
        return ParsedCell(CellType.UNKNOWN)
    return _WORD_MEANINGS[category]._replace(measurement=measurement)


@dataclass(frozen=True)
class Breakpoints:
    """An MIC is S at or below `susceptible` and R above `resistant`. A zone is S at or above, and R below."""

    susceptible: float
    resistant: float
    is_zone: bool = False

    def classify_measurement(self, measurement: Measurement) -> Susceptibility | None:
        """Return the category, with `INDETERMINATE` for `I`, and None for a placeholder or a bound that spans two."""
        value, sign = measurement
        low, high = _ZONE_RANGE_MM if self.is_zone else (1e-4, _MAX_MIC)
        if not low <= value <= high:
            return None
        lowest = 0 if "<" in sign else math.nextafter(value, math.inf) if sign == ">" else value
        highest = math.inf if ">" in sign else math.nextafter(value, 0) if sign == "<" else value
        categories = {self._classify_value(lowest), self._classify_value(highest)}
        return categories.pop() if len(categories) == 1 else None

    def _classify_value(self, value: float) -> Susceptibility:
        direction = -1 if self.is_zone else 1
        if direction * value <= direction * self.susceptible:
            return Susceptibility.SUSCEPTIBLE
        return (
            Susceptibility.RESISTANT if direction * value > direction * self.resistant else Susceptibility.INDETERMINATE
        )


_MRSA_BREAKPOINTS = {
    ("oxacillin", ResultKind.MIC): Breakpoints(2, 2),
    ("cefoxitin", ResultKind.MIC): Breakpoints(4, 4),
    ("cefoxitin", ResultKind.ZONE): Breakpoints(22, 22, is_zone=True),
}


@dataclass(frozen=True)
class LabelRules:
    """A site's target, its meaning of `I` (None for unlabelled), and its breakpoints for a target other than MRSA."""

    target: Target = MRSA_TARGET
    intermediate: Susceptibility | None = None
    mic: Breakpoints | None = None
    zone: Breakpoints | None = None

    def get_breakpoints(self, drug: str, kind: ResultKind | None) -> Breakpoints | None:
        """Return the breakpoints of a measurement of `kind`."""
        if kind not in (ResultKind.MIC, ResultKind.ZONE):
            return None
        if self.target.is_mrsa:
            return _MRSA_BREAKPOINTS.get((drug, kind))
        return self.mic if kind is ResultKind.MIC else self.zone

    def resolve_intermediate(self, result: Susceptibility | None) -> Susceptibility:
        """Return `result`, or the site's meaning of `I` if it is None or `INDETERMINATE`."""
        if result in (None, Susceptibility.INDETERMINATE):
            result = self.intermediate
        return Susceptibility.INDETERMINATE if result is None else result


class ReadingRole(Enum):
    """How a reading counts toward its isolate's result."""

    CONCLUSION = auto()  # the laboratory's overall result, with which all other readings must agree
    TEST = auto()  # one of several tests, of which any resistant one decides
    UNREAD = auto()  # from a column that is not a result, whose resistant value blocks a susceptible test


class Reading(NamedTuple):
    """One cell's contribution. A `result` of None decides nothing, for the reason in `note`."""

    name: str
    cell: str
    role: ReadingRole
    result: Susceptibility | None
    note: str = ""


class CombinedResult(NamedTuple):
    """An isolate's result, why it has none or an unusable one, and the tests that disagree."""

    result: Susceptibility | None
    problem: str = ""
    discordance: str = ""


def combine_readings(readings: Sequence[Reading], target: Target) -> CombinedResult:
    """Combine the `readings` of one isolate."""
    by_role = {role: {reading.result for reading in readings if reading.role is role} - {None} for role in ReadingRole}
    tests = by_role[ReadingRole.TEST]
    is_repeated = len({(reading.name, reading.result) for reading in readings if reading.result is not None}) > len(
        {reading.name for reading in readings if reading.result is not None}
    )
    decided_tests = {Susceptibility.RESISTANT} if Susceptibility.RESISTANT in tests and not is_repeated else tests
    results = by_role[ReadingRole.CONCLUSION] | decided_tests
    is_blocked = (
        results == {Susceptibility.SUSCEPTIBLE}
        and not by_role[ReadingRole.CONCLUSION]
        and Susceptibility.RESISTANT in by_role[ReadingRole.UNREAD]
    )
    is_decided = len(results) == 1 and Susceptibility.INDETERMINATE not in results and not is_blocked
    is_discordant = is_blocked or {Susceptibility.RESISTANT, Susceptibility.SUSCEPTIBLE} <= tests | results
    if is_decided and not is_discordant:
        return CombinedResult(results.pop())
    cells = ", ".join(
        f"{reading.name} is {reading.cell!r}" + (f" ({reading.note})" if reading.note else "") for reading in readings
    )
    classes = target.class_names
    if is_decided:
        return CombinedResult(results.pop(), discordance=cells)
    if not results:
        return CombinedResult(
            None, cells and f"{cells}, which does not settle {classes.positive} or {classes.negative}"
        )
    cause = "disagree" if len(results) > 1 or is_blocked else f"is neither {classes.positive} nor {classes.negative}"
    return CombinedResult(Susceptibility.INDETERMINATE, f"{cells}, which {cause}", cells if is_discordant else "")
