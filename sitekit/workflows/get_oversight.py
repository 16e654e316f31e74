"""The admin's overview of a site, from the same state as `monitor`, `status` and `models compare`."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from sitekit.prediction.results import Result
from sitekit.site.directory import Site
from sitekit.site.federation_ledger import PrivacySpending, get_privacy_spending
from sitekit.site.model_registry import ModelCache
from sitekit.storage.outcomes import count_outcomes
from sitekit.storage.results import ResultFilter
from sitekit.workflows.compare_models import ModelComparison, compare_models
from sitekit.workflows.get_status import SiteStatus, get_status
from sitekit.workflows.list_results import list_results
from sitekit.workflows.manage_models import ModelList, list_models
from sitekit.workflows.monitor_model import SiteHealth, check_site_health
from sitekit_calibration.errors import InputError
from sitekit_calibration.metrics import DecisionCounts

_MAX_DISCORDANT_RESULTS = 100


@dataclass(frozen=True)
class PeriodFigures:
    """The reported calls of one month on one instrument."""

    month: str
    instrument: str
    counts: DecisionCounts


@dataclass(frozen=True, kw_only=True)
class Oversight:
    """Everything on the oversight page. `health` is None without a usable model."""

    status: SiteStatus
    health: SiteHealth | None
    periods: list[PeriodFigures]
    discordant: list[Result]  # the newest
    models: ModelList
    candidate: ModelComparison | None
    privacy: PrivacySpending | None


def get_oversight(site: Site, models: ModelCache) -> Oversight:
    """Collect the overview, with queries whose results do not grow with the log."""
    status = get_status(site, models)
    model = models.get_model() if status.active_model and not status.model_damage else None
    with site.begin_transaction(write=False) as database:
        cells = count_outcomes(database)
        health = check_site_health(database, model, sum(cell.isolate_count for cell in cells)) if model else None
    counts = defaultdict[tuple[str, str], Counter[tuple[int, int]]](Counter)
    for cell in cells:
        counts[cell.month, cell.instrument][cell.result, cell.decision] = cell.isolate_count
    candidate = None
    if model and status.models[-1] > model.version:
        with suppress(InputError):
            candidate = compare_models(site, model.version, status.models[-1])
    return Oversight(
        status=status,
        health=health,
        periods=[PeriodFigures(*key, DecisionCounts.from_counter(counter)) for key, counter in sorted(counts.items())],
        discordant=list_results(site, ResultFilter(is_discordant=True, limit=_MAX_DISCORDANT_RESULTS)),
        models=list_models(site),
        candidate=candidate,
        privacy=get_privacy_spending(site),
    )
