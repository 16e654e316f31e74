"""Rebuilding the derived samples of the ids that a transaction changed."""

from itertools import groupby
from operator import attrgetter

from sitekit.ingestion.episodes import EpisodeTracker
from sitekit.ingestion.label_matching import Match, match_labels
from sitekit.ingestion.partitioning import assign_folds
from sitekit.storage.changed_ids import mark_patients_changed
from sitekit.storage.database import Database
from sitekit.storage.labels import find_resolved_labels, resolve_label_ids
from sitekit.storage.samples import (
    SampleRow,
    SampleState,
    StoredSpectrum,
    delete_changed_samples,
    insert_sample,
    list_changed_patient_isolates,
    list_changed_spectra,
    mark_later_isolate,
)


def rebuild_samples(database: Database) -> None:
    """Derive the samples of `changed_ids` from their spectra, labels and identifications."""
    resolve_label_ids(database)
    mark_patients_changed(database)
    delete_changed_samples(database)
    for sample_id, spectra in groupby(list_changed_spectra(database), attrgetter("sample_id")):
        for match in match_labels(list(spectra), find_resolved_labels(database, "spectrum_id", sample_id)):
            spectrum_ids = [spectrum.id for spectrum in match.spectra]
            insert_sample(database, _describe_sample(match), spectrum_ids, [label.id for label in match.labels])
    _keep_first_isolate_of_each_episode(database)
    assign_folds(database)


def _describe_sample(match: Match[StoredSpectrum]) -> SampleRow:
    first = match.spectra[0]
    folds = {spectrum.fold for spectrum in match.spectra if spectrum.fold is not None}
    state = SampleState.USABLE if len(folds) < 2 else SampleState.OTHER_PARTITION
    day = first.day or match.label_day
    patient, episode = match.patient_and_episode
    return SampleRow(
        first_digest=first.digest,
        sample_id=first.sample_id,
        day=day,
        year=first.year or (day.year if day else None),
        instrument=first.instrument,
        result=match.result,
        patient=patient,
        episode=episode,
        specimen=match.specimen,
        state=SampleState.UNLABELLED if match.result is None else state,
        reason=match.reason,
        fold=min(folds, default=None),
    )


def _keep_first_isolate_of_each_episode(database: Database) -> None:
    for _, isolates in groupby(list_changed_patient_isolates(database), attrgetter("patient")):
        episodes = EpisodeTracker()
        for index, isolate in enumerate(isolates):
            starts_episode = episodes.register_isolate(isolate.episode, isolate.day)
            if index:
                mark_later_isolate(database, isolate.id, is_same_episode=not starts_episode)
