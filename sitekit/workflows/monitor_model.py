"""`monitor`: how the site's calls turned out, whether a limit is broken, and whether anything has drifted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sitekit.analysis.validation import ReplicateAgreement, Validation
from sitekit.cohort import Isolates
from sitekit.models.site_model import SiteModel
from sitekit.monitoring.alarm import Alarm, read_alarm
from sitekit.monitoring.notices import find_blind_notice, find_drift_notices
from sitekit.monitoring.safety_state import read_excesses, replay_outcomes
from sitekit.site.model_registry import ModelRegistry
from sitekit.storage.database import Database
from sitekit.storage.models import read_model_checksum
from sitekit.storage.outbox import OutboxEntry, list_undelivered
from sitekit.storage.outcomes import Outcome, list_counted_outcomes
from sitekit.storage.predictions import ThresholdChange, list_threshold_changes
from sitekit.storage.results import count_predicted_samples, count_reason_codes, list_replicate_calls
from sitekit.targets import ClassCounts, Target
from sitekit.workflows.evaluate_model import describe_model
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.error_budget import compute_error_level
from sitekit_calibration.error_monitor import LimitCheck
from sitekit_calibration.evaluation import ClassifiedRows
from sitekit_calibration.metrics import Metrics, compute_metrics


@dataclass(frozen=True)
class BudgetState:
    """One class's excess of errors over its limit, and the error rate that its threshold now aims for."""

    excess: float
    level: float


@dataclass(frozen=True, kw_only=True)
class SiteHealth:
    """The site's state under one model, apart from the figures of its outcomes."""

    target: Target
    model: int
    synthetic: bool
    alarm_details: Alarm | None
    blind: bool
    notices: list[str]
    error_budget: dict[str, BudgetState]
    threshold_history: list[ThresholdChange]
    undelivered: list[OutboxEntry]


@dataclass(frozen=True, kw_only=True)
class MonitoringResult(SiteHealth):
    """`overall` and `months` count reported calls. The two checks count the model's own, since the last alarm ended."""

    predictions: int
    labelled: int
    overall: Metrics
    months: dict[str, Metrics]
    very_major: LimitCheck
    major: LimitCheck
    alarm: bool
    labels_needed: ClassCounts | None


def check_site_health(database: Database, model: SiteModel, labelled_count: int) -> SiteHealth:
    """Read the alarm and the error budget, and look for drift."""
    policy = (model.calibration or Calibration()).policy
    blind_notice = find_blind_notice(database, labelled_count)
    budgets = {
        name: BudgetState(excess, compute_error_level(excess, policy.get_limit(label)))
        for name, label, excess in zip(("major", "very_major"), (False, True), read_excesses(database), strict=True)
    }
    return SiteHealth(
        target=model.target,
        model=model.version,
        synthetic=model.provenance.synthetic,
        alarm_details=read_alarm(database, model.version),
        blind=blind_notice is not None,
        notices=find_drift_notices(database, model) + ([blind_notice] if blind_notice else []),
        error_budget=budgets if policy.reject is None else {},
        threshold_history=list_threshold_changes(database),
        undelivered=list_undelivered(database),
    )


def monitor_site(site: SiteArgument, version: int | None = None) -> tuple[MonitoringResult, Validation]:
    """Check every logged call, or those of the model `version`, and return the prospective validation too."""
    site = open_site(site)
    model = ModelRegistry(site).load_model(version)
    policy = (model.calibration or Calibration()).policy
    with site.begin_transaction(write=False) as database:
        outcomes = list_counted_outcomes(database, version)
        health = check_site_health(database, model, len(outcomes))
        very_major, major = (replay_outcomes(database, label).check for label in (True, False))
        prediction_count = count_predicted_samples(database, version)
        replicate_decisions = [
            [decision for _, _, decision in json.loads(calls) if decision is not None]
            for calls in list_replicate_calls(database)
        ]
        exclusions = count_reason_codes(database)
        checksum = read_model_checksum(database, model.version) or ""
    isolates = _describe_isolates(outcomes)
    scores, probabilities, decisions = (
        np.array([getattr(outcome, name) for outcome in outcomes]) for name in ("score", "probability", "decision")
    )
    versions = ", ".join(map(str, sorted({outcome.model for outcome in outcomes}))) or "none"
    validation = Validation(
        subject=site.name,
        target=model.target,
        rows=ClassifiedRows(isolates.labels, scores, probabilities, decisions.astype(np.int8)),
        calibration=model.calibration,
        facts=describe_model(site, model, checksum)
        | {"Prospective period": isolates.summary.describe_isolates(model.target), "Reported by versions": versions},
        isolates=isolates,
        alarm=health.alarm_details,
        replicate_agreement=ReplicateAgreement.from_decisions(replicate_decisions),
        exclusions=exclusions,
        is_prospective=True,
        synthetic=model.provenance.synthetic,
        independence_checked=model.provenance.calibration.patients_known,
    )
    broken_labels = {limit.label for limit in health.alarm_details.broken_limits} if health.alarm_details else set()
    result = MonitoringResult(
        **vars(health),
        predictions=prediction_count,
        labelled=len(outcomes),
        overall=compute_metrics(validation.rows.probability_data, validation.rows.decisions, with_intervals=False),
        months=validation.compute_group_metrics(isolates.days.astype("U7")),
        very_major=replace(very_major, limit=policy.very_major_limit, broken=True in broken_labels),
        major=replace(major, limit=policy.major_limit, broken=False in broken_labels),
        alarm=health.alarm_details is not None,
        labels_needed=health.alarm_details.labels_needed if health.alarm_details else None,
    )
    return result, validation


def _describe_isolates(outcomes: Sequence[Outcome]) -> Isolates:
    columns = {"sample_ids": "sample_id", "days": "day", "instruments": "instrument", "specimens": "specimen"}
    arrays = {
        column: np.array([str(getattr(outcome, name)) for outcome in outcomes], str) for column, name in columns.items()
    }
    return Isolates.from_labels([outcome.result for outcome in outcomes], **arrays)
