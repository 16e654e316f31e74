"""One model on one set of isolates, with everything that a validation report states."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sitekit.cohort import Isolates
from sitekit.monitoring.alarm import Alarm
from sitekit.targets import Target
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import find_errors
from sitekit_calibration.evaluation import ClassifiedRows, Evaluation
from sitekit_calibration.limit_verdicts import LimitAssessment, Verdict, assess_limits
from sitekit_calibration.metrics import Metrics, compute_metrics


@dataclass(frozen=True)
class DiscordantIsolate:
    """An isolate whose call its AST result contradicts."""

    sample_id: str
    day: str
    instrument: str
    specimen: str
    label: bool
    probability: float


@dataclass(frozen=True)
class ReplicateAgreement:
    """Of the `samples` with several scored spectra, how many got one call from all, and how many opposite calls."""

    samples: int
    identical: int
    opposite: int

    @classmethod
    def from_decisions(cls, decisions_by_sample: Iterable[Sequence[int]]) -> ReplicateAgreement:
        """Compare the decisions that each sample's spectra get alone."""
        distinct = [set(decisions) for decisions in decisions_by_sample if len(decisions) > 1]
        return cls(
            len(distinct),
            sum(len(decisions) == 1 for decisions in distinct),
            sum(decisions >= {0, 1} for decisions in distinct),
        )


@dataclass(frozen=True, kw_only=True)
class Validation:
    """The result of `evaluate`, or of a prospective period. `facts` are by their heading."""

    subject: str
    target: Target
    rows: ClassifiedRows
    calibration: Calibration | None
    facts: dict[str, str]
    isolates: Isolates | None = None
    alarm: Alarm | None = None
    replicate_agreement: ReplicateAgreement | None = None
    exclusions: dict[str, int] = field(default_factory=dict)
    is_prospective: bool = False
    foreign: bool = False
    in_federation: bool = False  # the foreign model's network was trained on this site too
    synthetic: bool = False
    independence_checked: bool = False

    @cached_property
    def assessment(self) -> Evaluation:
        """The metrics and curves."""
        return self.rows.evaluate()

    @cached_property
    def limits(self) -> list[LimitAssessment]:
        """The verdict on each limit. One that the site's alarm covers is broken, whatever these isolates show."""
        broken_labels = {limit.label for limit in self.alarm.broken_limits} if self.alarm else set()
        assessments = assess_limits(self.assessment.metrics, self.calibration.policy) if self.calibration else []
        return [
            replace(limit, verdict=Verdict.BROKEN) if limit.label in broken_labels else limit for limit in assessments
        ]

    def list_discordant(self) -> list[DiscordantIsolate]:
        """Return the isolates with a wrong call, very major errors first."""
        isolates = self.isolates
        if isolates is None or self.rows.decisions is None:
            return []
        rows = np.flatnonzero(find_errors(isolates.labels, self.rows.decisions))
        discordant = [
            DiscordantIsolate(
                str(isolates.sample_ids[row]),
                str(isolates.days[row]),
                str(isolates.instruments[row]),
                str(isolates.specimens[row]),
                bool(isolates.labels[row]),
                float(self.rows.probabilities[row]),
            )
            for row in rows
        ]
        return sorted(discordant, key=lambda isolate: (not isolate.label, isolate.day, isolate.sample_id))

    def compute_group_metrics(self, groups: NDArray[np.str_]) -> dict[str, Metrics]:
        """Return the metrics of each distinct value in `groups`, which has one for each isolate."""
        subsets = {str(name): self.rows[groups == name] for name in np.unique(groups)}
        return {
            name: compute_metrics(rows.probability_data, rows.decisions, with_intervals=False)
            for name, rows in subsets.items()
        }
