"""Which column of a table has which role, by its exact name and its values."""

import re
from collections.abc import Callable, Collection, Sequence

from sitekit.readers.organisms import OrganismMatch, match_organism
from sitekit.readers.vocabulary import get_column_tiers
from sitekit.tables.cells import is_missing
from sitekit.tables.table import Table
from sitekit_calibration.errors import InputError

_MAX_DISTINCT_CELLS = 400
_MAX_ISOLATE_NUMBER_LENGTH = 3
_MAX_ROWS_OF_ONE_PATIENT = 50


class ColumnProfile:
    """The distinct cells of each column of `table`, up to a limit, from one pass over it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.row_count = 0
        self.values: list[set[str]] = [set() for _ in table.header]
        open_columns = list(enumerate(self.values))
        for self.row_count, (_, cells) in enumerate(table.read_rows(), 1):
            for index, distinct in open_columns:
                distinct.add(cells[index])
            if self.row_count % _MAX_DISTINCT_CELLS == 0:
                open_columns = [
                    (index, distinct) for index, distinct in open_columns if len(distinct) < _MAX_DISTINCT_CELLS
                ]
        if not self.row_count:
            raise InputError(f"{table.name} has a header but no rows. Export it again.")

    def get_filled_values(self, index: int) -> set[str]:
        """Return the distinct cells of column `index` that are not missing."""
        return {cell for cell in self.values[index] if not is_missing(cell)}

    def choose_column(
        self,
        role: str,
        chosen: str | None = None,
        *,
        option: str = "",
        fits: Callable[[int], bool] = lambda _: True,
        get_meaning: Callable[[str], object] = str,
    ) -> int | None:
        """Return the column `chosen`, or else the one with a usual name for `role` whose values it `fits`.

        Two such columns are an error that names `option`, unless `get_meaning` gives the same for both in every row.
        """
        if chosen:
            return self.table.require_column(chosen)
        for tier in get_column_tiers(role):
            candidates = [index for index, key in enumerate(self.table.keys) if key in tier and fits(index)]
            filled = [index for index in candidates if self.values[index] - {""}]
            if len(filled) > 1 and any(
                len({get_meaning(cells[index]) for index in filled}) > 1 for _, cells in self.table.read_rows()
            ):
                raise self.describe_ambiguity(role, filled, option)
            if filled:
                return filled[0]
        return None

    def describe_ambiguity(self, role: str, indexes: Sequence[int], option: str) -> InputError:
        """Return the error for several columns that fit `role`."""
        names = " and ".join(repr(self.table.header[index]) for index in indexes)
        advice = f"Name the right one with {option}" if option else "Keep one"
        return InputError(
            f"{self.table.name} has two columns that could be the {role.replace('_', ' ')}: {names}. {advice}."
        )

    def is_isolate_number(self, index: int) -> bool:
        """Return whether column `index` holds short values that only number isolates within an accession."""
        return all(len(cell) <= _MAX_ISOLATE_NUMBER_LENGTH for cell in self.values[index])

    def is_sample_id(self, index: int) -> bool:
        """Return whether column `index` can identify samples, which a constant digit cannot."""
        values = self.values[index] - {""}
        return not (self.row_count > 1 and len(values) == 1 and re.fullmatch(r"0*\d", min(values)))

    def is_patient_id(self, index: int) -> bool:
        """Return whether column `index` can identify patients, which one value in many rows cannot."""
        max_row_count = 2 if "hospital" in self.table.keys[index] else _MAX_ROWS_OF_ONE_PATIENT
        return len(self.get_filled_values(index)) != 1 or self.row_count <= max_row_count

    def choose_id_columns(self, chosen_sample: str | None, chosen_isolate: str | None) -> tuple[int | None, int | None]:
        """Return the columns of the sample id and of the isolate number within it."""
        sample = self.choose_column("sample", chosen_sample, option="--id-column", fits=self.is_sample_id)
        isolate = self.choose_column(
            "isolate", chosen_isolate, option="--isolate-column", fits=lambda index: index != sample
        )
        if isolate is None or chosen_isolate:
            return sample, isolate
        if self.is_isolate_number(isolate):
            is_unique = len(self.values[isolate]) == min(self.row_count, _MAX_DISTINCT_CELLS) > 1
            return (isolate, None) if sample is None and is_unique else (sample, isolate)
        if sample is None or (not chosen_sample and self.table.keys[sample] not in get_column_tiers("sample")[0]):
            return isolate, None
        if not chosen_sample and any(cells[sample] != cells[isolate] for _, cells in self.table.read_rows()):
            raise self.describe_ambiguity("sample", [sample, isolate], "--id-column")
        return sample, None

    def choose_organism_column(
        self, organism: str, chosen: str | None = None, *, ignored: Collection[int | None] = ()
    ) -> int | None:
        """Return the column of organisms. Without one, a column that mixes `organism` with other values is an error."""

        def is_target(cell: str) -> bool:
            return match_organism(cell, organism).is_target

        index = self.choose_column("organism", chosen, option="--organism-column", get_meaning=is_target)
        for other in range(len(self.values)) if index is None else ():
            names = [
                cell for cell in self.values[other] if len(cell) > 1 and not cell[-1].isdigit() and not is_missing(cell)
            ]
            if (
                other not in ignored
                and not all(map(is_target, names))
                and any(match_organism(name, organism) == OrganismMatch(is_target=True) for name in names)
            ):
                raise InputError(
                    f"{self.table.name}: column {self.table.header[other]!r} names several organisms, "
                    "but its name is not "
                    f"recognised{self.table.encoding_hint}. Rename it to organism, or name it with --organism-column."
                )
        return index
