"""Appending one request's results to the site's log."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from sitekit.models.site_model import SiteModel
from sitekit.monitoring.safety_state import SafetyState
from sitekit.prediction.decision_rules import SampleDecision, SpeciesStatus
from sitekit.prediction.evidence import MeasuredSample
from sitekit.prediction.records import Prediction, ReasonCode
from sitekit.prediction.sample_batches import SampleSpectrum
from sitekit.storage.changed_ids import mark_ids_changed
from sitekit.storage.database import Database
from sitekit.storage.imports import get_last_import_id
from sitekit.storage.outbox import enqueue_last_result
from sitekit.storage.predictions import (
    LoggedSample,
    PredictedSampleRow,
    PredictionRow,
    ThresholdChange,
    add_predicted_spectra,
    append_prediction,
    delete_expired_features,
    find_logged_sample,
    insert_predicted_sample,
    record_thresholds,
    write_predicted_features,
    write_run,
)
from sitekit.system.clock import get_timestamp
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import Decision

_PROBABILITY_DIGITS = 6


class SpotCall(NamedTuple):
    """One spectrum of a logged sample: why it was left out, or else the decision that it would get alone."""

    spot: str
    exclusion: str
    decision: int | None


def create_prediction(model: SiteModel, sample: Sequence[SampleSpectrum], decision: SampleDecision) -> Prediction:
    """Return the result as it is reported."""
    return Prediction(
        sample_id=sample[0].sample_id,
        probability=None if decision.probability is None else round(decision.probability, _PROBABILITY_DIGITS),
        call=decision.call,
        reason="; ".join(reason.message for reason in decision.reasons),
        model=model.version,
        run=sample[0].run,
        spot=" ".join(dict.fromkeys(spectrum.spot for spectrum in sample if spectrum.spot)),
        acquired=sample[0].acquired,
    )


@dataclass
class ResultLog:
    """The writer of one request. New results are also queued for each of `destinations`."""

    database: Database
    model: SiteModel
    retention_days: int
    destinations: Sequence[str] = ()
    run_ids: dict[str, int] = field(default_factory=dict)  # by run key
    _reported_at: str = field(default_factory=get_timestamp)

    def find_known_runs(self, samples: Iterable[Sequence[SampleSpectrum]]) -> None:
        """Attach each run of the request to the logged run that has any of its samples."""
        for sample in samples:
            if sample[0].run_key not in self.run_ids and (logged := self._find_sample(sample)):
                self.run_ids[sample[0].run_key] = logged.run

    def append_result(
        self,
        sample: Sequence[SampleSpectrum],
        measured: MeasuredSample,
        decision: SampleDecision,
        prediction: Prediction,
    ) -> None:
        """Log one result in the open transaction, unless its patient was erased."""
        if any(spectrum.exclusion and spectrum.exclusion.code is ReasonCode.ERASED for spectrum in sample):
            return
        database = self.database
        first = sample[0]
        logged = self._find_sample(sample)
        if logged is None:
            run_id = self.run_ids[first.run_key] = write_run(
                database, self.run_ids.get(first.run_key), first.run, self._reported_at
            )
            logged = LoggedSample(
                insert_predicted_sample(
                    database, run_id, PredictedSampleRow(first.sample_id, first.alias, first.day, first.instrument)
                ),
                run_id,
            )
        add_predicted_spectra(database, logged.id, [spectrum.digest for spectrum in sample])
        row = self._create_row(sample, measured, decision, prediction)
        result_id = append_prediction(database, logged.id, row, self._reported_at, get_last_import_id(database))
        if measured.features is not None and self.retention_days:
            write_predicted_features(database, logged.id, measured.features, self._reported_at)
        if result_id is not None:
            write_run(database, logged.run, first.run, self._reported_at)
            mark_ids_changed(database, [first.sample_id, first.alias])
        for destination in self.destinations:
            enqueue_last_result(database, destination, logged.id)

    def record_thresholds(self, instruments: Iterable[str], safety: SafetyState) -> None:
        """Log the thresholds in force for `instruments`, and delete the spectra whose retention has ended."""
        for instrument in instruments:
            signed = self.model.get_calibration(instrument)
            thresholds = safety.tighten_calibration(signed).thresholds
            change = ThresholdChange(
                self._reported_at,
                self.model.version,
                instrument,
                thresholds.negative_below,
                thresholds.positive_above,
                thresholds != signed.thresholds,
            )
            record_thresholds(self.database, change)
        delete_expired_features(self.database, get_first_retained_day(self.retention_days))

    def _find_sample(self, sample: Sequence[SampleSpectrum]) -> LoggedSample | None:
        keys = [spectrum.digest for spectrum in sample] + [
            spectrum.acquisition_key for spectrum in sample if spectrum.acquisition_key
        ]
        return find_logged_sample(self.database, sample[0].sample_id, keys)

    def _create_row(
        self,
        sample: Sequence[SampleSpectrum],
        measured: MeasuredSample,
        decision: SampleDecision,
        prediction: Prediction,
    ) -> PredictionRow:
        policy = (self.model.calibration or Calibration()).policy
        has_limits = policy.reject is None
        spot_calls = [
            SpotCall(spectrum.spot, "" if own is not None else ReasonCode.OUTLIER.value, own)
            for spectrum, own in zip(
                (spectrum for spectrum in sample if not spectrum.exclusion), decision.spectrum_decisions, strict=True
            )
        ]
        spot_calls += [
            SpotCall(spectrum.spot, spectrum.exclusion.message, None) for spectrum in sample if spectrum.exclusion
        ]
        return PredictionRow(
            model=self.model.version,
            call=prediction.call,
            probability=prediction.probability,
            reason=prediction.reason,
            decision=prediction.call.decision,
            reason_code=decision.reasons[0].code if prediction.call.decision is Decision.ABSTAIN else None,
            spot=prediction.spot,
            spot_calls=json.dumps(spot_calls),
            acquired=prediction.acquired,
            score=decision.score,
            model_decision=decision.model_decision,
            signed_decision=decision.signed_decision,
            negative_below=decision.thresholds.negative_below,
            positive_above=decision.thresholds.positive_above,
            very_major_limit=policy.very_major_limit if has_limits else None,
            major_limit=policy.major_limit if has_limits else None,
            similarity=measured.similarity,
            shift=measured.shift_ppm,
            is_confirmed=all(spectrum.species is SpeciesStatus.CONFIRMED for spectrum in measured.evidence.spectra),
        )


def get_first_retained_day(retention_days: int) -> date:
    """Return the day of the oldest report whose spectrum is still kept."""
    return date.today() - timedelta(retention_days - 1)
