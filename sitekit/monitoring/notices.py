"""Signs of trouble that need no labels, and that therefore never raise an alarm."""

import math
from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from sitekit.models.site_model import SiteModel
from sitekit.storage.database import Database
from sitekit.storage.models import list_calibration_digests
from sitekit.storage.results import RecentResult, get_last_label_import, list_recent_results
from sitekit.storage.spectra import read_features
from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.binomial import compute_binomial_cdf
from sitekit_calibration.decisions import Decision

RECENT_RESULT_COUNT = 300
_MIN_RESULTS = 30
_MAX_REFERENCE_ISOLATES = 600
_MAX_P_VALUE = 0.001
_MIN_KS_DISTANCE = 0.15
_MIN_SHIFT_PPM = 500
_MAX_INVALID_SHARE = 0.1
_AST_TURNAROUND = timedelta(days=7)


def find_drift_notices(database: Database, model: SiteModel) -> list[str]:
    """Compare the model's recent results with its calibration isolates."""
    recent = [result for result in list_recent_results(database, RECENT_RESULT_COUNT) if result.model == model.version]
    scored = [result for result in recent if result.score is not None]
    notices = []
    if len(recent) >= _MIN_RESULTS and len(recent) - len(scored) > _MAX_INVALID_SHARE * len(recent):
        notices.append(
            f"{len(recent) - len(scored)} of the last {len(recent)} spectra were unlike the site's own, or shifted."
        )
    if len(scored) < _MIN_RESULTS or model.outlier_detector is None:
        return notices
    digests = list_calibration_digests(database, model.version, _MAX_REFERENCE_ISOLATES)
    if len(digests) >= _MIN_RESULTS:
        features = np.array([read_features(database, digest, model.space) for digest, _ in digests])
        reference_scores = model.compute_scores(features, np.array([member for _, member in digests]))
        similarities, _ = model.outlier_detector.compute_similarities(features)
        notices += _compare_distributions(
            "Scores", reference_scores, np.array([result.score for result in scored]), "the prevalence or the strains"
        )
        notices += _compare_distributions(
            "Spectra",
            similarities,
            np.array([result.similarity for result in scored]),
            "the instrument, the preparation or the strains",
        )
    shift = float(np.median([result.shift for result in scored]))
    if abs(shift) >= _MIN_SHIFT_PPM:
        notices.append(f"Masses have drifted by about {shift:+.0f} ppm. Check the instrument's calibration.")
    return notices + _check_coverage(scored, model)


def _compare_distributions(name: str, reference: FloatArray, recent: FloatArray, causes: str) -> list[str]:
    """Apply the two-sample Kolmogorov-Smirnov test, with its asymptotic p-value."""
    values = np.r_[reference, recent]
    reference_cdf, recent_cdf = (
        np.searchsorted(np.sort(sample), values, "right") / len(sample) for sample in (reference, recent)
    )
    distance = np.abs(reference_cdf - recent_cdf).max()
    p_value = 2 * math.exp(-2 * distance**2 * len(reference) * len(recent) / len(values))
    if p_value >= _MAX_P_VALUE or distance <= _MIN_KS_DISTANCE:
        return []
    return [
        f"{name} have drifted (median {np.median(reference):.2f} at calibration, {np.median(recent):.2f} lately): "
        f"{causes} may have changed."
    ]


def _check_coverage(results: Sequence[RecentResult], model: SiteModel) -> list[str]:
    expected = (model.provenance.test and model.provenance.test.coverage) or 0
    call_count = sum(result.decision != Decision.ABSTAIN for result in results)
    if (
        call_count >= expected * len(results) / 2
        or compute_binomial_cdf(call_count, len(results), expected) >= _MAX_P_VALUE
    ):
        return []
    causes = Counter(result.reason_code for result in results if result.reason_code).most_common(1)
    cause = f" The main reason is: {causes[0][0]}." if causes else ""
    return [
        f"Coverage has collapsed: {call_count} of the last {len(results)} samples got a call, "
        f"against {expected:.0%} on the test part.{cause}"
    ]


def find_blind_notice(database: Database, labelled_count: int) -> str | None:
    """Return why too few predictions have an AST result for the absence of an alarm to mean anything."""
    # A result is due once labels have been imported after it, or after the turnaround time.
    due = list_recent_results(
        database,
        RECENT_RESULT_COUNT,
        before_import=get_last_label_import(database),
        before_day=date.today() - _AST_TURNAROUND,
    )
    matched_count = sum(result.ast_result is not None for result in due if result.score is not None)
    due_count = sum(result.score is not None for result in due)
    advice = "Import AST results, and check that their sample ids and dates match those of the predictions."
    if due_count and matched_count < due_count / 2 and (due_count >= _MIN_RESULTS or not matched_count):
        return (
            f"Monitoring is blind: labels matched {matched_count or 'none'} of the last {due_count} predictions that "
            f"are due a result. {advice}"
        )
    if not labelled_count and list_recent_results(database, 1):
        return f"Monitoring is blind: no prediction of a new isolate has an AST result yet. {advice}"
    return None
