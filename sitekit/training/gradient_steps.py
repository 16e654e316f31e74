"""Gradient steps on a stack of networks in TensorFlow, with optional clipping of each row's gradient."""

import logging
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain, cycle
from typing import Any

import numpy as np

from sitekit.spectra.feature_space import Features
from sitekit.training.batches import Batch, StepSettings
from sitekit.training.dense_network import Architecture, Vector
from sitekit.training.network_spec import NETWORKS
from sitekit.training.tensorflow_backend import describe_device, tf

logger = logging.getLogger(__name__)

_ADAM_BETAS = (0.9, 0.999)
_ADAM_EPSILON = 1e-7


class _StepGraph:
    """The variables and the traced step of one architecture. No state survives between runs, so sites share it."""

    def __init__(self, architecture: Architecture, is_private: bool, is_proximal: bool) -> None:
        self.architecture = architecture
        self.spec = NETWORKS.get_extension(architecture.kind)
        self._is_private = is_private
        shapes = [
            array.shape
            for array in chain.from_iterable(
                architecture.split_weights(np.empty(architecture.parameter_count, np.float32))
            )
        ]
        self.weights, self._first_moments, self._second_moments = (
            [tf.Variable(tf.zeros(shape)) for shape in shapes] for _ in range(3)
        )
        self._start_weights = [tf.Variable(tf.zeros(shape)) for shape in shapes] if is_proximal else []
        self._step_count = tf.Variable(0.0)
        self._settings = tf.Variable([0.0, 0.0, 0.0])
        signature = [
            tf.TensorSpec([None, architecture.input_count]),
            tf.TensorSpec([None]),
            tf.TensorSpec([None, architecture.member_count]),
            tf.TensorSpec([None, sum(architecture.hidden_sizes) * architecture.member_count]),
            tf.TensorSpec([None]),
        ]
        self.run_step = tf.function(self._run_step, autograph=False).get_concrete_function(*signature)

    def reset_state(self, weights: Vector, settings: StepSettings) -> None:
        """Load `weights` and `settings`, and reset the optimizer."""
        arrays = list(chain.from_iterable(self.architecture.split_weights(weights)))
        for variable, array in zip(self.weights + self._start_weights, cycle(arrays)):
            variable.assign(array)
        for variable in (*self._first_moments, *self._second_moments, self._step_count):
            variable.assign(tf.zeros(variable.shape))
        learning_rate = self.spec.learning_rate * settings.learning_rate_scale
        self._settings.assign([learning_rate, settings.proximal_weight, settings.max_gradient_norm or 0])

    def _compute_layers(self, inputs: Any, dropout_scales: Any) -> tuple[list[Any], list[Any]]:
        """Return each layer's inputs and outputs, with shape (rows, members or 1, units)."""
        member_count = self.architecture.member_count
        hidden_sizes = self.architecture.hidden_sizes
        first_outputs = inputs @ tf.reshape(self.weights[0], [self.architecture.input_count, -1])
        layer_inputs = [inputs[:, None]]
        layer_outputs = [tf.reshape(first_outputs, [-1, member_count, hidden_sizes[0]]) + self.weights[1]]
        scales = tf.split(tf.reshape(dropout_scales, [-1, member_count, sum(hidden_sizes)]), hidden_sizes, axis=2)
        for kernel, bias, scale in zip(self.weights[2::2], self.weights[3::2], scales, strict=True):
            layer_inputs.append(tf.nn.leaky_relu(layer_outputs[-1], self.architecture.negative_slope) * scale)
            layer_outputs.append(tf.einsum("rmi,imo->rmo", layer_inputs[-1], kernel) + bias)
        return layer_inputs, layer_outputs

    def _run_step(self, inputs: Any, labels: Any, loss_weights: Any, dropout_scales: Any, gradient_noise: Any) -> None:
        learning_rate, proximal_weight, max_gradient_norm = tf.unstack(self._settings)
        with tf.GradientTape(persistent=self._is_private) as tape:
            layer_inputs, layer_outputs = self._compute_layers(inputs, dropout_scales)
        logits = layer_outputs[-1]
        logit_gradients = (tf.sigmoid(logits) - labels[:, None, None]) * loss_weights[:, :, None]
        if self._is_private:
            # A dense layer's gradient for one row is an outer product, so its norm is the product of two norms.
            output_gradients = tape.gradient(logits, layer_outputs, logit_gradients)
            squared_norms = sum(
                tf.reduce_sum((tf.reduce_sum(layer_input**2, 2) + 1) * tf.reduce_sum(gradient**2, 2), 1)
                for layer_input, gradient in zip(layer_inputs, output_gradients, strict=True)
            )
            logit_gradients *= tf.minimum(1.0, max_gradient_norm * tf.math.rsqrt(squared_norms))[:, None, None]
        gradients = tape.gradient(logits, self.weights, logit_gradients)
        if self._is_private:
            noise = tf.split(gradient_noise, [weight.shape.num_elements() for weight in self.weights])
            gradients = [
                gradient + tf.reshape(part, gradient.shape) for gradient, part in zip(gradients, noise, strict=True)
            ]
        if penalty := self.spec.profile_penalty if self.architecture.is_profile else self.spec.table_penalty:
            gradients[0] += penalty * tf.sign(self.weights[0])
        for index, start_weight in enumerate(self._start_weights):
            gradients[index] += proximal_weight * (self.weights[index] - start_weight)
        self._apply_adam(gradients, learning_rate)

    def _apply_adam(self, gradients: list[Any], learning_rate: Any) -> None:
        step_count = self._step_count.assign_add(1.0)
        beta1, beta2 = _ADAM_BETAS
        for weight, first_moment, second_moment, gradient in zip(
            self.weights, self._first_moments, self._second_moments, gradients, strict=True
        ):
            if self.spec.weight_decay:
                weight.assign_sub(learning_rate * self.spec.weight_decay * weight)
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=first_moment.handle,
                v=second_moment.handle,
                beta1_power=beta1**step_count,
                beta2_power=beta2**step_count,
                lr=learning_rate,
                beta1=beta1,
                beta2=beta2,
                epsilon=_ADAM_EPSILON,
                grad=gradient,
            )


