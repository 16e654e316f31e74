"""The last release, as `make baseline` builds it, for comparisons in the same run."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np

RELEASE_DIRECTORY = Path(os.environ.get("SITEKIT_BASELINE", Path(__file__).parents[1] / "out" / "baseline")).resolve()
RELEASE_COMMAND = [RELEASE_DIRECTORY / ".venv" / "bin" / "sitekit"]

# Runs under the release, with its own names. Each site is its labelled rows and the rows to score.
_WORKER_SCRIPT = """
import pickle, sys
from collections import Counter
import numpy as np
from benchmarks.accuracy import federate, Fitter, Learner, Policy, TrainingSettings
from benchmarks.cohorts import plain_cohort
from sitekit.site.parts import next_part
from sitekit.spectra.features import FeatureSpace

def split_site(features, labels, has_calibration_part):
    space = FeatureSpace(() if features.shape[1] == 6000 else tuple(map(str, range(features.shape[1]))))
    is_calibration = np.zeros(len(labels), bool)
    for label in (False, True) if has_calibration_part else ():
        counts = Counter()
        for row in np.flatnonzero(labels == label):
            while (part := next_part(counts)) == "test":
                counts[part] += 1
            counts[part] += 1
            is_calibration[row] = part == "calibration"
    training = plain_cohort(space, features[~is_calibration], labels[~is_calibration])
    calibration = plain_cohort(space, features[is_calibration], labels[is_calibration])
    return training, calibration if is_calibration.any() else training

jobs, has_calibration_part = pickle.load(sys.stdin.buffer)
results = []
for seed, sites in enumerate(jobs):
    parts = [split_site(features, labels, has_calibration_part) for features, labels, _ in sites]
    learners = [Learner(training, TrainingSettings(seed=seed), str(index)) for index, (training, _) in enumerate(parts)]
    network = federate(learners)
    results.append([])
    for learner, (_, calibration), (_, _, test) in zip(learners, parts, sites):
        model = Fitter("", learner, calibration, Policy()).adapted(network, "")
        scores = model.scores(test)
        results[-1].append((scores, model.calibration.calls(scores).astype(str)))
pickle.dump(results, sys.stdout.buffer)
"""


def score_with_release(jobs, *, has_calibration_part):
    """Federate each of `jobs`, a list of each site's training and test cohort, and return its scores and decisions.

    With `has_calibration_part`, the release sets aside the share of rows that its own split would.
    """
    arrays = [[(training.mean_spectra, training.labels, test.features) for training, test in sites] for sites in jobs]
    command = [RELEASE_DIRECTORY / ".venv" / "bin" / "python", "-c", _WORKER_SCRIPT]
    output = subprocess.run(
        command,
        input=pickle.dumps((arrays, has_calibration_part)),
        stdout=subprocess.PIPE,
        cwd=RELEASE_DIRECTORY,
        check=True,
    ).stdout
    return [
        [(scores, np.select([calls == "MRSA", calls == "MSSA"], [1, 0], -1)) for scores, calls in sites]
        for sites in pickle.loads(output)
    ]
