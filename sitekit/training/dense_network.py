"""A stack of dense networks as one weight vector, with inference in NumPy."""

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sitekit.cohort import FOLD_COUNT
from sitekit.spectra.feature_space import Features
from sitekit.training.input_transform import compute_band_edges
from sitekit.training.network_spec import NETWORKS
from sitekit_calibration.arrays import FloatArray, IndexArray

type Vector = NDArray[np.float32]

_MAX_DOUBLE_PRECISION_PARAMETERS = 10_000_000


class Layer(NamedTuple):
    """Views of one layer's weights."""

    kernel: Vector
    bias: Vector


@dataclass(frozen=True)
class Architecture:
    """The shape of a stack of `member_count` independent networks that share their input."""

    kind: str
    is_profile: bool
    feature_count: int
    hidden_sizes: tuple[int, ...]
    member_count: int
    negative_slope: float
    merges_bins: bool

    @classmethod
    def from_name(cls, name: str, *, is_profile: bool, feature_count: int) -> Architecture:
        """Return the architecture of the registered network `name`."""
        spec = NETWORKS.get_extension(name)
        return cls(
            kind=name,
            is_profile=is_profile,
            feature_count=feature_count,
            hidden_sizes=spec.hidden_sizes,
            member_count=FOLD_COUNT if spec.is_cross_fitted else 1,
            negative_slope=spec.negative_slope,
            merges_bins=spec.merges_bins,
        )

    @property
    def input_count(self) -> int:
        """The number of inputs after the transform."""
        return len(compute_band_edges()) - 1 if self.is_profile and self.merges_bins else self.feature_count

    @property
    def parameter_count(self) -> int:
        """The length of the weight vector."""
        sizes = (self.input_count, *self.hidden_sizes, 1)
        return self.member_count * sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))

    def split_weights(self, weights: Vector) -> list[Layer]:
        """Return views of `weights`: kernels of shape (inputs, members, outputs), and biases of (members, outputs)."""
        layers = []
        offset = 0
        for input_count, output_count in pairwise((self.input_count, *self.hidden_sizes, 1)):
            size = (input_count + 1) * self.member_count * output_count
            block = weights[offset : offset + size].reshape(input_count + 1, self.member_count, output_count)
            layers.append(Layer(block[:-1], block[-1]))
            offset += size
        return layers

    def get_weight_members(self) -> IndexArray:
        """Return the member that each weight belongs to."""
        members = np.empty(self.parameter_count, np.float32)
        for array in chain.from_iterable(self.split_weights(members)):
            array[:] = np.arange(self.member_count)[:, None]
        return members.astype(np.intp)

    def create_initial_weights(self, seed: int) -> Vector:
        """Return Glorot-uniform kernels and zero biases."""
        rng = np.random.default_rng(seed)
        weights = np.zeros(self.parameter_count, np.float32)
        for kernel, _ in self.split_weights(weights):
            bound = np.float32(np.sqrt(6 / (kernel.shape[0] + kernel.shape[2])))
            kernel[:] = (2 * rng.random(kernel.shape, np.float32) - 1) * bound
        return weights


@dataclass(frozen=True)
class Network:
    """Trained weights, and the mean input that one site subtracts."""

    architecture: Architecture
    input_mean: Vector
    weights: Vector

    def compute_member_logits(self, inputs: Features) -> FloatArray:
        """Return a logit for each row of `inputs` and each member."""
        architecture = self.architecture
        # Double precision makes a score independent of the other rows in its batch.
        is_small = architecture.parameter_count <= _MAX_DOUBLE_PRECISION_PARAMETERS
        centred = np.subtract(inputs, self.input_mean, dtype=np.float64 if is_small else np.float32)
        (kernel, bias), *later_layers = architecture.split_weights(self.weights)
        values = (centred @ kernel.reshape(len(kernel), -1)).reshape(len(inputs), *bias.shape) + bias
        for kernel, bias in later_layers:
            activations = np.maximum(values, architecture.negative_slope * values)
            values = (activations.swapaxes(0, 1) @ kernel.swapaxes(0, 1)).swapaxes(0, 1) + bias
        return np.asarray(values[:, :, 0], np.float64)

    def merge_members(self) -> list[Layer]:
        """Return the two-dimensional layers of one network whose output is the mean logit of the members."""
        member_count = self.architecture.member_count
        first, *hidden, last = self.architecture.split_weights(self.weights)
        layers = [Layer(first.kernel.reshape(len(first.kernel), -1), first.bias.ravel())]
        for kernel, bias in hidden:
            block_diagonal = np.einsum("imo,mn->mino", kernel, np.eye(member_count, dtype=np.float32))
            layers.append(Layer(block_diagonal.reshape(-1, bias.size), bias.ravel()))
        return [
            *layers,
            Layer(
                (last.kernel.swapaxes(0, 1).reshape(-1, 1) / member_count).astype(np.float32), last.bias.mean(axis=0)
            ),
        ]
