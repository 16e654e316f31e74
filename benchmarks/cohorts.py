"""The benchmarks' data sets, as cohorts."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from sitekit.cohort import Cohort, Isolates
from sitekit.spectra.feature_space import PROFILE_SPACE, FeatureSpace
from sitekit.spectra.preprocessing import preprocess_spectrum
from sitekit.synthetic.hospitals import Hospital
from sitekit.synthetic.instrument import Instrument
from sitekit.synthetic.population import Population
from sitekit_calibration.scores import LabelledScores

DATA_DIRECTORY = Path(os.environ.get("SITEKIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
MADRID_SITES = ("maranon", "ramon-y-cajal")
MADRID_ORGANISM = "Klebsiella pneumoniae"


def create_table_cohort(features, labels):
    """Return the rows `features`, each of another patient."""
    space = FeatureSpace(tuple(f"P{index}" for index in range(features.shape[1])))
    return Cohort.from_single_spectra(space, Isolates.from_labels(labels), features.astype(np.float32))


def reassign_folds(cohort):
    """Return `cohort` with balanced folds in its row order."""
    return replace(cohort, isolates=Isolates.from_labels(cohort.labels))


def load_chang_gung(name):
    """Load the peak table of site `name`, a or b."""
    table = pd.read_csv(DATA_DIRECTORY / "chang-gung" / f"site-{name}.csv")
    return create_table_cohort(table.filter(regex=r"^P\d").to_numpy(), table["Label"] == "R")


def load_madrid(site_name, *, other_species=False):
    """Load one hospital's K. pneumoniae with all their replicates, or its isolates of `other_species`."""
    table = pd.read_csv(DATA_DIRECTORY / "madrid" / "isolates.csv")
    table = table[(table["site"] == site_name) & ((table["species"] != MADRID_ORGANISM) == other_species)]
    with np.load(DATA_DIRECTORY / "madrid" / "spectra.npz") as arrays:
        sample_ids, bins = arrays["sample_id"], arrays["bins"].astype(np.float32)
    rows = [np.flatnonzero(sample_ids == sample_id) for sample_id in table["sample_id"]]
    features = bins[np.concatenate([np.empty(0, int), *rows])]
    isolates = Isolates.from_labels(table["carbapenemase"] == "R", sample_ids=table["species"].to_numpy(str))
    return Cohort(
        PROFILE_SPACE, isolates, features / features.sum(axis=1, keepdims=True), np.array(list(map(len, rows)), int)
    )


def load_published_scores(name):
    """Load one set of the paper's own scores."""
    table = pd.read_csv(DATA_DIRECTORY / "published-scores" / f"{name}.csv")
    return LabelledScores(table["label"], table["score"])


def create_hospital(number):
    """Return a simulated hospital. Each has another region and instrument, and a prevalence from 30% to 60%."""
    return Hospital(
        f"h{number}", Population(0.65 * number, (0.55, 0.3, 0.45, 0.6)[number % 4]), Instrument(20 + number)
    )


def create_synthetic_cohort(number, isolate_count, seed):
    """Return single spectra from the simulated hospital `number`."""
    isolates = islice(create_hospital(number).generate_isolates(seed), isolate_count)
    labels, features = zip(*((label, preprocess_spectrum(spectrum)) for label, spectrum in isolates), strict=True)
    return Cohort.from_single_spectra(PROFILE_SPACE, Isolates.from_labels(labels), np.array(features))