_get_step_graph = lru_cache(maxsize=2)(_StepGraph)


@cache
def _log_device() -> None:
    logger.info("Training on the %s.", describe_device())


def run_gradient_steps(
    architecture: Architecture,
    weights: Vector,
    batches: Iterable[Batch],
    rng: np.random.Generator,
    settings: StepSettings,
) -> Vector:
    """Return `weights` after one Adam step on each of `batches`. `rng` draws the dropout masks."""
    _log_device()
    graph = _get_step_graph(architecture, settings.max_gradient_norm is not None, settings.proximal_weight > 0)
    graph.reset_state(weights, settings)
    hidden_unit_count = sum(architecture.hidden_sizes) * architecture.member_count
    no_noise = np.empty(0, np.float32)
    for batch in batches:
        dropout_scales = np.ones((len(batch.inputs), hidden_unit_count), np.float32)
        if settings.has_dropout:
            _apply_dropout(batch.inputs, graph.spec.input_dropout, rng)
            _apply_dropout(dropout_scales, graph.spec.hidden_dropout, rng)
        noise = no_noise if batch.gradient_noise is None else batch.gradient_noise
        arrays = (batch.inputs, batch.labels.astype(np.float32), batch.loss_weights, dropout_scales, noise)
        graph.run_step(*map(tf.constant, arrays))
    return np.concatenate([variable.numpy().ravel() for variable in graph.weights])


def _apply_dropout(values: Features, rate: float, rng: np.random.Generator) -> None:
    """Apply dropout in place. Random bytes from NumPy take a tenth of the time of TensorFlow's dropout."""
    if dropped_byte_values := round(256 * rate):
        values *= rng.integers(256, size=values.shape, dtype=np.uint8) >= dropped_byte_values
        values *= np.float32(256 / (256 - dropped_byte_values))
