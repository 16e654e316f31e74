"""`status`: what a site holds, and what to do next."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import StrEnum

import numpy as np

from sitekit.cohort import SYNTHETIC_INSTRUMENT_PREFIX
from sitekit.ingestion.partitioning import count_calibration_patients, count_labels_needed
from sitekit.models.calibrating import is_recent
from sitekit.models.site_model import InstrumentThresholds, SiteModel
from sitekit.monitoring.alarm import Alarm, read_alarm
from sitekit.site.agent_status import AgentStatus, read_agent_status
from sitekit.site.calibration_data import count_calibration_candidates
from sitekit.site.model_registry import ModelCache, ModelRegistry
from sitekit.site.site_policy import SitePolicy, read_site_policy
from sitekit.storage.cohorts import PatientGroup, count_patient_groups
from sitekit.storage.database import Database
from sitekit.storage.imports import ImportRow, list_imports
from sitekit.storage.metadata import read_feature_space, read_target
from sitekit.storage.models import list_activations
from sitekit.storage.outbox import OutboxEntry, list_undelivered
from sitekit.storage.predictions import get_last_prediction_id
from sitekit.storage.samples import TEST_FOLD, count_samples
from sitekit.storage.spectra import list_instruments
from sitekit.targets import ClassCounts, Target
from sitekit.training.cross_fitting import HELD_OUT_FOLD
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.binomial import compute_min_sample_size, compute_threshold_rank
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Policy

_MIN_RANK_GAIN = 1.15  # the ratio of threshold quantiles at which recalibrating is worth proposing


class NextStep(StrEnum):
    """The most useful thing to do. The values are printed."""

    RESOLVE_ALARM = "resolve the alarm"
    REPLACE_MODEL = "replace the damaged model"
    FINISH_IMPORT = "finish the import"
    ADD_SPECTRA = "add spectra"
    ADD_LABELS = "add labels"
    TRAIN = "train"
    REVIEW_CANDIDATE = "review the candidate"
    RECALIBRATE = "recalibrate"
    MONITOR = "monitor"
    PREDICT = "predict"


@dataclass(frozen=True, kw_only=True)
class SiteStatus:
    """A site's contents and state. `partitions` counts patients, and the class counts are of usable isolates."""

    target: Target
    samples: int
    positive_count: int
    negative_count: int
    unlabelled: int
    features: str | None
    partitions: dict[str, ClassCounts]
    limits: Policy
    since: dict[str, date]
    labels_needed: ClassCounts  # before the best-supplied instrument can make both kinds of call
    labels_needed_by_instrument: dict[str, ClassCounts]
    instruments: list[str]
    imports: list[ImportRow]
    models: list[int]
    active_model: int | None
    model_damage: str
    synthetic: bool
    alarm: bool
    alarm_details: Alarm | None
    recalibration_adds_coverage: bool
    federation: AgentStatus | None
    undelivered: list[OutboxEntry]
    step: NextStep


def get_status(site: SiteArgument, models: ModelCache | None = None) -> SiteStatus:
    """Describe `site`."""
    site = open_site(site)
    registry = ModelRegistry(site)
    has_holdout = site.read_settings().has_holdout
    active_version = registry.get_active_version()
    model = None
    model_damage = ""
    try:
        model = None if active_version is None else (models or ModelCache(site)).get_model()
    except InputError as error:
        model_damage = str(error)
    with site.begin_transaction(write=False) as database:
        site_policy = read_site_policy(database)
        samples = count_samples(database)
        groups = count_patient_groups(database)
        space = read_feature_space(database)
        alarm = read_alarm(database, active_version)
        needed = _count_labels_needed(groups, site_policy, has_holdout=has_holdout)
        instruments = [name for name in list_instruments(database) if name]
        status = SiteStatus(
            target=read_target(database),
            samples=samples.total,
            positive_count=samples.positive_count,
            negative_count=samples.negative_count,
            unlabelled=samples.unlabelled,
            features=str(space) if space else None,
            partitions=_count_partitions(groups, has_holdout=has_holdout),
            limits=site_policy.policy,
            since=site_policy.since,
            labels_needed=min(needed.values(), key=lambda counts: counts.positive_count + counts.negative_count),
            labels_needed_by_instrument={name: counts for name, counts in needed.items() if name},
            instruments=instruments,
            imports=list_imports(database),
            models=registry.list_versions(),
            active_model=active_version,
            model_damage=model_damage,
            synthetic=any(name.startswith(SYNTHETIC_INSTRUMENT_PREFIX) for name in instruments),
            alarm=alarm is not None,
            alarm_details=alarm,
            recalibration_adds_coverage=model is not None and _would_add_coverage(database, model, site_policy),
            federation=read_agent_status(site),
            undelivered=list_undelivered(database),
            step=NextStep.MONITOR if get_last_prediction_id(database) else NextStep.PREDICT,
        )
        newest_activated = max((activation.model for activation in list_activations(database)), default=0)
    return replace(status, step=_choose_next_step(status, newest_activated))


