"""The paper's method as it describes it, written plainly with the same libraries, in one process.

As a script, it preprocesses a directory of text spectra into an npz file.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def compute_paper_bins(mz, intensity):
    """Return the paper's 6,000 bins."""
    from pybaselines import Baseline
    from scipy.signal import savgol_filter

    smoothed = savgol_filter(np.sqrt(intensity), 21, 3)
    signal = smoothed - Baseline().snip(smoothed, max_half_window=20, decreasing=True)[0]
    return np.histogram(mz, np.arange(2000, 20001, 3), weights=signal / signal.sum())[0].astype(np.float32)


def fit_lightgbm(cohorts, seed):
    """Fit the paper's LightGBM on the pooled isolates of `cohorts`, and return its scoring function."""
    import lightgbm

    features = np.concatenate([cohort.mean_spectra for cohort in cohorts])
    labels = np.concatenate([cohort.labels for cohort in cohorts])
    parameters = {"objective": "binary", "learning_rate": 0.1, "seed": seed, "verbose": -1, "force_col_wise": True}
    return lightgbm.train(parameters, lightgbm.Dataset(features, labels.astype(int)), 200).predict


if __name__ == "__main__":
    tables = (pd.read_csv(path, sep=r"\s+", comment="#", header=None) for path in sorted(Path(sys.argv[1]).iterdir()))
    np.savez(sys.argv[2], features=[compute_paper_bins(*table.to_numpy().T) for table in tables])
