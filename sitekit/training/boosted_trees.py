"""A site's own LightGBM models, one for each member. They never enter the federated average."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from sitekit.spectra.feature_space import Features
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import MAX_SEED
from sitekit_calibration.arrays import FloatArray

if TYPE_CHECKING:
    import lightgbm

_TREE_COUNT = 100
_PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 15,
    "min_data_in_leaf": 3,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_HALF_WEIGHT_PROFILES = 300
_HALF_WEIGHT_TABLE_ROWS = 1000


@dataclass(frozen=True)
class BoostedTrees:
    """Each member's model, in LightGBM's text format."""

    member_texts: tuple[str, ...]

    @cached_property
    def _boosters(self) -> list[lightgbm.Booster]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.member_texts]

    def compute_member_logits(self, inputs: Features) -> FloatArray:
        """Return a logit for each row of `inputs` and each member."""
        return np.column_stack(
            [np.asarray(booster.predict(inputs, raw_score=True, num_threads=1)) for booster in self._boosters]
        )

    def compute_shap_values(self, inputs: Features) -> tuple[FloatArray, float]:
        """Return LightGBM's SHAP values of the mean logit for each input, and the base value that they add to."""
        values = np.mean([np.asarray(booster.predict(inputs, pred_contrib=True)) for booster in self._boosters], axis=0)
        return values[:, :-1], float(values[0, -1])

    def remove_value_ranges(self) -> BoostedTrees:
        """Return the same models without the range of each input, whose ends are single isolates' values."""

        def replace_ranges(line: re.Match[str]) -> str:
            return re.sub(r"(?<=[= ])\S+", "[0:1]", line[0])

        return BoostedTrees(tuple(re.sub("(?m)^feature_infos=.*", replace_ranges, text) for text in self.member_texts))


def fit_boosted_trees(trainer: LocalTrainer) -> BoostedTrees | None:
    """Fit each member's trees on the spectra that its network is trained on, or return None if one lacks a class."""
    import lightgbm

    cohort = trainer.cohort
    member_masks = trainer.plan.training_mask.T
    if any(len(set(cohort.labels[mask].tolist())) < 2 for mask in member_masks):
        return None
    parameters = _PARAMETERS | {
        "feature_fraction": 0.15 if cohort.space.is_profile else 0.3,
        "num_threads": max((os.process_cpu_count() or 1) // 2, 1),  # the network has the other cores
    }
    rows = np.flatnonzero(trainer.spectrum_weights)
    inputs = trainer.inputs if trainer.architecture.merges_bins else trainer.transform(cohort.features)
    labels = cohort.expand_to_spectra(cohort.labels).astype(int)
    # The members share one binning of the inputs, which uses no labels.
    dataset = lightgbm.Dataset(inputs[rows], labels[rows], weight=trainer.spectrum_weights[rows], params=parameters)
    texts = []
    for member, mask in enumerate(member_masks):
        subset = dataset.subset(np.flatnonzero(cohort.expand_to_spectra(mask)[rows]).tolist())
        seed = (trainer.settings.seed + member) % MAX_SEED
        texts.append(
            lightgbm.train(parameters | {"feature_fraction_seed": seed}, subset, _TREE_COUNT).model_to_string()
        )
    return BoostedTrees(tuple(texts))


def compute_tree_weight(trainer: LocalTrainer) -> float:
    """Return the trees' share of the blend. It grows with the spectra, toward the paper's 12/25."""
    spectrum_count = int(np.count_nonzero(trainer.spectrum_weights))
    return (
        0.5
        * spectrum_count
        / (spectrum_count + (_HALF_WEIGHT_PROFILES if trainer.cohort.space.is_profile else _HALF_WEIGHT_TABLE_ROWS))
    )
