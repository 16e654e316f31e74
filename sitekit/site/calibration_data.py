"""The isolates on which a stored model can be calibrated: imported ones, and labelled predictions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from itertools import batched

import numpy as np

from sitekit.cohort import Isolates
from sitekit.models.calibrating import ScoredIsolates, is_recent
from sitekit.models.site_model import SiteModel
from sitekit.site.cohort_loader import Replicates, build_cohort
from sitekit.storage.cohorts import IsolateRow, ScoredIsolateRow, list_isolates, list_scored_isolates
from sitekit.storage.database import Database
from sitekit.storage.predictions import list_predicted_digests
from sitekit.targets import ClassCounts

_CHUNK_ISOLATES = 4096
_COUNTING_LIMIT = 5000


@dataclass(frozen=True)
class CalibrationCandidates:
    """One isolate for each patient that the model, or one of its members, was not trained on."""

    stored: list[IsolateRow]
    logged: list[ScoredIsolateRow]

    def count_classes(self, instrument: str | None = None) -> ClassCounts:
        """Count the isolates, or those of `instrument`."""
        rows: list[IsolateRow | ScoredIsolateRow] = [*self.stored, *self.logged]
        counts = Counter(row.result for row in rows if instrument in (None, row.instrument))
        return ClassCounts(counts[1], counts[0])


def select_calibration_candidates(
    database: Database, version: int, since: Mapping[str, date], *, limit: int | None = None
) -> CalibrationCandidates:
    """Select the isolates for the model `version`, from the days in `since`. The test part is never used.

    `limit` restricts the search to the newest samples and the newest logged samples.
    """
    scorable = [
        row for row in list_isolates(database, is_test=False, model=version, limit=limit) if row.member is not None
    ]
    stored = _keep_recent([row for row in scorable if row.is_first_of_patient], since)
    stored_ids = {row.id for row in stored}
    patients = {row.patient for row in stored}
    logged = []
    for row in _keep_recent(list_scored_isolates(database, version, limit), since):
        if row.stored_sample not in stored_ids and not (row.patient and row.patient in patients):
            patients.add(row.patient)
            logged.append(row)
    return CalibrationCandidates(stored, logged)


def score_candidates(database: Database, model: SiteModel, candidates: CalibrationCandidates) -> ScoredIsolates:
    """Score one spectrum of each stored isolate out of sample, and take the logged score of the others."""
    logged = candidates.logged
    parts = [
        Isolates.from_labels(
            [row.result for row in logged],
            patients=np.array([row.patient for row in logged], str),
            days=np.array([str(row.day) for row in logged], str),
            instruments=np.array([row.instrument for row in logged], str),
            digests=np.fromiter((tuple(list_predicted_digests(database, row.id)) for row in logged), object),
        )
    ]
    scores = [np.array([row.score for row in logged], float)]
    for rows in batched(candidates.stored, _CHUNK_ISOLATES, strict=False):
        cohort = build_cohort(database, model.space, rows, Replicates.ONE)
        parts.append(cohort.isolates)
        scores.append(model.compute_scores(cohort.features, np.array([row.member for row in rows], np.intp)))
    return ScoredIsolates(Isolates.concatenate(parts), np.concatenate(scores))


def _keep_recent[Row: IsolateRow | ScoredIsolateRow](rows: list[Row], since: Mapping[str, date]) -> list[Row]:
    days = np.array([str(row.day or "") for row in rows], str)
    mask = is_recent(days, np.array([row.instrument for row in rows], str), since)
    return [row for row, is_kept in zip(rows, mask, strict=True) if is_kept]


def count_calibration_candidates(database: Database, version: int, since: Mapping[str, date]) -> dict[str, ClassCounts]:
    """Count, by instrument, the isolates that a recalibration of `version` would use, among the newest few thousand."""
    candidates = select_calibration_candidates(database, version, since, limit=_COUNTING_LIMIT)
    rows: list[IsolateRow | ScoredIsolateRow] = [*candidates.stored, *candidates.logged]
    return {instrument: candidates.count_classes(instrument) for instrument in {row.instrument for row in rows}}
