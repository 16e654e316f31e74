"""Fitting a site's network and trees, without calibrating them."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from importlib import import_module

import numpy as np

from sitekit.models.outlier_detector import OutlierDetector, fit_outlier_detector
from sitekit.models.site_model import Origin, Provenance, SiteModel
from sitekit.targets import Target
from sitekit.training.boosted_trees import BoostedTrees, compute_tree_weight, fit_boosted_trees
from sitekit.training.dense_network import Vector
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.state import train_in_process

_MIN_FALLBACK_STANDARD_ERRORS = 1


class ModelFitter:
    """Fits the models of one site and run. They share one set of trees, and differ in their network."""

    def __init__(self, trainer: LocalTrainer, target: Target, site_name: str) -> None:
        self.trainer = trainer
        self._target = target
        self._site_name = site_name

    def fit_local_model(self) -> SiteModel:
        """Fit a model on this site's isolates alone."""
        trees = self._trees_future
        return self._assemble_model(self._local_weights, trees.result(), Origin.LOCAL)

    def wrap_global_model(self, weights: Vector) -> SiteModel:
        """Return the global `weights` as a model without trees."""
        return self._assemble_model(weights, None, Origin.GLOBAL)

    def fit_adapted_model(
        self, weights: Vector, run: str, *, allows_fallback: bool = False, is_noised: bool = False
    ) -> SiteModel:
        """Fine-tune the global `weights` on profiles, or if `is_noised` (by DP-SGD), and add the site's trees.

        With `allows_fallback`, a member is replaced by the site's own if the other folds favour that.
        """
        trees = self._trees_future
        # Fine-tuning helps on profiles, which differ by instrument and region, and only overfits on peak tables.
        is_fine_tuned = self.trainer.cohort.space.is_profile or is_noised
        if is_fine_tuned:
            weights = self.trainer.fine_tune_weights(weights)
        local_members = self._select_local_members(weights) if allows_fallback else []
        if local_members:
            is_local = np.isin(self.trainer.architecture.get_weight_members(), local_members)
            weights = np.where(is_local, self._local_weights, weights)
        model = self._assemble_model(weights, trees.result(), Origin.FEDERATED)
        return replace(
            model,
            provenance=replace(model.provenance, run=run, fine_tuned=is_fine_tuned, local_members=len(local_members)),
        )

    @cached_property
    def _trees_future(self) -> Future[BoostedTrees | None]:
        """The trees, fitted in a thread while the network trains, because neither saturates the cores."""
        # Import and transform in this thread, so that two threads never do either at once.
        import_module("lightgbm")
        _ = self.trainer.inputs
        pool = ThreadPoolExecutor(1)
        future = pool.submit(fit_boosted_trees, self.trainer)
        pool.shutdown(wait=False)
        return future

    @cached_property
    def _local_weights(self) -> Vector:
        return train_in_process([self.trainer], self.trainer.settings)

    def _select_local_members(self, federated_weights: Vector) -> list[int]:
        """Return the members for which the site's own network has the lower loss on folds other than the member's."""
        trainer = self.trainer
        gains = (
            trainer.compute_out_of_fold_losses(federated_weights)
            - trainer.compute_out_of_fold_losses(self._local_weights)
        ).sum(axis=1)
        is_scored = trainer.plan.out_of_fold_mask.any(axis=1)
        members = []
        for member, training_mask in enumerate(trainer.plan.training_mask.T):
            # Without cross-fitting, the thresholds are set on the holdout, so any fold may inform the choice.
            member_gains = gains[is_scored & (training_mask | (not trainer.plan.is_cross_fitted))]
            if member_gains.size and member_gains.mean() > _MIN_FALLBACK_STANDARD_ERRORS * member_gains.std() / np.sqrt(
                member_gains.size
            ):
                members.append(member)
        return members

    def _assemble_model(self, weights: Vector, trees: BoostedTrees | None, origin: Origin) -> SiteModel:
        trainer = self.trainer
        summary = trainer.cohort.isolates[~trainer.plan.holdout_mask].summary
        provenance = Provenance(
            origin,
            trainer.settings,
            self._site_name,
            synthetic=summary.is_synthetic,
            training=summary,
            cross_fitted=trainer.plan.is_cross_fitted,
        )
        return SiteModel(
            space=trainer.cohort.space,
            target=self._target,
            transform=trainer.transform,
            network=trainer.create_network(weights),
            provenance=provenance,
            trees=trees,
            tree_weight=compute_tree_weight(trainer) if trees else 0,
            outlier_detector=self._outlier_detector,
        )

    @cached_property
    def _outlier_detector(self) -> OutlierDetector:
        cohort = self.trainer.cohort
        return fit_outlier_detector(
            cohort.first_spectra, self.trainer.mean_spectrum, is_profile=cohort.space.is_profile
        )
