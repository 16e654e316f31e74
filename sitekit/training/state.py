"""The round loop, which is the same for a federation and for one site.

Search rounds run until the out-of-fold loss stops decreasing. The weights of the final rounds are then averaged.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from sitekit.training.dense_network import Architecture, Vector
from sitekit.training.settings import TrainingSettings
from sitekit.training.strategies import STRATEGIES

BATCH_SIZE = 128
EARLY_STOPPING_ROUNDS = 5
_LOCAL_EPOCHS = 3
_FINAL_ROUNDS = 15


def count_steps_per_epoch(isolate_count: float) -> int:
    """Return the number of batches in one pass over `isolate_count` isolates."""
    return math.ceil(isolate_count / BATCH_SIZE)


def count_local_steps(training_counts: Sequence[int]) -> int:
    """Return the steps that every site takes in a round: three epochs of a site of average size.

    With three epochs each, a small site would take fewer steps and also have less weight in the mean, so its
    influence would be quadratic in its size.
    """
    return _LOCAL_EPOCHS * count_steps_per_epoch(sum(training_counts) / len(training_counts))


@dataclass(frozen=True)
class TrainingState:
    """The global weights between two rounds."""

    settings: TrainingSettings
    weights: Vector
    averaged_weights: Vector
    losses: tuple[float, ...] = ()  # one for each search round; 0 if no site reported one
    final_rounds: int = 0

    @classmethod
    def from_seed(cls, architecture: Architecture, settings: TrainingSettings) -> TrainingState:
        """Return the state before the first round."""
        weights = architecture.create_initial_weights(settings.seed)
        return cls(settings, weights, weights)

    @property
    def completed_rounds(self) -> int:
        """The number of rounds so far."""
        return len(self.losses) + self.final_rounds

    @property
    def is_searching(self) -> bool:
        """Whether the next round is a search round."""
        earlier, recent = self.losses[:-EARLY_STOPPING_ROUNDS], self.losses[-EARLY_STOPPING_ROUNDS:]
        has_converged = bool(earlier) and 0 < min(earlier) <= min(recent)
        return len(self.losses) < self.settings.rounds - self._final_round_count and not has_converged

    @property
    def is_finished(self) -> bool:
        """Whether no round remains."""
        return self.final_rounds >= self._final_round_count

    @property
    def _final_round_count(self) -> int:
        return min(_FINAL_ROUNDS, (self.settings.rounds + 1) // 2)

    def apply_update(self, mean_update: Vector) -> TrainingState:
        """Apply the weighted mean of the sites' updates: their weights, followed by the loss of the old weights."""
        weights = STRATEGIES.get_extension(self.settings.strategy).update_weights(self.weights, mean_update[:-1])
        if self.is_searching:
            return replace(self, weights=weights, losses=(*self.losses, float(mean_update[-1])))
        average = self.averaged_weights + (weights - self.averaged_weights) / np.float32(self.final_rounds + 1)
        return replace(self, weights=weights, averaged_weights=average, final_rounds=self.final_rounds + 1)


def run_rounds(
    state: TrainingState,
    compute_mean_update: Callable[[TrainingState], Vector],
    on_round: Callable[[TrainingState], object] = lambda _: None,
) -> TrainingState:
    """Run the remaining rounds from `state`, calling `on_round` after each."""
    while not state.is_finished:
        state = state.apply_update(compute_mean_update(state))
        on_round(state)
    return state


class RoundTrainer(Protocol):
    """One site's side of a round."""

    @property
    def architecture(self) -> Architecture:
        """The network that it trains."""

    @property
    def training_count(self) -> int:
        """The site's weight in the mean."""

    def compute_update(self, weights: Vector, round_number: int, step_count: int) -> Vector:
        """Return the weights after `step_count` steps, followed by the out-of-fold loss of `weights`."""


def train_in_process(trainers: Sequence[RoundTrainer], settings: TrainingSettings) -> Vector:
    """Run every round over `trainers` without messages or masks, and return the final weights."""
    counts = [trainer.training_count for trainer in trainers]

    def compute_mean_update(state: TrainingState) -> Vector:
        updates = (
            trainer.compute_update(state.weights, state.completed_rounds + 1, count_local_steps(counts))
            for trainer in trainers
        )
        return np.asarray(
            sum(update * np.float32(count / sum(counts)) for update, count in zip(updates, counts, strict=True))
        )

    return run_rounds(TrainingState.from_seed(trainers[0].architecture, settings), compute_mean_update).averaged_weights
