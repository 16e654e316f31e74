"""Every rule that sets or withholds a call. When in doubt, the call is `await-ast`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from sitekit.models.site_model import SiteModel
from sitekit.monitoring.safety_state import SafetyState
from sitekit.prediction.records import Reason, ReasonCode
from sitekit.spectra.alignment import MAX_SHIFT_PPM
from sitekit.targets import Call
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import Decision
from sitekit_calibration.thresholds import Thresholds

_MAX_SCALE_RATIO = 10  # of a table's value to the largest one in training
_MIN_FEATURES_FOR_EMPTY_CHECK = 10


class SpeciesStatus(Enum):
    """What is known about a spectrum's species."""

    CONFIRMED = auto()
    UNIDENTIFIED = auto()  # no identifications were given
    UNLISTED = auto()  # the identifications omit it
    CONFLICTING = auto()


_SPECIES_REASONS = {
    SpeciesStatus.CONFLICTING: Reason(
        ReasonCode.SPECIES_CONFLICT, "its replicates were identified as different species"
    ),
    SpeciesStatus.UNLISTED: Reason(ReasonCode.UNCONFIRMED, "species unconfirmed: it is not in the identifications"),
    SpeciesStatus.UNIDENTIFIED: Reason(ReasonCode.UNCONFIRMED, "species unconfirmed: no identifications were given"),
}


@dataclass(frozen=True, kw_only=True)
class SpectrumEvidence:
    """The measurements of one spectrum that passed quality control."""

    species: SpeciesStatus
    instrument: str
    score: float
    similarity: float
    shift_ppm: float
    max_value: float


@dataclass(frozen=True)
class SampleEvidence:
    """A sample's usable `spectra`, the `exclusions` of its others, and the `score` of the usable ones together."""

    spectra: Sequence[SpectrumEvidence]
    exclusions: Sequence[Reason] = ()
    score: float = math.nan


@dataclass(frozen=True, kw_only=True)
class SampleDecision:
    """A call with its reasons, the main one first.

    `model_decision` is the call before an alarm or an unconfirmed species withholds it, and `signed_decision` the same
    without the error budget. Both are None if the thresholds do not apply to the sample.
    """

    call: Call
    reasons: list[Reason]
    score: float | None = None
    probability: float | None = None
    thresholds: Thresholds = field(default_factory=Thresholds)
    model_decision: int | None = None
    signed_decision: int | None = None
    spectrum_decisions: Sequence[int | None] = ()  # of each usable spectrum alone; None if it is an outlier


def decide_call(model: SiteModel, sample: SampleEvidence, safety: SafetyState) -> SampleDecision:
    """Decide the call of one sample. This is a pure function."""
    remarks = [Reason(ReasonCode.SYNTHETIC, "model trained on synthetic data")] if model.provenance.synthetic else []
    defects = [find_defect(model, spectrum) for spectrum in sample.spectra]
    if all(defects):
        cause = next(filter(None, [*defects, *sample.exclusions]))
        return SampleDecision(call=Call.INVALID, reasons=[cause, *remarks], spectrum_decisions=[None] * len(defects))
    instruments = sorted({spectrum.instrument for spectrum in sample.spectra})
    signed = model.get_calibration(instruments[0])
    in_force = safety.tighten_calibration(signed)
    scores = np.array([sample.score, *(spectrum.score for spectrum in sample.spectra)])
    signed_decisions = signed.decide_classes(scores).tolist()
    decisions = in_force.decide_classes(scores).tolist()
    probability = float(signed.compute_probabilities(scores[:1])[0])
    instrument_reason = _check_instruments(model, instruments)
    doubt = _find_doubt(model, sample, defects, signed_decisions) or instrument_reason
    model_decision = Decision.ABSTAIN if doubt else decisions[0]
    reasons = [doubt] if doubt else []
    if not doubt and model_decision == Decision.ABSTAIN:
        reasons.append(
            _explain_abstention(
                model, signed, instruments[0], probability, is_tightened=signed_decisions[0] != Decision.ABSTAIN
            )
        )
    if safety.alarms and not doubt and signed_decisions[0] != Decision.ABSTAIN:
        reasons = [Reason(ReasonCode.ALARM, "this site has a broken error limit (run `sitekit monitor`)")]
    statuses = {spectrum.species for spectrum in sample.spectra}
    reasons = [reason for status, reason in _SPECIES_REASONS.items() if status in statuses][:1] + reasons
    call = Call.AWAIT_AST if reasons else model.target.get_call(model_decision)
    if sample.exclusions:
        spectrum_count = len(sample.spectra) + len(sample.exclusions)
        reasons.append(
            Reason(
                ReasonCode.SPECTRA_LEFT_OUT,
                f"{len(sample.exclusions)} of {spectrum_count} spectra left out ({sample.exclusions[0].message})",
            )
        )
    if signed.policy.reject is not None:
        reasons.append(Reason(ReasonCode.NO_LIMIT, "no error limit applies"))
    # What follows an alarm that another model has cleared is no evidence about that model's period.
    is_monitored = not (
        instrument_reason
        or SpeciesStatus.CONFLICTING in statuses
        or any(alarm.last_prediction is not None for alarm in safety.alarms)
    )
    return SampleDecision(
        call=call,
        reasons=reasons + remarks,
        score=sample.score,
        probability=probability,
        thresholds=in_force.thresholds,
        model_decision=model_decision if is_monitored else None,
        signed_decision=(Decision.ABSTAIN if doubt else signed_decisions[0]) if is_monitored else None,
        spectrum_decisions=[
            None if defect else decision for defect, decision in zip(defects, signed_decisions[1:], strict=True)
        ],
    )


