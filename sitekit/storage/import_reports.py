"""Queries for the report of the current import."""

from collections.abc import Iterator
from typing import NamedTuple

from sitekit.storage.database import Database
from sitekit.storage.spectra import SPECIES_PROBLEM_SQL


class FoundOutcome(NamedTuple):
    """What became of one thing that the import found. The sample fields are None if it is in no sample."""

    source: str
    sample_id: str
    status: str
    reason: str | None
    message: str
    species_problem: str | None
    is_replicate: bool
    state: str | None
    result: int | None
    unlabelled_reason: str | None


def list_found_outcomes(database: Database) -> Iterator[FoundOutcome]:
    """Yield the import's findings in the order found."""
    query = f"""SELECT source, found.sample_id, status, found.reason, message, {SPECIES_PROBLEM_SQL},
            row_number() OVER (PARTITION BY sample ORDER BY found.rowid) > 1, state, result, samples.reason
        FROM found LEFT JOIN spectra USING (digest) LEFT JOIN sample_spectra ON spectrum = spectra.id
        LEFT JOIN samples ON samples.id = sample ORDER BY found.rowid"""
    return database.fetch_rows(FoundOutcome, query)


def count_added_samples(database: Database) -> int:
    """Count the rebuilt samples none of whose spectra was in a sample before."""
    return database.fetch_count(
        """SELECT count(*) FROM samples WHERE sample_id IN changed_ids AND NOT EXISTS (
            SELECT 1 FROM sample_spectra JOIN earlier_results USING (spectrum) WHERE sample = samples.id)"""
    )


class UnmatchedLabel(NamedTuple):
    """An id with a result but no sample."""

    sample_id: str
    row_number: int


def list_unmatched_labels(database: Database) -> Iterator[UnmatchedLabel]:
    """Yield the site's labels that belong to no sample."""
    query = "SELECT sample_id, min(row_number) FROM labels WHERE NOT is_matched AND result >= -1 GROUP BY sample_id"
    return database.fetch_rows(UnmatchedLabel, query)


class UnlabelledSample(NamedTuple):
    """A sample without a result, and the rows of its id's labels."""

    sample_id: str
    reason: str
    row_numbers: str | None
    was_found: bool


def list_unlabelled_samples(database: Database) -> Iterator[UnlabelledSample]:
    """Yield the site's samples without a result."""
    query = """SELECT sample_id, reason,
            (SELECT group_concat(row_number, ', ') FROM labels WHERE spectrum_id = samples.sample_id),
            first_digest IN (SELECT digest FROM found WHERE digest IS NOT NULL)
        FROM samples WHERE state = 'unlabelled'"""
    return database.fetch_rows(UnlabelledSample, query)


class Correction(NamedTuple):
    """A sample whose result the import changed."""

    sample_id: str
    earlier_result: int
    result: int | None
    reason: str | None


def list_corrections(database: Database) -> Iterator[Correction]:
    """Yield the rebuilt samples whose result changed."""
    query = """SELECT sample_id, earlier_results.result, samples.result, reason FROM earlier_results
        CROSS JOIN sample_spectra USING (spectrum) CROSS JOIN samples ON id = sample
        WHERE earlier_results.result IS NOT NULL AND earlier_results.result IS NOT samples.result GROUP BY sample"""
    return database.fetch_rows(Correction, query)


def count_matched_predictions(database: Database) -> int:
    """Count the labels of the current import, new or repeated, that belong to a logged sample."""
    return database.fetch_count(
        """SELECT count(DISTINCT label) FROM labels CROSS JOIN predicted_samples AS logged
            ON logged.sample_id = predicted_id COLLATE NOCASE AND label = labels.id
        WHERE labels.sample_id COLLATE NOCASE IN (SELECT sample_id FROM incoming_labels)"""
    )
