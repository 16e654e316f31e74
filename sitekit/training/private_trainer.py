"""DP-SGD (Abadi et al. 2016) for one site's part in a round, with all randomness from a secure source."""

import math

import numpy as np

from sitekit.system.secure_random import SecureRandom
from sitekit.training.batches import Batch, StepSettings
from sitekit.training.dense_network import Vector
from sitekit.training.input_transform import InputTransform
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.privacy_accounting import STEPS_PER_ROUND, PrivateRun
from sitekit.training.strategies import STRATEGIES
from sitekit_calibration.arrays import IndexArray

_MAX_GRADIENT_NORM = 3.0
_LEARNING_RATE_SCALE = 1.5
_MAX_INPUT_RMS = 0.4  # each patient's input is clipped to this root mean square, for the mean


class PrivateTrainer:
    """Trains like `trainer`, but so that its updates depend on any one patient only through the mechanisms of `run`.

    In each step a sampled patient contributes one spectrum, whose gradient is clipped over all members together.
    Spectra are not aligned, because the reference is a mean of the data.
    """

    def __init__(self, trainer: LocalTrainer, run: PrivateRun, input_mean: Vector | None = None) -> None:
        self.architecture = trainer.architecture
        self.training_count = run.patient_count
        self._run = run
        self._random = SecureRandom()
        self._proximal_weight = STRATEGIES.get_extension(trainer.settings.strategy).proximal_weight
        cohort = trainer.cohort
        self._inputs = InputTransform(cohort.space.is_profile)(
            cohort.features, merges_bins=self.architecture.merges_bins
        )
        self._labels = cohort.expand_to_spectra(cohort.labels)
        self._training_mask = cohort.expand_to_spectra(trainer.plan.training_mask)
        rows = np.flatnonzero(trainer.spectrum_weights)
        patients = cohort.expand_to_spectra(cohort.isolates.patient_indexes)[rows]
        self._rows_by_patient = rows[np.argsort(patients, kind="stable")]
        _, self._first_positions, self._spectrum_counts = np.unique(
            np.sort(patients), return_index=True, return_counts=True
        )
        self.input_mean = self._release_input_mean() if input_mean is None else input_mean

    def compute_update(self, weights: Vector, round_number: int, step_count: int) -> Vector:
        """Return the weights after the accounted number of steps, whatever `step_count` is, and a loss of 0."""
        from sitekit.training.gradient_steps import run_gradient_steps

        settings = StepSettings(
            _LEARNING_RATE_SCALE,
            self._proximal_weight,
            _MAX_GRADIENT_NORM / self._expected_batch_size,
            has_dropout=False,
        )
        batches = (self._draw_batch() for _ in range(STEPS_PER_ROUND))
        return np.append(
            run_gradient_steps(self.architecture, weights, batches, np.random.default_rng(), settings), np.float32(0)
        )

    @property
    def _expected_batch_size(self) -> float:
        return self._run.sampling_rate * self._run.patient_count

    def _draw_rows(self, sampling_rate: float) -> IndexArray:
        """Sample each patient independently, and return one random spectrum of each."""
        patients = np.flatnonzero(self._random.draw_uniform(len(self._spectrum_counts)) < sampling_rate)
        offsets = (self._random.draw_uniform(len(patients)) * self._spectrum_counts[patients]).astype(np.intp)
        return np.asarray(self._rows_by_patient[self._first_positions[patients] + offsets])

    def _draw_batch(self) -> Batch:
        rows = self._draw_rows(self._run.sampling_rate)
        noise_deviation = np.float32(self._run.gradient_noise * _MAX_GRADIENT_NORM / self._expected_batch_size)
        return Batch(
            inputs=self._inputs[rows] - self.input_mean,
            labels=self._labels[rows],
            loss_weights=(self._training_mask[rows] / self._expected_batch_size).astype(np.float32),
            gradient_noise=noise_deviation * self._random.draw_normal(self.architecture.parameter_count),
        )

    def _release_input_mean(self) -> Vector:
        inputs = self._inputs[self._draw_rows(1)]
        max_norm = _MAX_INPUT_RMS * math.sqrt(self.architecture.input_count)
        scales = np.minimum(1, max_norm / np.maximum(np.linalg.norm(inputs, axis=1), 1e-12))
        noise = self._run.mean_noise * max_norm * self._random.draw_normal(self.architecture.input_count)
        return np.asarray((scales @ inputs + noise) / self._run.patient_count, np.float32)
