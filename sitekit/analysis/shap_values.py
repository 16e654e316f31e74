"""SHAP values of a model's logit: from the shap package for the network, and from LightGBM for the trees."""

import warnings
from dataclasses import dataclass
from importlib import import_module
from itertools import chain

from sitekit.models.site_model import SiteModel
from sitekit.spectra.feature_space import Features
from sitekit.training.input_transform import distribute_over_features
from sitekit_calibration.arrays import FloatArray


@dataclass(frozen=True)
class ShapValues:
    """For each row, `base` and its `values` add up to the logit."""

    values: FloatArray
    base: float


def compute_shap_values(model: SiteModel, features: Features, background: Features) -> dict[str, ShapValues]:
    """Return the values of the network, the trees and the blend, which is their weighted sum."""
    feature_count = features.shape[1]
    network_values, network_base = _explain_network(model, features, background)
    network = ShapValues(distribute_over_features(network_values, feature_count), network_base)
    if model.trees is None:
        return {"network": network, "blend": network}
    tree_values, tree_base = model.trees.compute_shap_values(model.transform(features))
    trees = ShapValues(distribute_over_features(tree_values, feature_count), tree_base)
    weight = model.tree_weight
    blend = ShapValues(
        (1 - weight) * network.values + weight * trees.values, (1 - weight) * network.base + weight * trees.base
    )
    return {"network": network, "trees": trees, "blend": blend}


def _explain_network(model: SiteModel, features: Features, background: Features) -> tuple[FloatArray, float]:
    keras = import_module("sitekit.training.tensorflow_backend").tf.keras  # first, so that shap loads it quietly
    import shap

    network = model.network
    slope = network.architecture.negative_slope
    layers = network.merge_members()
    input_layer = keras.Input((network.architecture.input_count,))
    outputs = input_layer
    for layer in layers[:-1]:
        outputs = keras.layers.Dense(len(layer.bias))(outputs)
        # shap has a rule for ReLU but none for leaky ReLU, which is this sum.
        outputs = keras.layers.Rescaling(slope)(outputs) + keras.layers.Rescaling(1 - slope)(
            keras.layers.ReLU()(outputs)
        )
    keras_model = keras.Model(input_layer, keras.layers.Dense(1)(outputs))
    keras_model.set_weights(list(chain.from_iterable(layers)))
    inputs, background_inputs = (
        model.transform(rows, merges_bins=network.architecture.merges_bins) for rows in (features, background)
    )
    with warnings.catch_warnings(action="ignore"):  # shap warns about every recent TensorFlow; a test checks the sums
        explainer = shap.DeepExplainer(keras_model, background_inputs - network.input_mean)
        values = explainer.shap_values(inputs - network.input_mean, check_additivity=False)
    return values[..., 0], float(network.compute_member_logits(background_inputs).mean())
