"""The inputs of gradient steps, which can be built without importing TensorFlow."""

from dataclasses import dataclass
from typing import NamedTuple

from sitekit.spectra.feature_space import Features
from sitekit.training.dense_network import Vector
from sitekit_calibration.arrays import BoolArray


class Batch(NamedTuple):
    """The rows of one step. `loss_weights` has a column for each member, which is 0 on the member's own fold."""

    inputs: Features  # centred; modified in place
    labels: BoolArray
    loss_weights: Vector
    gradient_noise: Vector | None = None  # added to the sum of the clipped gradients


@dataclass(frozen=True)
class StepSettings:
    """The settings that vary between the callers of `run_gradient_steps`."""

    learning_rate_scale: float = 1
    proximal_weight: float = 0
    max_gradient_norm: float | None = None  # of one row over all members, after its loss weights
    has_dropout: bool = True
