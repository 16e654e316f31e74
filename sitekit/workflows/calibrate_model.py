"""`calibrate` on a site: a new version with the same network and trees."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sitekit.models.calibrating import ALL_INSTRUMENTS, calibrate_model, is_recent
from sitekit.models.site_model import InstrumentThresholds
from sitekit.site.calibration_data import score_candidates, select_calibration_candidates
from sitekit.site.cohort_loader import (
    ALL_ISOLATES,
    Selection,
    load_test_cohort,
    require_feature_space,
    require_instrument,
)
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.site_policy import SitePolicy, read_site_policy
from sitekit.storage.models import list_training_usage
from sitekit.system.clock import get_timestamp
from sitekit.targets import Target
from sitekit.workflows.calibrate_scores import CalibrationResult
from sitekit.workflows.compare_models import ModelComparison
from sitekit.workflows.manage_models import store_model
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit.workflows.train_model import list_calibration_usage
from sitekit_calibration.evaluation import ClassifiedRows
from sitekit_calibration.metrics import compute_metrics
from sitekit_calibration.policy import Policy

_MIN_TEST_ISOLATES = 30


@dataclass(frozen=True, kw_only=True)
class SiteCalibrationResult(CalibrationResult):
    """A new version. `before` is the model that was active, and `calibration` that of the main instrument."""

    target: Target
    model: int
    active: bool
    synthetic: bool
    alarm: bool
    labelled_predictions: int  # among the calibration isolates
    instruments: Mapping[str, InstrumentThresholds]
    comparison: ModelComparison | None


def get_site_policy(site: SiteArgument) -> Policy:
    """Return the limits, confidence and prevalence that a new version of `site` gets by default."""
    with open_site(site).open_database() as database:
        return read_site_policy(database).policy


def calibrate(
    site: SiteArgument,
    policy: Policy | None = None,
    selection: Selection = ALL_ISOLATES,
    *,
    version: int | None = None,
    activate: bool = False,
    reset: bool = False,
    reason: str = "",
) -> SiteCalibrationResult:
    """Recalibrate the model `version` on the site's isolates and labelled predictions, by default under its policy.

    `selection.since` applies to `selection.instrument` if that is given, and every other instrument keeps its calls.
    `reset` drops the dates that earlier calibrations set.
    """
    site = open_site(site)
    registry = ModelRegistry(site)
    base = registry.load_model(version)
    with site.begin_transaction(write=False) as database:
        site_policy = SitePolicy() if reset else read_site_policy(database)
        base.space.require_match(require_feature_space(site, database), f"model {base.version}", str(site.path))
        since = site_policy.since | (
            {selection.instrument or ALL_INSTRUMENTS: selection.since} if selection.since else {}
        )
        candidates = select_calibration_candidates(database, base.version, since)
        if selection.instrument is not None and not candidates.count_classes(selection.instrument):
            require_instrument(database, selection.instrument)
        scored = score_candidates(database, base, candidates)
        usage = list_training_usage(database, base.version) + list_calibration_usage(scored.isolates)
    model = calibrate_model(base, scored, policy or site_policy.policy, selection.instrument)
    previous = next(registry.iterate_intact_models([registry.resolve_version()]), base)
    test = load_test_cohort(site, unseen_by=[base.version, previous.version])
    test = test[
        is_recent(test.isolates.days, test.isolates.instruments, since)
        & ((test.isolates.instruments == selection.instrument) | (selection.instrument is None))
    ]
    test_metrics = model.classify_cohort(test).evaluate().metrics
    main_instrument = next(iter(model.instruments)) if selection.instrument is None else selection.instrument
    own_data = scored.data[scored.isolates.instruments == main_instrument]
    has_test_part = len(test) >= min(_MIN_TEST_ISOLATES, len(own_data))
    before = (
        previous.classify_cohort(test)
        if has_test_part
        else ClassifiedRows.from_scores(own_data, base.get_calibration(main_instrument))
    )
    result = CalibrationResult.from_calibration(
        model.get_calibration(main_instrument),
        own_data,
        compute_metrics(before.probability_data, before.decisions, with_intervals=False),
        test_metrics if has_test_part else None,
        is_independent=model.provenance.calibration.patients_known,
    )
    provenance = replace(
        model.provenance, recalibrated_from=base.version, test=result.after, created=get_timestamp(), since=since
    )
    stored = store_model(site, replace(model, provenance=provenance), usage, activate=activate, reason=reason)
    return SiteCalibrationResult(
        **vars(result),
        target=model.target,
        model=stored.model.version,
        active=stored.is_active,
        synthetic=provenance.synthetic,
        alarm=stored.has_alarm,
        labelled_predictions=len(candidates.logged),
        instruments=model.instruments,
        comparison=stored.comparison,
    )
