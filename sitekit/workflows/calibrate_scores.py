"""`calibrate --scores`, and the result that it shares with calibrating a site."""

from dataclasses import dataclass
from pathlib import Path

from sitekit.readers.score_file import ScoreFile
from sitekit.serialization.calibration_file import CALIBRATION_FORMAT
from sitekit.system.files import require_distinct_output
from sitekit.targets import MRSA_TARGET, ClassCounts
from sitekit_calibration.calibration import Calibration, fit_calibration
from sitekit_calibration.coverage_projection import CoverageProjection, count_prevalence_abstentions, project_coverage
from sitekit_calibration.cross_validation import cross_validate_calibration
from sitekit_calibration.metrics import Metrics, compute_metrics
from sitekit_calibration.policy import Policy
from sitekit_calibration.scores import LabelledScores

MIN_FORECAST_ISOLATES = 30  # of each class


@dataclass(frozen=True, kw_only=True)
class CalibrationResult:
    """A new calibration. `after` is cross-validated if `after_is_estimate`, and otherwise from the test part."""

    calibration: Calibration
    before: Metrics
    after: Metrics
    after_is_estimate: bool
    independence_checked: bool
    calls_removed_by_prevalence: int
    coverage_projections: tuple[CoverageProjection, ...]
    labels_needed: ClassCounts

    @classmethod
    def from_calibration(
        cls,
        calibration: Calibration,
        data: LabelledScores,
        before: Metrics,
        after: Metrics | None,
        *,
        is_independent: bool,
    ) -> CalibrationResult:
        """Describe `calibration`, whose thresholds were set on `data`."""
        return cls(
            calibration=calibration,
            before=before,
            after=after or compute_metrics(*cross_validate_calibration(data, calibration)),
            after_is_estimate=after is None,
            independence_checked=is_independent,
            calls_removed_by_prevalence=count_prevalence_abstentions(data, calibration),
            coverage_projections=project_coverage(data, calibration)
            if min(data.class_counts) >= MIN_FORECAST_ISOLATES
            else (),
            labels_needed=ClassCounts(calibration.positives_needed, calibration.negatives_needed),
        )


def calibrate_score_file(score_file: ScoreFile, policy: Policy, output_path: Path) -> CalibrationResult:
    """Fit a calibration on any model's scores, and write it to `output_path`."""
    require_distinct_output(output_path, [score_file.path])
    data, is_independent = score_file.read_scores(one_per_patient=True)
    calibration = fit_calibration(data, policy, MRSA_TARGET.class_names)
    CALIBRATION_FORMAT.write(output_path, calibration)
    return CalibrationResult.from_calibration(
        calibration, data, compute_metrics(data, with_intervals=False), None, is_independent=is_independent
    )
