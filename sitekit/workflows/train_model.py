"""`train`, and what a site does with its own isolates in a federated run."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import chain

import numpy as np

from sitekit.cohort import Cohort, Isolates
from sitekit.models.calibrating import calibrate_or_abstain, score_calibration_isolates
from sitekit.models.fitting import ModelFitter
from sitekit.models.site_model import SiteModel
from sitekit.site.cohort_loader import load_test_cohort, load_training_cohort
from sitekit.site.directory import Site
from sitekit.site.global_model_cache import GlobalModel, read_global_model
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.site_policy import read_site_policy
from sitekit.storage.metadata import read_target
from sitekit.storage.models import SpectrumUsage, list_training_usage
from sitekit.training.cross_fitting import FoldPlan
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.manage_models import StoredModel, store_model
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.errors import InputError

MIN_ISOLATES_PER_CLASS = 5


class TrainingContext:
    """A site's isolates and policy, held in memory for one run. `site_name` varies the random draws between sites."""

    def __init__(self, site: Site, settings: TrainingSettings, site_name: str = "") -> None:
        self.site = site
        self.site_settings = site.read_settings()
        with site.open_database() as database:
            self.target = read_target(database)
            self.site_policy = read_site_policy(database)
        self.trainer = LocalTrainer.from_cohort(
            load_training_cohort(site), settings, site_name, has_holdout=self.site_settings.has_holdout
        )

    @property
    def can_train_alone(self) -> bool:
        """Whether each class has enough isolates outside the holdout."""
        labels = self.trainer.cohort.labels[~self.trainer.plan.holdout_mask]
        return min(int(labels.sum()), int((~labels).sum())) >= MIN_ISOLATES_PER_CLASS

    @cached_property
    def fitter(self) -> ModelFitter:
        """The fitter of `trainer`."""
        return ModelFitter(self.trainer, self.target, self.site.name)

    @cached_property
    def test_cohort(self) -> Cohort:
        """The test part."""
        return load_test_cohort(self.site)

    def calibrate_model(self, model: SiteModel) -> tuple[SiteModel, Isolates]:
        """Calibrate a model of `fitter` under the site's policy, and return it with its calibration isolates."""
        since = self.site_policy.since
        scored = score_calibration_isolates(model, self.trainer.cohort, self.trainer.plan, since)
        model = replace(model, provenance=replace(model.provenance, since=since))
        return calibrate_or_abstain(model, scored, self.site_policy.policy), scored.isolates

    def store_model(
        self, model: SiteModel, calibration_isolates: Isolates, *, activate: bool, reason: str = ""
    ) -> StoredModel:
        """Test a calibrated `model`, and store it with the spectra that it used."""
        isolates = self.trainer.cohort.isolates
        plan = self.trainer.plan
        usage = [
            SpectrumUsage(digest, is_trained=True, member=fold if plan.is_cross_fitted else None, is_calibrated=False)
            for digests, fold in zip(
                isolates.digests[~plan.holdout_mask], isolates.folds[~plan.holdout_mask].tolist(), strict=True
            )
            for digest in digests
        ]
        test_metrics = model.classify_cohort(self.test_cohort).evaluate().metrics
        model = replace(model, provenance=replace(model.provenance, test=test_metrics))
        return store_model(
            self.site, model, usage + list_calibration_usage(calibration_isolates), activate=activate, reason=reason
        )

    def restrict_training(self, global_model: GlobalModel, seen_digests: Collection[bytes]) -> None:
        """Switch to the architecture of `global_model`. One without folds is calibrated on unseen patients only."""
        trainer = self.trainer
        plan = trainer.plan
        if global_model.architecture.member_count == 1:
            isolates = trainer.cohort.isolates
            is_seen = np.array([any(digest in seen_digests for digest in digests) for digests in isolates.digests])
            holdout_mask = ~np.isin(isolates.patient_indexes, isolates.patient_indexes[is_seen])
            plan = replace(FoldPlan.from_folds(isolates.folds, 1), holdout_mask=holdout_mask)
        self.trainer = LocalTrainer(trainer.cohort, trainer.settings, global_model.architecture, plan)


def list_calibration_usage(isolates: Isolates) -> list[SpectrumUsage]:
    """Return the usage of every spectrum of the calibration `isolates`."""
    return [
        SpectrumUsage(digest, is_trained=False, member=None, is_calibrated=True)
        for digest in chain.from_iterable(isolates.digests)
    ]


def train(
    site: SiteArgument, settings: TrainingSettings | None = None, *, from_scratch: bool = False, activate: bool = False
) -> SiteModel:
    """Train, calibrate and store a model without a federation; see `train_site`."""
    return train_site(site, settings or TrainingSettings(), from_scratch=from_scratch, activate=activate).model


def train_site(
    site: SiteArgument,
    settings: TrainingSettings,
    *,
    from_scratch: bool = False,
    activate: bool = False,
    reason: str = "",
) -> StoredModel:
    """Train at one site, from the last federated network that it activated unless `from_scratch`."""
    site = open_site(site)
    context = TrainingContext(site, settings)
    accepted = None if from_scratch else _find_accepted_network(context)
    if accepted:
        global_model, accepted_model = accepted
        with site.open_database() as database:
            context.restrict_training(
                global_model, {usage.digest for usage in list_training_usage(database, accepted_model.version)}
            )
    if accepted and context.trainer.training_count:
        allows_fallback = bool(accepted_model.provenance.local_members) and context.can_train_alone
        model = context.fitter.fit_adapted_model(
            global_model.weights,
            global_model.run,
            allows_fallback=allows_fallback,
            is_noised=accepted_model.provenance.fine_tuned,
        )
    elif context.can_train_alone:
        model = context.fitter.fit_local_model()
    else:
        summary = context.trainer.cohort.isolates[~context.trainer.plan.holdout_mask].summary
        raise InputError(
            f"{site.path} has {context.target.describe_counts(summary.positive_count, summary.negative_count)} "
            "isolates to train on, "
            f"and needs {MIN_ISOLATES_PER_CLASS} of each. Add labels with: sitekit import {site.path} --labels FILE"
        )
    return context.store_model(*context.calibrate_model(model), activate=activate, reason=reason)


def _find_accepted_network(context: TrainingContext) -> tuple[GlobalModel, SiteModel] | None:
    """Return the global weights behind the last federated model that was activated and not rolled back."""
    registry = ModelRegistry(context.site)
    models = registry.iterate_intact_models(reversed(registry.list_active_history()))
    model = next((model for model in models if model.provenance.run), None)
    global_model = (
        read_global_model(context.site, model.provenance.run or "", context.trainer.cohort.space) if model else None
    )
    if model is None or global_model is None or global_model.architecture.kind != context.trainer.settings.network:
        return None
    has_seen_holdout = context.site_settings.has_holdout and not global_model.has_holdout
    return None if has_seen_holdout else (global_model, model)
