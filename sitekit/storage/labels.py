"""Every label that was imported, and the ids that each stands for."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Literal, NamedTuple

from sitekit.storage.changed_ids import ISOLATE_SEPARATORS
from sitekit.storage.database import Database

type IdColumn = Literal["spectrum_id", "predicted_id"]


class LabelValues(NamedTuple):
    """What one row of a label file states. `patient` and `episode` are keyed hashes."""

    sample_id: str
    isolate: str
    digest: bytes | None  # set if the label came in the same table as that spectrum, and belongs to it alone
    result: int | None
    patient: bytes | None
    episode: bytes | None
    day: date | None
    specimen: str


class StoredLabel(NamedTuple):
    """A label with its origin."""

    sample_id: str
    isolate: str
    digest: bytes | None
    result: int | None
    patient: bytes | None
    episode: bytes | None
    day: date | None
    specimen: str
    id: int
    import_id: int
    row_number: int

    @property
    def values(self) -> LabelValues:
        """What the label states."""
        return LabelValues._make(self[: len(LabelValues._fields)])

    @property
    def precedence(self) -> tuple[int, bool]:
        """A later import overrides an earlier one, and a label file overrides a data set's own labels."""
        return self.import_id, self.digest is None


class IncomingLabel(NamedTuple):
    """A label of the current import, before it is compared with the stored ones."""

    values: LabelValues
    row_number: int
    is_new_file: bool


_VALUE_COLUMNS = ", ".join(LabelValues._fields)
_LABEL_QUERY = f"SELECT {', '.join(StoredLabel._fields)} FROM labels"


def stage_label(database: Database, label: IncomingLabel) -> None:
    """Add `label` to the current import."""
    row = {**label.values._asdict(), "row_number": label.row_number, "is_new_file": label.is_new_file}
    database.insert_row("incoming_labels", row)


def list_staged_labels(database: Database) -> Iterator[IncomingLabel]:
    """Yield the current import's labels, ordered by id."""
    query = f"SELECT {_VALUE_COLUMNS}, is_new_file, 0, row_number FROM incoming_labels ORDER BY sample_id, rowid"
    return (IncomingLabel(row.values, row.row_number, bool(row.id)) for row in database.fetch_rows(StoredLabel, query))


def insert_label(database: Database, label: IncomingLabel, import_id: int) -> None:
    """Store `label`. Until it is resolved, it stands for its own id."""
    own_id = label.values.sample_id
    origin = {"import_id": import_id, "row_number": label.row_number, "spectrum_id": own_id, "predicted_id": own_id}
    database.insert_row("labels", {**label.values._asdict(), **origin})


def find_labels_as_written(database: Database, sample_id: str) -> list[StoredLabel]:
    """Return the labels whose own id is `sample_id` in any letter case."""
    return list(database.fetch_rows(StoredLabel, f"{_LABEL_QUERY} WHERE sample_id = ? COLLATE NOCASE", (sample_id,)))


def find_resolved_labels(database: Database, column: IdColumn, sample_id: str) -> list[StoredLabel]:
    """Return the labels that stand for `sample_id` according to `column`."""
    return list(database.fetch_rows(StoredLabel, f"{_LABEL_QUERY} WHERE {column} = ?", (sample_id,)))


def has_patient_labels(database: Database) -> bool:
    """Return whether the store depends on the key of the patient hashes."""
    return bool(database.fetch_value("SELECT 1 FROM labels WHERE patient IS NOT NULL UNION ALL SELECT 1 FROM erased"))


def is_known_label_file(database: Database, digest: bytes) -> bool:
    """Return whether a finished import has read the file `digest`."""
    return bool(database.fetch_value("SELECT 1 FROM label_files WHERE digest = ?", digest))


def record_label_files(database: Database, digests: Iterable[bytes], import_id: int) -> None:
    """Record that the import `import_id` read the files `digests`."""
    statement = "INSERT OR IGNORE INTO label_files (digest, import_id) VALUES (?, ?)"
    database.execute_many(statement, [(digest, import_id) for digest in digests])


def record_repeated_labels(database: Database, label_ids: Iterable[int], import_id: int) -> None:
    """Record, as ranges, the stored labels that the import `import_id` stated again."""
    ranges: list[list[int]] = []
    for label_id in sorted(label_ids):
        if ranges and ranges[-1][1] + 1 >= label_id:
            ranges[-1][1] = label_id
        else:
            ranges.append([label_id, label_id])
    database.execute("UPDATE imports SET repeated_labels = ? WHERE id = ?", (json.dumps(ranges), import_id))


