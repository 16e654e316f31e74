"""The form in which a model leaves its site."""

import hashlib
import math
from dataclasses import replace

import numpy as np

from sitekit.models.site_model import SiteModel
from sitekit.spectra.alignment import MassAligner
from sitekit.system.secure_random import SecureRandom
from sitekit.training.dense_network import Vector
from sitekit.training.local_trainer import LocalTrainer
from sitekit_calibration.errors import InputError
from sitekit_calibration.policy import Method

# In units of the largest change that one isolate can make to an element of the mean. The difference between two
# exports then has noise of about 8 times that isolate's largest value in every element.
_NOISE_MULTIPLIER = 6
_MAX_PROFILE_INPUT = 1.5
_PEAK_TO_MEAN_RATIO = 2  # of one spectrum's bin to the mean spectrum's, which also gets a floor of the average bin


def prepare_shared_model(model: SiteModel) -> SiteModel:
    """Remove or add noise to everything in `model` that is computed from single isolates or is an exact mean.

    The noise is seeded with the exact values that it hides, so that repeated exports cannot be averaged.
    """
    if model.calibration and model.calibration.policy.method is Method.ISOTONIC:
        raise InputError(
            "An isotonic curve consists of single isolates' scores, so it cannot be exported. "
            "Calibrate with another method."
        )
    training = model.provenance.training
    noise_scale = _NOISE_MULTIPLIER / max(training.positive_count + training.negative_count, 1)
    max_input = _MAX_PROFILE_INPUT
    if not model.space.is_profile and model.outlier_detector:
        max_input = math.log2(1 + model.outlier_detector.bounds.max_feature_value)
    transform = model.transform
    if transform.aligner:
        reference = transform.aligner.reference
        deviations = noise_scale * _PEAK_TO_MEAN_RATIO * (reference.max() / 10 + reference.mean())
        transform = replace(transform, aligner=MassAligner(_add_noise(reference, float(deviations))))
    return replace(
        model,
        transform=transform,
        network=replace(model.network, input_mean=_add_noise(model.network.input_mean, noise_scale * max_input)),
        trees=model.trees and model.trees.remove_value_ranges(),
        # A threshold is one isolate's score until it is rounded.
        calibration=model.calibration
        and replace(model.calibration, thresholds=model.calibration.thresholds.round_outward()),
        instruments={},
        outlier_detector=None,
    )


def relocate_model(model: SiteModel, trainer: LocalTrainer) -> SiteModel:
    """Return a foreign `model` with the mean input and alignment reference of `trainer`'s site."""
    return replace(model, transform=trainer.transform, network=replace(model.network, input_mean=trainer.input_mean))


def _add_noise(values: Vector, standard_deviation: float) -> Vector:
    seed = hashlib.sha256(b"shared model noise" + values.tobytes()).digest()
    return values + np.float32(standard_deviation) * SecureRandom(seed).draw_normal(len(values))
