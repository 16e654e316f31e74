"""Samples, which are derived from the spectra, labels and identifications."""

from collections.abc import Iterable, Iterator
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from sitekit.storage.database import Database
from sitekit.storage.spectra import SPECIES_PROBLEM_SQL

TEST_FOLD = -1


class SampleState(StrEnum):
    """Whether a sample is used. The values are stored and printed."""

    USABLE = "usable"
    UNLABELLED = "unlabelled"
    SAME_EPISODE = "same episode"
    OTHER_PARTITION = "in another part"


class StoredSpectrum(NamedTuple):
    """A spectrum of a finished import that is not identified as another species."""

    sample_id: str
    id: int
    digest: bytes
    run_key: str
    day: date | None
    year: int | None
    instrument: str
    fold: int | None
    is_confirmed: bool


class SampleRow(NamedTuple):
    """One sample. On insertion, `fold` is that of its spectra, if they have one."""

    first_digest: bytes
    sample_id: str
    day: date | None
    year: int | None
    instrument: str
    result: int | None
    patient: bytes | None
    episode: bytes | None
    specimen: str
    state: SampleState
    reason: str | None
    fold: int | None


class PatientIsolate(NamedTuple):
    """A usable sample with a patient."""

    patient: bytes
    id: int
    episode: bytes | None
    day: date | None


def delete_changed_samples(database: Database) -> None:
    """Delete the samples of `changed_ids`, and keep their spectra's results in `temp.earlier_results`."""
    database.execute_script(
        """DROP TABLE IF EXISTS temp.earlier_results;
        CREATE TEMP TABLE earlier_results (spectrum INTEGER PRIMARY KEY, result INTEGER);
        INSERT INTO earlier_results SELECT spectrum, result FROM samples JOIN sample_spectra ON sample = id
            WHERE sample_id IN changed_ids;
        DELETE FROM samples WHERE sample_id IN changed_ids;
        UPDATE labels SET is_matched = 0 WHERE spectrum_id IN changed_ids"""
    )


def list_changed_spectra(database: Database) -> Iterator[StoredSpectrum]:
    """Yield the spectra from which the samples of `changed_ids` are built, ordered by id."""
    query = f"""SELECT sample_id, id, digest, run_key, day, year, instrument, fold, {SPECIES_PROBLEM_SQL} IS NOT NULL
        FROM spectra LEFT JOIN partitions ON key = digest
        WHERE sample_id IN changed_ids AND coalesce({SPECIES_PROBLEM_SQL}, '') = ''
        AND +import_id IN (SELECT id FROM imports WHERE finished) ORDER BY sample_id, id"""
    return database.fetch_rows(StoredSpectrum, query)


def insert_sample(database: Database, row: SampleRow, spectrum_ids: Iterable[int], label_ids: Iterable[int]) -> None:
    """Store a sample with its spectra, and mark its labels as matched."""
    sample = database.insert_row("samples", row._asdict())
    database.execute_many(
        "INSERT INTO sample_spectra (spectrum, sample) VALUES (?, ?)", [(spectrum, sample) for spectrum in spectrum_ids]
    )
    database.execute_many("UPDATE labels SET is_matched = 1 WHERE id = ?", [(label_id,) for label_id in label_ids])


def list_changed_patient_isolates(database: Database) -> Iterator[PatientIsolate]:
    """Yield the usable samples of `changed_ids` that have a patient, ordered by patient and date."""
    query = """SELECT patient, id, episode, day FROM samples
        WHERE sample_id IN changed_ids AND +state = 'usable' AND +patient IS NOT NULL
        ORDER BY +patient, day IS NULL, day, sample_id"""
    return database.fetch_rows(PatientIsolate, query)


def mark_later_isolate(database: Database, sample: int, *, is_same_episode: bool) -> None:
    """Mark a sample that is not its patient's first, and exclude it if its episode already has an isolate."""
    state = SampleState.SAME_EPISODE if is_same_episode else SampleState.USABLE
    database.execute("UPDATE samples SET is_first_of_patient = 0, state = ? WHERE id = ?", (state, sample))


class SampleCounts(NamedTuple):
    """The site's samples, its usable isolates of each class, and its samples without a result."""

    total: int
    positive_count: int
    negative_count: int
    unlabelled: int


def count_samples(database: Database) -> SampleCounts:
    """Count the site's samples."""
    query = """SELECT (SELECT count(*) FROM samples),
        (SELECT count(*) FROM samples WHERE state = 'usable' AND result = 1),
        (SELECT count(*) FROM samples WHERE state = 'usable' AND result = 0),
        (SELECT count(*) FROM samples WHERE state = 'unlabelled')"""
    return next(database.fetch_rows(SampleCounts, query))


def count_unusable_samples(database: Database) -> dict[str, int]:
    """Count the samples that are in no part, by their state."""
    return dict(database.execute("SELECT state, count(*) FROM samples WHERE state != 'usable' GROUP BY state"))
