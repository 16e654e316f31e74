"""One site's gradient steps: in a round, alone, and to fine-tune the global weights."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from sitekit.cohort import Cohort
from sitekit.spectra.alignment import MassAligner
from sitekit.spectra.feature_space import Features
from sitekit.training.batches import Batch, StepSettings
from sitekit.training.cross_fitting import FoldPlan
from sitekit.training.dense_network import Architecture, Network, Vector
from sitekit.training.input_transform import InputTransform
from sitekit.training.network_spec import NETWORKS
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import count_steps_per_epoch
from sitekit.training.strategies import STRATEGIES
from sitekit_calibration.arrays import FloatArray

MAX_REPORTED_LOSS = 20
_MAX_LOSS_ISOLATES = 1500
_MAX_FINE_TUNING_STEPS = 240
_FINE_TUNING_LEARNING_RATE_SCALE = 0.3


class LocalTrainer:
    """Trains on every replicate, with equal weight for each isolate.

    Every random draw follows from the seed, `site_name` and the round number, so a retry gives the same update.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: TrainingSettings,
        architecture: Architecture,
        plan: FoldPlan,
        site_name: str = "",
    ) -> None:
        self.cohort = cohort
        self.settings = settings
        self.architecture = architecture
        self.plan = plan
        self._site_seed = zlib.crc32(site_name.encode())
        self._training_isolates = np.flatnonzero(~plan.holdout_mask)

    @classmethod
    def from_cohort(
        cls, cohort: Cohort, settings: TrainingSettings, site_name: str = "", *, has_holdout: bool = False
    ) -> LocalTrainer:
        """Create the trainer of the network that `settings` names."""
        architecture = Architecture.from_name(
            settings.network, is_profile=cohort.space.is_profile, feature_count=cohort.space.feature_count
        )
        plan = FoldPlan.from_folds(cohort.isolates.folds, architecture.member_count, has_holdout=has_holdout)
        return cls(cohort, settings, architecture, plan, site_name)

    @property
    def training_count(self) -> int:
        """The number of isolates outside the holdout."""
        return len(self._training_isolates)

    @cached_property
    def spectrum_weights(self) -> Vector:
        """The weight of each spectrum: 1 for each isolate in total, and 0 in the holdout."""
        return self.cohort.expand_to_spectra(~self.plan.holdout_mask / self.cohort.replicate_counts).astype(np.float32)

    @cached_property
    def mean_spectrum(self) -> Features:
        """The mean of the training isolates' features."""
        return self._average_rows(self.cohort.features)

    @cached_property
    def transform(self) -> InputTransform:
        """The site's input transform, which aligns profiles to `mean_spectrum`."""
        is_profile = self.cohort.space.is_profile
        return InputTransform(is_profile, MassAligner(self.mean_spectrum) if is_profile else None)

    @cached_property
    def inputs(self) -> Features:
        """The network's input for each spectrum, before `input_mean` is subtracted."""
        return self.transform(self.cohort.features, merges_bins=self.architecture.merges_bins)

    @cached_property
    def input_mean(self) -> Vector:
        """The site's own mean input, which never enters a federation."""
        return self._average_rows(self.inputs)

    def create_network(self, weights: Vector) -> Network:
        """Return `weights` as this site applies them."""
        return Network(self.architecture, self.input_mean, weights)

    def compute_update(self, weights: Vector, round_number: int, step_count: int) -> Vector:
        """Return the weights after `step_count` steps, followed by the out-of-fold loss of `weights`."""
        settings = StepSettings(proximal_weight=STRATEGIES.get_extension(self.settings.strategy).proximal_weight)
        losses = self.compute_out_of_fold_losses(weights, _MAX_LOSS_ISOLATES)[
            self.plan.out_of_fold_mask[:_MAX_LOSS_ISOLATES]
        ]
        loss = min(losses.mean(), MAX_REPORTED_LOSS) if losses.size else 0
        return np.append(self._run_steps(weights, round_number, step_count, settings), np.float32(loss))

    def compute_out_of_fold_losses(self, weights: Vector, isolate_count: int | None = None) -> FloatArray:
        """Return each member's log loss on one spectrum of the first `isolate_count` isolates; 0 outside its fold."""
        logits = self.create_network(weights).compute_member_logits(self.inputs[self.cohort.first_rows[:isolate_count]])
        losses = np.logaddexp(0, np.where(self.cohort.labels[:isolate_count, None], -logits, logits))
        return np.asarray(losses * self.plan.out_of_fold_mask[:isolate_count])

    def fine_tune_weights(self, weights: Vector) -> Vector:
        """Fine-tune `weights` and return the mean of the original and tuned weights, to limit overfitting."""
        epoch_count = NETWORKS.get_extension(self.architecture.kind).fine_tuning_epochs
        step_count = min(epoch_count * count_steps_per_epoch(self.training_count), _MAX_FINE_TUNING_STEPS)
        settings = StepSettings(learning_rate_scale=_FINE_TUNING_LEARNING_RATE_SCALE)
        return (weights + self._run_steps(weights, self.settings.rounds + 1, step_count, settings)) / 2

    def _average_rows(self, rows: Features) -> Vector:
        return np.asarray(self.spectrum_weights @ rows / max(self.training_count, 1), np.float32)

    def _run_steps(self, weights: Vector, round_number: int, step_count: int, settings: StepSettings) -> Vector:
        from sitekit.training.gradient_steps import run_gradient_steps

        rng = np.random.default_rng([self.settings.seed, self._site_seed, round_number])
        return run_gradient_steps(
            self.architecture, weights, islice(self._draw_batches(rng), step_count), rng, settings
        )

    def _draw_batches(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield endless epochs over the isolates, with one random replicate of each."""
        while True:
            for isolates in np.array_split(
                rng.permutation(self._training_isolates), count_steps_per_epoch(self.training_count)
            ):
                rows = self.cohort.first_rows[isolates] + rng.integers(self.cohort.replicate_counts[isolates])
                mask = self.plan.training_mask[isolates]
                loss_weights = (mask / np.maximum(mask.sum(axis=0), 1)).astype(np.float32)
                yield Batch(self.inputs[rows] - self.input_mean, self.cohort.labels[isolates], loss_weights)
