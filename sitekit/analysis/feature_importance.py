"""The paper's feature analysis. Groups are chosen on training isolates, and only shown on test isolates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sitekit.analysis.shap_values import compute_shap_values
from sitekit.cohort import Cohort
from sitekit.models.feature_regions import Region, describe_region, find_top_regions
from sitekit.models.site_model import SiteModel
from sitekit.spectra.feature_space import Features
from sitekit_calibration.arrays import FloatArray
from sitekit_calibration.errors import InputError
from sitekit_calibration.metrics import Metrics, compute_metrics
from sitekit_calibration.scores import LabelledScores

PAPER_MARKERS = ((4997, 5009), (5516, 5525), (6578, 6584))  # of MRSA
_GROUP_COUNT = 10
_EXPLAINED_COUNT = 500
_BACKGROUND_COUNT = 50
_TABLE_TOLERANCE_DA = 5  # a table names each peak by one rounded mass


@dataclass(frozen=True, kw_only=True)
class FeatureGroup:
    """One region. `importance` is the mean magnitude of its summed SHAP values, and more signal `points_to` a class."""

    name: str
    mz_from: float | None
    mz_to: float | None
    importance: float
    points_to: str
    columns: Region


@dataclass(frozen=True)
class Marker:
    """One of the paper's markers, and the `rank` of the top group that contains it."""

    mz_from: int
    mz_to: int
    rank: int | None
    matters: bool


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """The result of `explain`. `top_three` is a small network on the top three groups alone, on the test part."""

    model: int
    synthetic: bool
    explained_count: int
    groups: list[FeatureGroup]
    markers: list[Marker]
    top_three: Metrics
    whole_model: Metrics


@dataclass(frozen=True)
class FeatureAnalysis:
    """An explanation with what its report plots. `importances` are mean absolute SHAP values, by part of the model."""

    explanation: Explanation
    importances: dict[str, FloatArray]
    model: SiteModel
    test: Cohort


def analyze_features(model: SiteModel, training: Cohort, test: Cohort, seed: int = 0) -> FeatureAnalysis:
    """Find the regions with the largest SHAP values, and test how much of the model they account for."""
    if not len(test) or len(set(training.labels.tolist())) < 2:
        raise InputError("Explaining a model takes training isolates of both classes, and some test isolates.")
    rows = training.first_rows[np.random.default_rng(seed).permutation(len(training))]
    explained = training.features[rows[:_EXPLAINED_COUNT]]
    shap_values = compute_shap_values(model, explained, training.features[rows[-_BACKGROUND_COUNT:]])
    importances = {name: np.abs(part.values).mean(axis=0) for name, part in shap_values.items()}
    regions = find_top_regions(importances["blend"], model.space, 3 * _GROUP_COUNT)
    groups = sorted(
        (_describe_group(model, region, explained, shap_values["blend"].values) for region in regions),
        key=lambda group: -group.importance,
    )[:_GROUP_COUNT]
    if not groups:
        raise InputError("No feature changes this model's score, so there is nothing to explain.")
    tolerance = 0 if model.space.is_profile else _TABLE_TOLERANCE_DA
    explanation = Explanation(
        model=model.version,
        synthetic=model.provenance.synthetic,
        explained_count=len(explained),
        groups=groups,
        markers=[_locate_marker(low, high, groups, tolerance) for low, high in PAPER_MARKERS if model.target.is_mrsa],
        top_three=compute_metrics(LabelledScores(test.labels, _predict_from_groups(groups[:3], training, test, seed))),
        whole_model=model.classify_cohort(test).evaluate().metrics,
    )
    return FeatureAnalysis(explanation, importances, model, test)


def sum_group_signals(cohort: Cohort, groups: Sequence[FeatureGroup]) -> FloatArray:
    """Return each isolate's signal in each of `groups`."""
    features = cohort.mean_spectra
    return np.column_stack([features[:, group.columns.bins].sum(axis=1, dtype=np.float64) for group in groups])


def _describe_group(model: SiteModel, region: Region, features: Features, shap_values: FloatArray) -> FeatureGroup:
    effects = shap_values[:, region.bins].sum(axis=1)
    signals = features[:, region.bins].sum(axis=1)
    name, low, high = describe_region(region, model.space)
    is_positive = bool((effects - effects.mean()) @ (signals - signals.mean()) > 0)
    return FeatureGroup(
        name=name,
        mz_from=low,
        mz_to=high,
        importance=float(np.abs(effects).mean()),
        points_to=model.target.get_class_name(is_positive),
        columns=region,
    )


def _locate_marker(low: int, high: int, groups: Sequence[FeatureGroup], tolerance: float) -> Marker:
    for rank, group in enumerate(groups, 1):
        if group.mz_from and group.mz_to and group.mz_from - tolerance <= high and group.mz_to + tolerance >= low:
            return Marker(low, high, rank, matters=True)
    return Marker(low, high, None, matters=False)


def _predict_from_groups(groups: Sequence[FeatureGroup], training: Cohort, test: Cohort, seed: int) -> FloatArray:
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    classifier = make_pipeline(
        StandardScaler(), MLPClassifier((16,), solver="lbfgs", alpha=5, max_iter=2000, random_state=seed)
    )
    classifier.fit(sum_group_signals(training, groups), training.labels)
    return np.asarray(classifier.predict_proba(sum_group_signals(test, groups))[:, 1])
