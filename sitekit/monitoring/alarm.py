"""What an alarm says, and the evidence with which a model ends it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

from sitekit.models.calibrating import ALL_INSTRUMENTS
from sitekit.models.site_model import SiteModel
from sitekit.site.calibration_data import score_candidates, select_calibration_candidates
from sitekit.site.site_policy import read_site_policy
from sitekit.storage.alarms import AlarmRow, list_active_alarms
from sitekit.storage.database import Database
from sitekit.targets import ClassCounts
from sitekit_calibration.binomial import compute_threshold_rank
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import find_errors


@dataclass(frozen=True)
class BrokenLimit:
    """The limit on wrong calls for the class `label`, and the evidence against it."""

    label: bool
    limit: float
    errors: int
    isolates: int


@dataclass(frozen=True)
class Alarm:
    """The site's alarm. Recalibrating from the day `since` ends it, once no more labels are needed."""

    broken_limits: list[BrokenLimit]
    since: date
    raised_at: str
    labels_needed: ClassCounts | None = None


def read_alarm(database: Database, version: int | None, *, counts_labels: bool = True) -> Alarm | None:
    """Return the alarm that applies while the model `version` is active."""
    rows = list_active_alarms(database, version)
    if not rows:
        return None
    alarm = Alarm(
        [BrokenLimit(bool(row.result), row.error_limit, row.errors, row.isolates) for row in rows],
        max(row.day for row in rows),
        min(row.raised_at for row in rows),
    )
    if version is None or not counts_labels:
        return alarm
    site_policy = read_site_policy(database)
    counts = select_calibration_candidates(
        database, version, _narrow_since(site_policy.since, alarm.since)
    ).count_classes()
    calibration = Calibration(site_policy.policy, **vars(counts))
    return replace(alarm, labels_needed=ClassCounts(calibration.positives_needed, calibration.negatives_needed))


def find_cleared_alarms(database: Database, model: SiteModel) -> list[AlarmRow]:
    """Return the alarms whose limit `model`'s thresholds hold, on isolates since the break that it can score fairly."""
    alarms = list_active_alarms(database, model.version)
    if not alarms or model.calibration is None:
        return []
    policy = model.calibration.policy
    confidence = (
        policy.confidence
        if model.version >= read_site_policy(database).model
        else read_site_policy(database).policy.confidence
    )
    since = _narrow_since(model.provenance.since, max(alarm.day for alarm in alarms))
    scored = score_candidates(database, model, select_calibration_candidates(database, model.version, since))
    isolates = scored.isolates
    errors = find_errors(isolates.labels, model.decide_classes(scored.scores, isolates.instruments))

    def holds_limit(label: bool) -> bool:
        calling_instruments = [
            name
            for name, own in model.instruments.items()
            if (own.thresholds.negative_below if label else own.thresholds.positive_above) is not None
        ]
        masks = [(isolates.labels == label) & (isolates.instruments == name) for name in calling_instruments]
        return bool(masks) and all(
            errors[mask].sum() < compute_threshold_rank(int(mask.sum()), policy.get_limit(label), confidence)
            for mask in masks
        )

    return [alarm for alarm in alarms if holds_limit(bool(alarm.result))]


def _narrow_since(since: Mapping[str, date], first_day: date) -> dict[str, date]:
    return {**since, ALL_INSTRUMENTS: max(first_day, since.get(ALL_INSTRUMENTS, first_day))}
