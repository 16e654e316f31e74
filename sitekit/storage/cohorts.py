"""Queries that select the isolates of a cohort."""

from datetime import date
from typing import NamedTuple

from sitekit.storage.database import Database
from sitekit.storage.samples import TEST_FOLD

# The patients that :model used in at least :role (0 calibration, 1 training), with the member that can score them.
_USED_PATIENTS_SQL = """used_patients AS MATERIALIZED (
    SELECT coalesce(patient, first_digest) AS key,
        iif(count(member) = count(*) AND min(member) = max(member), min(member), NULL) AS member
    FROM model_usage JOIN spectra USING (digest) JOIN sample_spectra ON spectrum = spectra.id
    JOIN samples ON samples.id = sample WHERE model = :model AND is_trained >= :role GROUP BY 1)"""


class IsolateRow(NamedTuple):
    """One usable sample."""

    id: int
    sample_id: str
    result: int
    fold: int
    patient: str
    is_first_of_patient: bool
    day: date | None
    year: int
    instrument: str
    specimen: str
    member: int | None  # that was not trained on its patient: -1 for all members, and None for none


def list_isolates(
    database: Database, *, is_test: bool, model: int | None = None, limit: int | None = None
) -> list[IsolateRow]:
    """Return the usable samples of the test part or of the folds, with their scoring member in `model`.

    In the test part, a patient that `model` was calibrated on has no member either.
    """
    query = f"""WITH {_USED_PATIENTS_SQL}
        SELECT id, sample_id, result, fold, lower(hex(patient)), is_first_of_patient, day, coalesce(year, 0),
            instrument, specimen, iif(key IS NULL, -1, iif(:role, member, NULL))
        FROM samples LEFT JOIN used_patients ON key = coalesce(patient, first_digest)
        WHERE +state = 'usable' AND id > {_get_id_floor(database, "samples", limit)}
        AND fold {"=" if is_test else "!="} {TEST_FOLD} ORDER BY first_digest"""
    return list(database.fetch_rows(IsolateRow, query, {"model": model, "role": not is_test}))


def _get_id_floor(database: Database, table: str, limit: int | None) -> int:
    """Return the row id above which `table` has its newest `limit` rows."""
    return (
        0 if limit is None else database.fetch_count(f"SELECT id FROM {table} ORDER BY id DESC LIMIT 1 OFFSET ?", limit)
    )


class PatientGroup(NamedTuple):
    """The number of patients whose first usable isolate has these values. `day_text` is empty if it is undated."""

    instrument: str
    day_text: str
    result: int
    fold: int
    patient_count: int


def count_patient_groups(database: Database) -> list[PatientGroup]:
    """Count the patients by instrument, date, class and fold."""
    query = """SELECT instrument, coalesce(day, ''), result, fold, count(*) FROM samples
        WHERE state = 'usable' AND is_first_of_patient = 1 GROUP BY result, fold, instrument, day"""
    return list(database.fetch_rows(PatientGroup, query))


class ReplicateRow(NamedTuple):
    """One spectrum of a sample."""

    digest: bytes
    run_key: str


def list_replicates(database: Database, sample: int) -> list[ReplicateRow]:
    """Return the spectra of `sample`, ordered by digest."""
    query = "SELECT digest, run_key FROM sample_spectra JOIN spectra ON id = spectrum WHERE sample = ? ORDER BY digest"
    return list(database.fetch_rows(ReplicateRow, query, (sample,)))


class ScoredIsolateRow(NamedTuple):
    """A labelled isolate of the result log."""

    id: int
    result: int
    patient: str
    day: date
    instrument: str
    score: float
    stored_sample: int | None  # the sample that has its spectra, if they were imported


def list_scored_isolates(database: Database, model: int, limit: int | None = None) -> list[ScoredIsolateRow]:
    """Return the logged isolates that `model`'s scorer scored, except test patients and those it was trained on."""
    query = f"""WITH {_USED_PATIENTS_SQL}
        SELECT logged.id, ast_result, lower(hex(patient)), coalesce(day, label_day, substr(reported_at, 1, 10)),
            instrument, score,
            (SELECT sample_spectra.sample FROM predicted_spectra JOIN spectra USING (digest)
                JOIN sample_spectra ON spectrum = spectra.id WHERE predicted_spectra.sample = logged.id)
        FROM predicted_samples AS logged JOIN predictions ON predictions.id = (
            SELECT min(id) FROM predictions WHERE sample = logged.id AND score IS NOT NULL AND model IN (
                SELECT version FROM models WHERE scorer = (SELECT scorer FROM models WHERE version = :model)))
        WHERE logged.id > {_get_id_floor(database, "predicted_samples", limit)} AND ast_result IS NOT NULL
        AND (patient IS NULL OR patient NOT IN (SELECT key FROM used_patients))
        AND NOT EXISTS (SELECT 1 FROM partitions WHERE key = patient AND fold = {TEST_FOLD})
        AND NOT EXISTS (SELECT 1 FROM predicted_spectra AS own WHERE own.sample = logged.id AND (
            EXISTS (SELECT 1 FROM partitions WHERE key = own.digest AND fold = {TEST_FOLD})
            OR EXISTS (SELECT 1 FROM model_usage WHERE model = :model AND digest = own.digest AND is_trained)))
        GROUP BY label HAVING min(logged.id) ORDER BY logged.id"""
    return list(database.fetch_rows(ScoredIsolateRow, query, {"model": model, "role": 1}))
