"""The coverage to expect from a calibration at other sample sizes or without its prevalence adjustment."""

from dataclasses import dataclass, replace

import numpy as np

from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import Decision
from sitekit_calibration.scores import LabelledScores
from sitekit_calibration.thresholds import fit_error_limit_thresholds

_SIZE_MULTIPLIERS = (1, 2, 5)


@dataclass(frozen=True)
class CoverageProjection:
    """The expected coverage with this many calibration rows."""

    positive_count: int
    negative_count: int
    coverage: float


def project_coverage(data: LabelledScores, calibration: Calibration) -> tuple[CoverageProjection, ...]:
    """Project the coverage at the current size, and at 1, 2 and 5 times the size that supports both limits."""
    if calibration.policy.reject is not None:
        return ()
    positive_count = calibration.positive_count + calibration.positives_needed
    negative_count = calibration.negative_count + calibration.negatives_needed
    sizes = {(positive_count * multiplier, negative_count * multiplier) for multiplier in _SIZE_MULTIPLIERS}
    sizes.add((calibration.positive_count, calibration.negative_count))
    projections = []
    for size in sorted(sizes):
        projected = replace(calibration, thresholds=fit_error_limit_thresholds(data, calibration.policy, size))
        projections.append(CoverageProjection(*size, _count_covered_rows(projected, data) / len(data)))
    return tuple(projections)


def count_prevalence_abstentions(data: LabelledScores, calibration: Calibration) -> int:
    """Count the rows of `data` on which `calibration` abstains only because of its prevalence adjustment."""
    unadjusted = replace(calibration, policy=replace(calibration.policy, prevalence=None))
    return _count_covered_rows(unadjusted, data) - _count_covered_rows(calibration, data)


def _count_covered_rows(calibration: Calibration, data: LabelledScores) -> int:
    return int(np.sum(calibration.decide_classes(data.scores) != Decision.ABSTAIN))
