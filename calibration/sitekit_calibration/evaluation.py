"""The outputs of one model on one data set, and their metrics and curves."""

from dataclasses import dataclass

from sitekit_calibration.arrays import BoolArray, FloatArray
from sitekit_calibration.calibration import Calibration
from sitekit_calibration.curves import Curves, compute_curves
from sitekit_calibration.decisions import DecisionArray
from sitekit_calibration.metrics import Metrics, compute_metrics
from sitekit_calibration.scores import LabelledScores


@dataclass(frozen=True)
class Evaluation:
    """Metrics and curves."""

    metrics: Metrics
    curves: Curves


@dataclass(frozen=True)
class ClassifiedRows:
    """Each row's label, raw score and probability, and its decision if there are thresholds."""

    labels: BoolArray
    scores: FloatArray
    probabilities: FloatArray
    decisions: DecisionArray | None

    @classmethod
    def from_scores(cls, data: LabelledScores, calibration: Calibration | None = None) -> ClassifiedRows:
        """Apply `calibration` to `data`, or take the scores as probabilities if there is none."""
        if calibration is None:
            return cls(data.labels, data.scores, data.scores, None)
        return cls(
            data.labels,
            data.scores,
            calibration.compute_probabilities(data.scores),
            calibration.decide_classes(data.scores),
        )

    def __getitem__(self, rows: BoolArray) -> ClassifiedRows:
        return ClassifiedRows(
            self.labels[rows],
            self.scores[rows],
            self.probabilities[rows],
            None if self.decisions is None else self.decisions[rows],
        )

    @property
    def probability_data(self) -> LabelledScores:
        """The probabilities with their labels."""
        return LabelledScores(self.labels, self.probabilities)

    def evaluate(self) -> Evaluation:
        """Compute the metrics, with intervals, and the curves."""
        return Evaluation(compute_metrics(self.probability_data, self.decisions), compute_curves(self.probability_data))
