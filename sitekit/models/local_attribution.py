"""The regions that moved one sample's score, computed without TensorFlow."""

from dataclasses import dataclass

import numpy as np

from sitekit.models.feature_regions import Region, describe_region, find_top_regions
from sitekit.models.site_model import SiteModel
from sitekit.spectra.feature_space import Features
from sitekit.training.dense_network import Network, Vector
from sitekit.training.input_transform import distribute_over_features


@dataclass(frozen=True)
class RegionAttribution:
    """The `effect` of one region on the logit, which is positive toward resistance."""

    name: str
    region: Region
    effect: float


def compute_top_attributions(model: SiteModel, features: Features, count: int = 5) -> list[RegionAttribution]:
    """Return the `count` regions that moved the logit of `features` furthest from that of the mean input."""
    network_inputs = model.transform(features[None], merges_bins=model.network.architecture.merges_bins)[0]
    effects = (1 - model.tree_weight) * distribute_over_features(
        _attribute_network(model.network, network_inputs), len(features)
    )
    if model.trees:
        tree_values, _ = model.trees.compute_shap_values(model.transform(features[None]))
        effects += model.tree_weight * distribute_over_features(tree_values[0], len(features))
    attributions = [
        RegionAttribution(describe_region(region, model.space)[0], region, float(effects[region.bins].sum()))
        for region in find_top_regions(np.abs(effects), model.space, 2 * count)
    ]
    return sorted(attributions, key=lambda attribution: -abs(attribution.effect))[:count]


def _attribute_network(network: Network, inputs: Vector) -> Vector:
    """Apply DeepLIFT's rescale rule, as in shap's DeepExplainer, with the mean input as the only reference."""
    (first_kernel, first_bias), *later_layers = network.merge_members()
    centred = inputs - network.input_mean
    outputs = np.stack([centred @ first_kernel + first_bias, first_bias])  # of the sample and of the reference
    slopes = []
    for kernel, bias in later_layers:
        activations = np.maximum(outputs, network.architecture.negative_slope * outputs)
        difference = outputs[0] - outputs[1]
        slopes.append(
            np.divide(activations[0] - activations[1], difference, out=np.ones_like(difference), where=difference != 0)
        )
        outputs = activations @ kernel + bias
    multipliers = np.ones(1, np.float32)
    for (kernel, _), slope in zip(later_layers[::-1], slopes[::-1], strict=True):
        multipliers = slope * (kernel @ multipliers)
    return np.asarray(centred * (first_kernel @ multipliers))
