"""Calibrating a fitted model, with thresholds for each instrument."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from sitekit.cohort import Cohort, Isolates
from sitekit.models.site_model import InstrumentThresholds, SiteModel
from sitekit.training.cross_fitting import FoldPlan
from sitekit_calibration.arrays import BoolArray, FloatArray
from sitekit_calibration.calibration import Calibration, fit_calibration
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores
from sitekit_calibration.thresholds import Thresholds, fit_error_limit_thresholds

logger = logging.getLogger(__name__)

ALL_INSTRUMENTS = "*"


@dataclass(frozen=True)
class ScoredIsolates:
    """Isolates with raw scores from a model or member that was not trained on their patients."""

    isolates: Isolates
    scores: FloatArray

    @property
    def data(self) -> LabelledScores:
        """The scores with their labels."""
        return LabelledScores(self.isolates.labels, self.scores)


def is_recent(days: NDArray[np.str_], instruments: NDArray[np.str_], since: Mapping[str, date]) -> BoolArray:
    """Return a mask of the isolates from the day in `since` for their instrument. An undated one is then excluded."""
    mask = np.ones(len(days), bool)
    for instrument, first_day in since.items():
        mask &= (days >= first_day.isoformat()) | ((instruments != instrument) & (instrument != ALL_INSTRUMENTS))
    return mask


def score_calibration_isolates(
    model: SiteModel, cohort: Cohort, plan: FoldPlan, since: Mapping[str, date]
) -> ScoredIsolates:
    """Score one spectrum of each patient of the training `cohort`: out of fold, or else in the holdout only.

    A single spectrum is at least as noisy as any routine sample, so replicates cannot make the thresholds too loose.
    """
    isolates = cohort.isolates
    mask = isolates.is_first_of_patient & is_recent(isolates.days, isolates.instruments, since)
    if not plan.is_cross_fitted:
        mask &= plan.holdout_mask
    members = isolates.folds[mask] if plan.is_cross_fitted else None
    return ScoredIsolates(isolates[mask], model.compute_scores(cohort.features[cohort.first_rows[mask]], members))


def calibrate_model(
    model: SiteModel, scored: ScoredIsolates, policy: Policy, main_instrument: str | None = None
) -> SiteModel:
    """Fit one calibrator on all of `scored`, and each instrument's thresholds on its own isolates.

    `main_instrument` is by default the one with the most isolates. Under `policy.reject` all share their thresholds.
    """
    calibration = fit_calibration(scored.data, policy, model.target.class_names)
    instruments = {}
    for name, _ in Counter(scored.isolates.instruments.tolist()).most_common():
        own_data = scored.data[scored.isolates.instruments == name]
        thresholds = fit_error_limit_thresholds(own_data, policy) if policy.reject is None else calibration.thresholds
        instruments[name] = InstrumentThresholds(thresholds, *own_data.class_counts)
    calibration = replace(calibration, fitted_prevalence=float(scored.isolates.labels.mean()))
    model = replace(
        model,
        calibration=calibration,
        instruments=instruments,
        provenance=replace(model.provenance, calibration=scored.isolates.summary),
    )
    return replace(
        model,
        calibration=model.get_calibration(next(iter(instruments)) if main_instrument is None else main_instrument),
    )


def calibrate_or_abstain(model: SiteModel, scored: ScoredIsolates, policy: Policy) -> SiteModel:
    """Calibrate `model`, or give it no thresholds and log the cause if that is impossible."""
    try:
        return calibrate_model(model, scored, policy)
    except InputError as error:
        provenance = replace(model.provenance, calibration=scored.isolates.summary)
        logger.warning(
            "%s: the model %s cannot be calibrated, and makes no calls. %s", provenance.site, provenance.origin, error
        )
        counts = InstrumentThresholds(Thresholds(), *scored.data.class_counts)
        instruments = dict.fromkeys(provenance.calibration.instruments, counts)
        return replace(
            model, calibration=Calibration(policy, **vars(counts)), instruments=instruments, provenance=provenance
        )