def transfer_repeated_labels(database: Database, import_id: int) -> None:
    """Move each label of `import_id`, and its erased outcome, to the next import that stated it again."""
    later_imports = database.execute("SELECT id, repeated_labels FROM imports WHERE id > ? ORDER BY id", (import_id,))
    for later_id, ranges in later_imports.fetchall():
        rows = [(later_id, import_id, first, last) for first, last in json.loads(ranges)]
        database.execute_many("UPDATE labels SET import_id = ? WHERE +import_id = ? AND id BETWEEN ? AND ?", rows)
        database.execute_many(
            "UPDATE outcomes SET label_import = ? WHERE sample_id IS NULL AND label_import = ? AND label "
            "BETWEEN ? AND ?",
            rows,
        )


def _select_unique_id(tables: Sequence[str], condition: str) -> str:
    branches = " UNION ALL ".join(f"SELECT sample_id FROM {table} AS known WHERE {condition}" for table in tables)
    return f"(SELECT min(sample_id) FROM ({branches}) HAVING min(sample_id) = max(sample_id))"


def _build_resolution_sql(tables: Sequence[str]) -> str:
    """Build the expression for the id in `tables` that a label stands for.

    In order of preference, it is the label's accession and isolate number, its id, Biotyper's other id for a sample,
    or its id in another letter case. A candidate applies only if it points to one id.
    """
    joined_ids = ", ".join(f"labels.sample_id || '{separator}' || labels.isolate" for separator in ISOLATE_SEPARATORS)
    any_case = "known.sample_id = labels.sample_id COLLATE NOCASE"
    return f"""coalesce(
        iif(labels.isolate != '',
            {_select_unique_id(tables, f"known.sample_id COLLATE NOCASE IN ({joined_ids})")}, NULL),
        {_select_unique_id(tables, f"{any_case} AND +known.sample_id = labels.sample_id")},
        {_select_unique_id(tables, "known.alias = labels.sample_id AND known.alias != ''")},
        {_select_unique_id(tables, any_case)},
        labels.sample_id)"""


_RESOLVE_LABEL_IDS_SQL = f"""
DROP TABLE IF EXISTS temp.resolved_labels;
CREATE TEMP TABLE resolved_labels AS SELECT * FROM (
    SELECT id, spectrum_id AS old_spectrum_id, predicted_id AS old_predicted_id,
        coalesce((SELECT sample_id FROM spectra WHERE digest = labels.digest), {_build_resolution_sql(["spectra"])})
            AS new_spectrum_id,
        {_build_resolution_sql(["spectra", "predicted_samples"])} AS new_predicted_id
    FROM labels WHERE id IN (
        SELECT id FROM labels WHERE sample_id COLLATE NOCASE IN (
            SELECT sample_id FROM changed_ids UNION SELECT remove_isolate_suffix(sample_id) FROM changed_ids)
        UNION SELECT id FROM labels WHERE spectrum_id IN changed_ids
        UNION SELECT id FROM labels WHERE predicted_id IN changed_ids)
) WHERE old_spectrum_id != new_spectrum_id OR old_predicted_id != new_predicted_id;
UPDATE labels SET spectrum_id = new_spectrum_id, predicted_id = new_predicted_id FROM resolved_labels
    WHERE labels.id = resolved_labels.id;
INSERT INTO changed_ids SELECT old_spectrum_id FROM resolved_labels UNION SELECT new_spectrum_id FROM resolved_labels
    UNION SELECT old_predicted_id FROM resolved_labels UNION SELECT new_predicted_id FROM resolved_labels
"""


def resolve_label_ids(database: Database) -> None:
    """Update the ids that labels related to `changed_ids` stand for, and mark their old and new ids as changed."""
    database.execute_script(_RESOLVE_LABEL_IDS_SQL)


def resolve_known_ids(database: Database, sample_id: str) -> set[str]:
    """Return the ids of spectra and of logged samples that a label with `sample_id` would stand for."""
    expressions = [_build_resolution_sql(tables) for tables in (["spectra"], ["spectra", "predicted_samples"])]
    query = f"SELECT {', '.join(expressions)} FROM (SELECT ? AS sample_id, '' AS isolate) AS labels"
    spectrum_id, predicted_id = database.execute(query, (sample_id,)).fetchone()
    return {predicted_id} if predicted_id == sample_id else {spectrum_id, predicted_id}


def is_id_in_use(database: Database, sample_id: str) -> bool:
    """Return whether a spectrum or logged sample has `sample_id`, or the current import has a target result for it."""
    query = """SELECT 1 FROM spectra WHERE sample_id = ?1 COLLATE NOCASE
        UNION ALL SELECT 1 FROM predicted_samples WHERE sample_id = ?1 COLLATE NOCASE
        UNION ALL SELECT 1 FROM incoming_labels WHERE sample_id = ?1 AND result IS NOT -2"""
    return bool(database.fetch_value(query, sample_id))


def is_staged(database: Database, values: LabelValues) -> bool:
    """Return whether the current import has a label for the same id, isolate and date as `values`."""
    query = "SELECT 1 FROM incoming_labels WHERE sample_id = ? AND isolate = ? AND day IS ?"
    return bool(database.fetch_value(query, values.sample_id, values.isolate, values.day))