def _count_folds(groups: Iterable[PatientGroup], result: int) -> Counter[int]:
    counts = Counter[int]()
    for group in groups:
        counts[group.fold] += group.patient_count * (group.result == result)
    return counts


def _count_partitions(groups: Sequence[PatientGroup], *, has_holdout: bool) -> dict[str, ClassCounts]:
    """Count the patients by use. With cross-fitting, the same ones train, stop the training and calibrate."""
    counts = [_count_folds(groups, result) for result in (1, 0)]
    calibration = [count_calibration_patients(folds, has_holdout=has_holdout) for folds in counts]
    training = ClassCounts(*(folds.total() - folds[TEST_FOLD] - folds[HELD_OUT_FOLD] * has_holdout for folds in counts))
    return {
        "training": training,
        "validation": training,
        "calibration": ClassCounts(*calibration),
        "test": ClassCounts(*(folds[TEST_FOLD] for folds in counts)),
    }


def _count_labels_needed(
    groups: Sequence[PatientGroup], site_policy: SitePolicy, *, has_holdout: bool
) -> dict[str, ClassCounts]:
    instruments = np.array([group.instrument for group in groups], str)
    is_counted = is_recent(np.array([group.day_text for group in groups], str), instruments, site_policy.since)
    policy = site_policy.policy
    needed = {}
    for instrument in sorted(set(instruments.tolist())) or [""]:
        own_groups = [
            group
            for group, is_kept in zip(groups, is_counted, strict=True)
            if is_kept and group.instrument == instrument
        ]
        counts = (
            count_labels_needed(
                _count_folds(own_groups, label),
                compute_min_sample_size(policy.get_limit(label), policy.confidence),
                has_holdout=has_holdout,
            )
            for label in (True, False)
        )
        needed[instrument] = ClassCounts(*counts)
    return needed


def _would_add_coverage(database: Database, model: SiteModel, site_policy: SitePolicy) -> bool:
    """Return whether the isolates now available would move any threshold to a clearly higher quantile."""
    policy = (model.calibration or Calibration()).policy

    def compute_quantiles(counts: ClassCounts | InstrumentThresholds) -> FloatArray:
        sizes = {True: counts.positive_count, False: counts.negative_count}
        return np.array(
            [
                compute_threshold_rank(size, policy.get_limit(label), policy.confidence) / (size + 1)
                for label, size in sizes.items()
            ]
        )

    if policy.reject is not None:
        return False
    available = count_calibration_candidates(database, model.version, site_policy.since)
    return any(
        (
            compute_quantiles(counts)
            > _MIN_RANK_GAIN * compute_quantiles(model.instruments.get(name, InstrumentThresholds()))
        ).any()
        for name, counts in available.items()
    )


def _choose_next_step(status: SiteStatus, newest_activated_version: int) -> NextStep:
    conditions = {
        NextStep.RESOLVE_ALARM: status.alarm,
        NextStep.REPLACE_MODEL: bool(status.model_damage),
        NextStep.FINISH_IMPORT: not all(entry.finished for entry in status.imports),
        NextStep.ADD_SPECTRA: not status.samples,
        NextStep.REVIEW_CANDIDATE: status.active_model is not None
        and max(status.models, default=0) > newest_activated_version,
        NextStep.RECALIBRATE: status.recalibration_adds_coverage,
        NextStep.ADD_LABELS: bool(status.labels_needed) and not (status.since and status.active_model),
        NextStep.TRAIN: status.active_model is None,
    }
    return next((step for step, applies in conditions.items() if applies), status.step)