def find_defect(model: SiteModel, spectrum: SpectrumEvidence) -> Reason | None:
    """Return why `model` must not score `spectrum` at all."""
    if model.outlier_detector is None:
        return None
    bounds = model.outlier_detector.bounds
    if not model.space.is_profile:
        if not spectrum.max_value and model.space.feature_count >= _MIN_FEATURES_FOR_EMPTY_CHECK:
            return Reason(ReasonCode.QUALITY, "empty: every feature is zero")
        is_out_of_scale = spectrum.max_value > _MAX_SCALE_RATIO * bounds.max_feature_value
        return Reason(ReasonCode.OUTLIER, "on another scale than this site's features") if is_out_of_scale else None
    if spectrum.similarity < bounds.invalid_threshold:
        return Reason(
            ReasonCode.OUTLIER,
            f"unlike this site's {model.target.short_organism} spectra (similarity {spectrum.similarity:.2f}, "
            f"minimum {bounds.invalid_threshold:.2f}): perhaps another species or a mixed culture",
        )
    if abs(spectrum.shift_ppm) > MAX_SHIFT_PPM:
        return Reason(
            ReasonCode.MASS_SHIFT,
            f"shifted in mass by about {spectrum.shift_ppm:+,.0f} ppm against this site's spectra: "
            "recalibrate the instrument",
        )
    return None


def _find_doubt(
    model: SiteModel, sample: SampleEvidence, defects: Sequence[Reason | None], decisions: Sequence[int]
) -> Reason | None:
    if defect := next(filter(None, defects), None):
        return Reason(ReasonCode.CONTRADICTION, f"its replicates contradict each other: one is {defect.message}")
    if {Decision.POSITIVE, Decision.NEGATIVE} <= set(decisions):
        classes = model.target.class_names
        return Reason(
            ReasonCode.CONTRADICTION,
            f"its replicates contradict each other: one looks {classes.positive} and another {classes.negative}",
        )
    if (
        model.outlier_detector
        and min(spectrum.similarity for spectrum in sample.spectra) < model.outlier_detector.bounds.abstain_threshold
    ):
        return Reason(ReasonCode.UNUSUAL, "it is unusual for this site: perhaps a poor spot or a mixed culture")
    return None


def _check_instruments(model: SiteModel, instruments: Sequence[str]) -> Reason | None:
    """Return why the thresholds of the sample's instrument do not apply."""
    if len(instruments) > 1:
        return Reason(
            ReasonCode.INSTRUMENT, f"its replicates are from different instruments ({', '.join(instruments)})"
        )
    name = instruments[0]
    own = model.instruments.get(name)
    if not model.instruments or (own and (own.thresholds != Thresholds() or len(model.instruments) == 1)):
        return None
    if not name and own is None:
        return Reason(
            ReasonCode.INSTRUMENT,
            "its file names no instrument, so calibration may never have seen it (set `instrument` in site.toml)",
        )
    calibration = model.get_calibration(name)
    cause = (
        f"calibration has too few isolates from instrument {name}"
        if own
        else f"calibration never saw instrument {name}"
    )
    needed = model.target.describe_counts(calibration.positives_needed, calibration.negatives_needed, "more")
    return Reason(
        ReasonCode.INSTRUMENT, f"{cause}: it needs {needed} isolates" if calibration.policy.reject is None else cause
    )


def _explain_abstention(
    model: SiteModel, calibration: Calibration, instrument: str, probability: float, *, is_tightened: bool
) -> Reason:
    if is_tightened:
        return Reason(
            ReasonCode.ERROR_BUDGET,
            "its score does not pass the threshold in force, which recent AST results have tightened",
        )
    leans_positive = probability >= 0.5
    needed_count = calibration.negatives_needed if leans_positive else calibration.positives_needed
    if needed_count:
        source = f" from instrument {instrument}" if len(model.instruments) > 1 else ""
        call, other_class = model.target.get_class_name(leans_positive), model.target.get_class_name(not leans_positive)
        return Reason(
            ReasonCode.TOO_FEW_LABELS,
            f"{call} calls need {needed_count} more {other_class} isolates{source} for calibration",
        )
    return Reason(ReasonCode.UNCERTAIN, "its score is not clear enough for a call")
