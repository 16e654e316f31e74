"""`models compare`: two versions on the same isolates, with paired intervals."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from sitekit.models.calibrating import is_recent
from sitekit.models.site_model import SiteModel
from sitekit.monitoring.alarm import find_cleared_alarms
from sitekit.site.cohort_loader import load_test_cohort
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.site_policy import read_site_policy
from sitekit.storage.alarms import list_active_alarms
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import Decision
from sitekit_calibration.limit_verdicts import Verdict, assess_limits
from sitekit_calibration.metrics import Metrics, compute_metrics
from sitekit_calibration.paired_comparison import Difference, compare_auroc, compare_proportions
from sitekit_calibration.policy import Policy

_MIN_ISOLATES = 30


class Recommendation(StrEnum):
    """What to do with the second model. The values are printed."""

    ENDS_ALARM = "activate: it ends the alarm"
    BETTER = "activate: it is better"
    EQUIVALENT = "either will do: there is no clear difference"
    TRADE_OFF = "review: better in one respect and worse in another"
    OTHER_LIMITS = "review: its error limits differ"
    TOO_FEW = "review: too few shared test isolates"
    WORSE = "do not activate: it is worse"
    BREAKS_LIMIT = "do not activate: it breaks an error limit"
    KEEPS_ALARM = "do not activate: the alarm would stand"


@dataclass(frozen=True, kw_only=True)
class ModelComparison:
    """The versions `a` and `b` on `n` test isolates that neither used. The differences are b minus a."""

    a: int
    b: int
    n: int
    metrics_a: Metrics
    metrics_b: Metrics
    auroc_difference: Difference | None
    coverage_difference: Difference | None
    recommendation: Recommendation


def compare_models(site: SiteArgument, first_version: int, second_version: int) -> ModelComparison:
    """Compare two versions on the test part, from the site's calibration period if it has one."""
    site = open_site(site)
    first, second = map(ModelRegistry(site).load_model, (first_version, second_version))
    with site.begin_transaction(write=False) as database:
        since = read_site_policy(database).since | first.provenance.since | second.provenance.since
        has_alarms = [
            len(list_active_alarms(database, model.version)) > len(find_cleared_alarms(database, model))
            for model in (first, second)
        ]
    test = load_test_cohort(site, unseen_by=[first_version, second_version])
    test = test[is_recent(test.isolates.days, test.isolates.instruments, since)]
    first_scored, second_scored = (model.classify_cohort(test) for model in (first, second))
    comparison = ModelComparison(
        a=first_version,
        b=second_version,
        n=len(test),
        metrics_a=compute_metrics(first_scored.probability_data, first_scored.decisions, with_intervals=False),
        metrics_b=compute_metrics(second_scored.probability_data, second_scored.decisions, with_intervals=False),
        auroc_difference=compare_auroc(test.labels, first_scored.scores, second_scored.scores),
        coverage_difference=compare_proportions(
            np.asarray(first_scored.decisions != Decision.ABSTAIN),
            np.asarray(second_scored.decisions != Decision.ABSTAIN),
        ),
        recommendation=Recommendation.KEEPS_ALARM if has_alarms[1] else Recommendation.ENDS_ALARM,
    )
    return comparison if any(has_alarms) else replace(comparison, recommendation=_recommend(comparison, first, second))


def _recommend(comparison: ModelComparison, first: SiteModel, second: SiteModel) -> Recommendation:
    first_policy, second_policy = (
        replace((model.calibration or Calibration()).policy, method=Policy.method) for model in (first, second)
    )
    if any(limit.verdict is Verdict.BROKEN for limit in assess_limits(comparison.metrics_b, second_policy)):
        return Recommendation.BREAKS_LIMIT
    if comparison.n < _MIN_ISOLATES or comparison.auroc_difference is None or comparison.coverage_difference is None:
        return Recommendation.TOO_FEW
    differences = [comparison.auroc_difference] + [comparison.coverage_difference] * (first_policy == second_policy)
    is_better = any(difference.low > 0 for difference in differences)
    if any(difference.high < 0 for difference in differences):
        return Recommendation.TRADE_OFF if is_better else Recommendation.WORSE
    if first_policy != second_policy:
        return Recommendation.OTHER_LIMITS
    return Recommendation.BETTER if is_better else Recommendation.EQUIVALENT
