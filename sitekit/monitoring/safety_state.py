"""The site's alarms and error budget, which are recomputed when outcomes change and only read when predicting."""

from dataclasses import dataclass, replace

from sitekit.monitoring.labelled_predictions import update_outcomes
from sitekit.storage.alarms import AlarmRow, delete_alarm, list_active_alarms, list_alarms, write_alarm
from sitekit.storage.database import Database
from sitekit.storage.metadata import read_metadata, write_metadata
from sitekit.storage.outcomes import ErrorSequence, find_first_day, read_error_sequence, read_recent_scores
from sitekit.system.clock import get_timestamp
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.error_budget import (
    MAX_EXCESS,
    RECENT_SCORE_COUNT,
    ClassBudget,
    compute_excess,
    tighten_thresholds,
)
from sitekit_calibration.error_monitor import LimitCheck, check_budgeted_errors

_EXCESS_KEY = "error_excess"


@dataclass(frozen=True)
class ClassState:
    """The test of one class's current period, and its excess of errors."""

    check: LimitCheck
    excess: float


def refresh_outcomes(database: Database) -> None:
    """Update the outcomes of `changed_ids` and, if any changed, the safety state."""
    if update_outcomes(database):
        refresh_safety_state(database)


def refresh_safety_state(database: Database) -> None:
    """Replay the outcomes, raising alarms and deleting those whose labels have been corrected."""
    write_metadata(
        database, _EXCESS_KEY, [replay_outcomes(database, result, updates_alarms=True).excess for result in (0, 1)]
    )


def replay_outcomes(database: Database, result: int, *, updates_alarms: bool = False) -> ClassState:
    """Test the class `result` in each period, which ends when a model clears its alarm, and return the last."""
    sequence = read_error_sequence(database, result)
    period_start = 0
    excess = 0.0
    for alarm in [*list_alarms(database, result), None]:
        period = sequence.select_period(period_start, alarm.last_prediction if alarm else None)
        check = check_budgeted_errors(period.errors, period.signed_errors, period.limits)
        if updates_alarms:
            _update_alarm(database, result, alarm, period, check)
        if alarm and not check.broken:
            continue
        excess = compute_excess(period.errors, period.limits, excess)
        if alarm is None or alarm.last_prediction is None:
            break
        # The errors beyond this were made while their results were pending, under thresholds that are now replaced.
        excess = min(excess, MAX_EXCESS + 1)
        period_start = alarm.last_prediction
    return ClassState(check, excess)


def _update_alarm(
    database: Database, result: int, alarm: AlarmRow | None, period: ErrorSequence, check: LimitCheck
) -> None:
    if check.alarm_index is not None:
        updated = AlarmRow(
            id=alarm.id if alarm else None,
            result=result,
            raised_at=get_timestamp(),
            day=find_first_day(database, period.predictions[check.change_index : check.alarm_index + 1]),
            error_limit=check.limit,
            errors=check.errors,
            isolates=check.isolates,
            first_prediction=int(period.predictions[check.alarm_index]),
            last_prediction=None,
        )
        # Erasure dates an outcome by its month only, which must not move the break.
        write_alarm(database, updated._replace(day=max(updated.day, alarm.day)) if alarm else updated)
    elif alarm:
        delete_alarm(database, alarm)


def read_excesses(database: Database) -> tuple[float, float]:
    """Return the excess of major errors and of very major errors, so that the class indexes it."""
    negative_excess, positive_excess = read_metadata(database, _EXCESS_KEY) or (0, 0)
    return negative_excess, positive_excess


@dataclass(frozen=True)
class SafetyState:
    """What a prediction by one model depends on, besides the model."""

    alarms: list[AlarmRow]
    positive_budget: ClassBudget
    negative_budget: ClassBudget

    def tighten_calibration(self, signed: Calibration) -> Calibration:
        """Return `signed` with the thresholds in force."""
        return replace(
            signed,
            thresholds=tighten_thresholds(signed.thresholds, signed.policy, self.positive_budget, self.negative_budget),
        )


def read_safety_state(database: Database, version: int) -> SafetyState:
    """Return the state for the model `version`, in a time that does not depend on the size of the log."""
    negative_budget, positive_budget = (
        ClassBudget(excess, read_recent_scores(database, result, version, RECENT_SCORE_COUNT))
        for result, excess in enumerate(read_excesses(database))
    )
    return SafetyState(list_active_alarms(database, version), positive_budget, negative_budget)
