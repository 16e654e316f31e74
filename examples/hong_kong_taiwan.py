"""The paper's model in Hong Kong and in Taiwan, before and after each calibrates it on its own labels.

python examples/hong_kong_taiwan.py SCORE_DIRECTORY OUTPUT_DIRECTORY

SCORE_DIRECTORY has hong-kong-prospective.csv and taiwan-external.csv, each with `label` and `score`: the ensemble's
outputs that Lin et al. (2026) published.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from sitekit.readers.score_file import ScoreFile
from sitekit_calibration.calibration import fit_calibration
from sitekit_calibration.cross_validation import cross_validate_calibration
from sitekit_calibration.evaluation import ClassifiedRows

METRIC_NAMES = ["auroc", "accuracy", "recall", "log_loss", "ece", "coverage", "very_major_error", "major_error"]
AXIS_LABELS = {
    "reliability": ("Predicted probability of MRSA", "Share that is MRSA"),
    "accuracy_rejection": ("Share rejected", "Accuracy of the rest"),
}

score_directory, output_directory = map(Path, sys.argv[1:3])
hong_kong, taiwan = (
    ScoreFile(score_directory / f"{name}.csv").read_scores()[0] for name in ("hong-kong-prospective", "taiwan-external")
)
evaluations = {}
for region, data in (("Hong Kong", hong_kong), ("Taiwan", taiwan)):
    calibrated, decisions = cross_validate_calibration(data, fit_calibration(data))
    evaluations[region, "before"] = ClassifiedRows.from_scores(data).evaluate()
    evaluations[region, "after"] = ClassifiedRows(data.labels, data.scores, calibrated.scores, decisions).evaluate()
evaluations["Taiwan", "Hong Kong's calibration"] = ClassifiedRows.from_scores(
    taiwan, fit_calibration(hong_kong)
).evaluate()

table = pd.DataFrame({key: vars(evaluation.metrics) for key, evaluation in evaluations.items()})
print(table.loc[METRIC_NAMES].astype(float).round(3).to_string(na_rep="-"))
print('"after" is cross-validated.')

figure = Figure((9, 7), layout="constrained")
for row, region in zip(figure.subplots(2, 2, sharey="col"), ("Hong Kong", "Taiwan"), strict=True):
    row[0].plot([0, 1], [0, 1], color="lightgrey")
    for axes, (curve_name, (x_label, y_label)) in zip(row, AXIS_LABELS.items(), strict=True):
        for stage, style in (("before", "s--"), ("after", "o-")):
            axes.plot(
                *np.transpose(getattr(evaluations[region, stage].curves, curve_name)), style, markersize=4, label=stage
            )
        axes.set(title=region, xlabel=x_label, ylabel=y_label)
        axes.legend(title="calibration")
output_directory.mkdir(parents=True, exist_ok=True)
figure.savefig(output_directory / "comparison.png", dpi=110)
print(f"The plots are in {output_directory / 'comparison.png'}")
