"""A site's model: the blend of network and trees, with the calibration that turns its scores into calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from sitekit.cohort import Cohort, CohortSummary
from sitekit.models.outlier_detector import OutlierDetector
from sitekit.samples import average_replicates
from sitekit.spectra.feature_space import Features, FeatureSpace
from sitekit.system.clock import get_timestamp
from sitekit.targets import Target
from sitekit.training.boosted_trees import BoostedTrees
from sitekit.training.dense_network import Network
from sitekit.training.input_transform import InputTransform
from sitekit.training.settings import TrainingSettings
from sitekit_calibration.arrays import FloatArray, IndexArray, logit, sigmoid
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.decisions import DecisionArray
from sitekit_calibration.evaluation import ClassifiedRows
from sitekit_calibration.metrics import Metrics
from sitekit_calibration.scores import LabelledScores
from sitekit_calibration.thresholds import Thresholds

ALL_MEMBERS = -1  # in place of a member's index: the mean logit
_CHUNK_ROWS = 1024


class Origin(StrEnum):
    """How a model's network was trained. The values are stored and printed."""

    LOCAL = "trained alone"
    FEDERATED = "federated, then adapted"
    GLOBAL = "the shared network as it arrived"


@dataclass(frozen=True)
class Provenance:
    """How a model was made. `since` has the first day of calibration isolates, by instrument or `*` for all."""

    origin: Origin
    settings: TrainingSettings
    site: str = ""
    run: str | None = None  # the federated run that trained its network
    recalibrated_from: int | None = None
    fine_tuned: bool = False
    synthetic: bool = False
    training: CohortSummary = field(default_factory=CohortSummary)
    calibration: CohortSummary = field(default_factory=CohortSummary)
    test: Metrics | None = None
    created: str = field(default_factory=get_timestamp)
    since: dict[str, date] = field(default_factory=dict)
    cross_fitted: bool = False
    local_members: int = 0  # members that fell back to the site's own network


@dataclass(frozen=True)
class InstrumentThresholds:
    """The thresholds of one instrument, and the number of its own isolates that they were set on."""

    thresholds: Thresholds = field(default_factory=Thresholds)
    positive_count: int = 0
    negative_count: int = 0


@dataclass(frozen=True, kw_only=True)
class SiteModel:
    """A model. `calibration` has the thresholds of the main instrument, and `instruments` those of each."""

    space: FeatureSpace
    target: Target
    transform: InputTransform
    network: Network
    provenance: Provenance
    trees: BoostedTrees | None = None
    tree_weight: float = 0
    calibration: Calibration | None = None
    instruments: Mapping[str, InstrumentThresholds] = field(default_factory=dict)
    outlier_detector: OutlierDetector | None = None
    version: int = 0  # its number at its own site, once it is stored

    def compute_logits(self, features: Features, members: IndexArray | None = None) -> FloatArray:
        """Return each row's blended logit: that of its entry in `members`, or by default the members' mean."""
        merges_bins = self.network.architecture.merges_bins
        logits = np.empty((len(features), self.network.architecture.member_count + 1))
        for start in range(0, len(features), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            inputs = self.transform(features[rows], merges_bins=merges_bins)
            logits[rows, :-1] = (1 - self.tree_weight) * self.network.compute_member_logits(inputs)
            if self.trees:
                tree_inputs = inputs if merges_bins else self.transform(features[rows])
                logits[rows, :-1] += self.tree_weight * self.trees.compute_member_logits(tree_inputs)
        logits[:, ALL_MEMBERS] = logits[:, :-1].mean(axis=1)
        return logits[:, ALL_MEMBERS] if members is None else logits[np.arange(len(features)), members]

    def compute_scores(self, features: Features, members: IndexArray | None = None) -> FloatArray:
        """Return the raw scores, on which the thresholds are set; see `compute_logits`."""
        return sigmoid(self.compute_logits(features, members))

    def combine_replicates(self, features: Features, scores: FloatArray) -> float:
        """Return the raw score of one sample, from the `features` and `scores` of its spectra.

        Spectra that are aligned one by one cannot be averaged first, so a model with alignment averages their logits.
        """
        if len(scores) == 1:
            return float(scores[0])
        if self.transform.aligner:
            return float(sigmoid(logit(scores).mean()))
        return float(self.compute_scores(average_replicates(features)[None])[0])

    def score_cohort(self, cohort: Cohort) -> LabelledScores:
        """Score each isolate of `cohort` as `predict` would."""
        scores = self.compute_scores(cohort.features)
        samples = (
            slice(start, start + count) for start, count in zip(cohort.first_rows, cohort.replicate_counts, strict=True)
        )
        return LabelledScores(
            cohort.labels, [self.combine_replicates(cohort.features[rows], scores[rows]) for rows in samples]
        )

    def get_calibration(self, instrument: str) -> Calibration:
        """Return the calibration for `instrument`, which makes no calls if it has too few isolates of its own."""
        calibration = self.calibration or Calibration()
        return replace(calibration, **vars(self.instruments.get(instrument, InstrumentThresholds())))

    def decide_classes(self, scores: FloatArray, instruments: NDArray[np.str_]) -> DecisionArray:
        """Apply to each of `scores` the signed thresholds of its entry in `instruments`."""
        decisions = np.empty(len(scores), np.int8)
        for instrument in np.unique(instruments):
            rows = instruments == instrument
            decisions[rows] = self.get_calibration(str(instrument)).decide_classes(scores[rows])
        return decisions

    def classify_cohort(self, cohort: Cohort, *, is_foreign: bool = False) -> ClassifiedRows:
        """Score `cohort` and apply the signed thresholds: at another site, those of the main instrument."""
        data = self.score_cohort(cohort)
        rows = ClassifiedRows.from_scores(data, self.calibration)
        if self.calibration is None or is_foreign:
            return rows
        return replace(rows, decisions=self.decide_classes(data.scores, cohort.isolates.instruments))
