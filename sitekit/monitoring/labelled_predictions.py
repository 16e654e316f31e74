"""Joining logged samples to their labels, and keeping one outcome for each isolate."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from sitekit.ingestion.episodes import EpisodeTracker
from sitekit.ingestion.label_matching import Match, match_labels
from sitekit.storage.database import Database
from sitekit.storage.labels import find_resolved_labels
from sitekit.storage.models import was_used_by_model
from sitekit.storage.outcomes import (
    LabelLink,
    LinkedSample,
    Outcome,
    delete_outcome,
    find_outcomes,
    list_changed_predicted_ids,
    list_linked_samples,
    list_scored_predictions,
    list_stored_uses,
    write_label_link,
    write_outcome,
)
from sitekit.storage.predictions import list_predicted_digests
from sitekit_calibration.decisions import Decision


class _Use(NamedTuple):
    """A logged sample or, if `sample` is None, a stored spectrum with the same id."""

    sample: LinkedSample | None
    digest: bytes
    run_key: str
    day: date | None
    is_confirmed: bool


def update_outcomes(database: Database) -> bool:
    """Rematch the logged samples of `changed_ids`, and return whether any outcome changed."""
    changed_outcomes: list[Outcome] = []
    for sample_id in list_changed_predicted_ids(database):
        samples = _link_labels(database, sample_id)
        earlier = {outcome.prediction: outcome for outcome in find_outcomes(database, "sample_id", sample_id)}
        isolates = defaultdict(list)
        for sample in samples:
            if sample.link.ast_result is not None:
                isolates[sample.link.label].append(sample)
        for outcome in filter(
            None, (_derive_outcome(database, sample_id, isolate, earlier) for isolate in isolates.values())
        ):
            previous = earlier.pop(outcome.prediction, None)
            # An outcome stays counted while its result stands, so that a new link between patients cannot end an alarm.
            outcome = outcome._replace(
                is_counted=not outcome.patient
                or bool(previous and previous.is_counted and previous.result == outcome.result)
            )
            if outcome != previous:
                write_outcome(database, outcome)
                changed_outcomes.append(outcome)
        for outcome in earlier.values():
            delete_outcome(database, outcome.prediction)
            changed_outcomes.append(outcome)
    for patient in {outcome.patient for outcome in changed_outcomes if outcome.patient}:
        _count_first_of_each_episode(database, patient)
    return bool(changed_outcomes)


def _link_labels(database: Database, sample_id: str) -> list[LinkedSample]:
    """Update the label of each logged sample with `sample_id`, and return them."""
    samples = list_linked_samples(database, sample_id)
    labels = find_resolved_labels(database, "predicted_id", sample_id)
    uses = [
        _Use(sample, digest, str(sample.run), sample.day, sample.is_confirmed)
        for sample in samples
        for digest in list_predicted_digests(database, sample.id)
    ]
    logged_digests = {use.digest for use in uses}
    stored_uses = list_stored_uses(database, sample_id)
    run_keys = {stored.run_key: use.run_key for stored in stored_uses for use in uses if use.digest == stored.digest}
    uses += [
        _Use(None, stored.digest, run_keys.get(stored.run_key, stored.run_key), stored.day, is_confirmed=True)
        for stored in stored_uses
        if stored.digest not in logged_digests
    ]
    stored_labels = {label.id for label in labels}
    links: dict[int, LabelLink] = {}
    for match in match_labels(uses, labels):
        members = list({use.sample.id: use.sample for use in match.spectra if use.sample}.values())
        for sample in members:
            link = _create_link(match)
            is_later_reuse = sample.id != min(member.id for member in members) and sample.after_import >= (
                link.label_import or math.inf
            )
            if is_later_reuse and sample.day != members[0].day:
                link = LabelLink()
            is_unattributable = link.label is None and not (match.reason and match.reason.is_withdrawal)
            # Reuse of the id must not take away a result that was matched before, since that could end an alarm.
            if (
                is_unattributable
                and sample.link.label in stored_labels
                and sample.link.label not in {other.label for other in links.values()}
            ):
                link = sample.link
            if links.get(sample.id, LabelLink()).label is None:
                links[sample.id] = link
    for sample in samples:
        if links[sample.id] != sample.link:
            write_label_link(database, sample.id, links[sample.id])
    return [sample._replace(link=links[sample.id]) for sample in samples]


def _create_link(match: Match[_Use]) -> LabelLink:
    label = match.deciding_label
    patient, episode = match.patient_and_episode
    if label is None:
        return LabelLink(patient=patient)
    return LabelLink(
        label.id,
        label.import_id,
        label.result,
        patient,
        episode,
        match.specimen,
        str(match.label_day) if match.label_day else None,
    )


def _derive_outcome(
    database: Database, sample_id: str, samples: Sequence[LinkedSample], earlier: Mapping[int, Outcome]
) -> Outcome | None:
    """Combine every result of one isolate, unless each model that scored it had been fitted on its patient."""
    link = samples[0].link
    digests = [digest for sample in samples for digest in list_predicted_digests(database, sample.id)]
    predictions = sorted(
        prediction for sample in samples for prediction in list_scored_predictions(database, sample.id)
    )
    prospective = (
        prediction
        for prediction in predictions
        if prediction.id in earlier or not was_used_by_model(database, prediction.model, digests, link.patient)
    )
    first = next(prospective, None)
    if first is None or link.label is None or link.label_import is None or link.ast_result is None:
        return None
    wrong = 1 - link.ast_result
    reported = {prediction.decision for prediction in predictions}
    monitored = [prediction for prediction in predictions if prediction.model_decision is not None]
    # A later result that an alarm withheld was never a call, so it cannot turn a reported one into an error.
    judged = monitored[:1] + [prediction for prediction in monitored[1:] if prediction.decision != Decision.ABSTAIN]
    return Outcome(
        prediction=first.id,
        label=link.label,
        label_import=link.label_import,
        known_after=max(first.after_import, link.label_import),
        result=link.ast_result,
        day=samples[0].day or date.fromisoformat(link.label_day or first.reported_at[:10]),
        error_limit=first.very_major_limit if link.ast_result else first.major_limit,
        is_error=any(prediction.model_decision == wrong for prediction in judged) if judged else None,
        is_signed_error=any(prediction.signed_decision == wrong for prediction in judged) if judged else None,
        sample_id=sample_id,
        patient=link.patient,
        episode=link.episode,
        specimen=link.specimen or "",
        instrument=samples[0].instrument,
        model=first.model,
        score=first.score,
        probability=first.probability,
        decision=wrong if wrong in reported else max(reported),
    )


def _count_first_of_each_episode(database: Database, patient: bytes) -> None:
    """Count one isolate of each class in each of the patient's episodes."""
    trackers = defaultdict[int, EpisodeTracker](EpisodeTracker)
    for outcome in sorted(find_outcomes(database, "patient", patient), key=lambda outcome: not outcome.is_counted):
        if (
            trackers[outcome.result].register_isolate(outcome.episode, outcome.day, is_forced=outcome.is_counted)
            and not outcome.is_counted
        ):
            write_outcome(database, outcome._replace(is_counted=True))
