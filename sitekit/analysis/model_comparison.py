"""The paper's model selection, by cross-validation or by year."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sitekit.analysis.baseline_models import (
    ENSEMBLE,
    NETWORK,
    OPTIONAL_MODELS,
    TREES,
    BaselineSettings,
    get_model_factories,
)
from sitekit.cohort import Cohort, Isolates
from sitekit.system.progress import show_progress
from sitekit.targets import Target
from sitekit.training.settings import TrainingSettings
from sitekit_calibration.arrays import IndexArray
from sitekit_calibration.errors import InputError
from sitekit_calibration.metrics import Metrics, compute_metrics
from sitekit_calibration.scores import LabelledScores

_FOLD_COUNT = 5
_MIN_ISOLATES_PER_CLASS = 10
_PAPER_TREE_WEIGHT = 12 / 25

type Split = tuple[IndexArray, IndexArray]  # the training isolates and the held-out ones


@dataclass(frozen=True)
class ComparisonOptions:
    """`by_year` trains on the first year and tests on each later one. `only` names the models, by default all."""

    by_year: bool = False
    only: Sequence[str] = ()
    baseline_settings: BaselineSettings = BaselineSettings.SITEKIT


@dataclass(frozen=True)
class ModelScore:
    """One model's metrics over every held-out isolate, its time in seconds, and its metrics by year."""

    metrics: Metrics
    seconds: float
    years: dict[int, Metrics]


@dataclass(frozen=True, kw_only=True)
class BaselineComparison:
    """The result of `compare`."""

    target: Target
    method: str
    settings: BaselineSettings
    models: dict[str, ModelScore]
    not_installed: list[str]
    synthetic: bool


def cross_validate_baselines(
    cohort: Cohort, target: Target, settings: TrainingSettings, options: ComparisonOptions
) -> BaselineComparison:
    """Fit each kind of model on the same splits of `cohort`, and score one spectrum of each held-out isolate."""
    factories = get_model_factories(options.baseline_settings)
    if unknown := [name for name in options.only if name not in (*factories, ENSEMBLE)]:
        raise InputError(f"There is no model {unknown[0]!r}. Choose from: {', '.join([*factories, ENSEMBLE])}.")
    selected = {*options.only, *((NETWORK, TREES) if ENSEMBLE in options.only else ())} or factories.keys()
    splits = (
        [_split_after_first_year(cohort.isolates, target)]
        if options.by_year
        else split_by_patient(cohort.isolates, target, settings.seed)
    )
    scores = {}
    seconds = {}
    for name in show_progress([name for name in factories if name in selected], "Comparing", "models"):
        start_time = time.perf_counter()
        scores[name] = np.concatenate(
            [
                factories[name](cohort[training], settings)(cohort.first_spectra[held_out])
                for training, held_out in splits
            ]
        )
        seconds[name] = time.perf_counter() - start_time
        if name == TREES and NETWORK in scores:
            scores[ENSEMBLE] = (1 - _PAPER_TREE_WEIGHT) * scores[NETWORK] + _PAPER_TREE_WEIGHT * scores[TREES]
            seconds[ENSEMBLE] = seconds[NETWORK] + seconds[TREES]
    tested = cohort.isolates[np.concatenate([held_out for _, held_out in splits])]
    models = {}
    for name, values in scores.items():
        data = LabelledScores(tested.labels, np.clip(values, 0, 1))
        years = {
            int(year): compute_metrics(data[tested.years == year])
            for year in np.unique(tested.years)
            if options.by_year
        }
        models[name] = ModelScore(compute_metrics(data), seconds[name], years)
    first_year = cohort.isolates.years[splits[0][0][0]]
    return BaselineComparison(
        target=target,
        method=f"Trained on {first_year}, and tested on each later year."
        if options.by_year
        else f"{_FOLD_COUNT}-fold cross-validation, grouped by patient.",
        settings=options.baseline_settings,
        models=models,
        not_installed=[name for name in OPTIONAL_MODELS if name not in factories],
        synthetic=cohort.isolates.summary.is_synthetic,
    )


def split_by_patient(isolates: Isolates, target: Target, seed: int) -> list[Split]:
    """Return stratified folds that keep each patient together."""
    from sklearn.model_selection import StratifiedGroupKFold

    _require_enough_isolates(isolates, target, "The training part")
    groups = isolates.patient_indexes
    return list(
        StratifiedGroupKFold(_FOLD_COUNT, shuffle=True, random_state=seed).split(groups, isolates.labels, groups)
    )


def _split_after_first_year(isolates: Isolates, target: Target) -> Split:
    years = np.unique(isolates.years[isolates.years > 0])
    if len(years) < 2:
        raise InputError("--by-year needs dated isolates from at least two years.")
    is_first_year = isolates.years == years[0]
    _require_enough_isolates(isolates[is_first_year], target, f"The first year, {years[0]},")
    is_later = (isolates.years > years[0]) & ~np.isin(isolates.patient_indexes, isolates.patient_indexes[is_first_year])
    if not is_later.any():
        raise InputError("Every patient of the later years is also in the first, so there is nobody to test on.")
    return np.flatnonzero(is_first_year), np.flatnonzero(is_later)


def _require_enough_isolates(isolates: Isolates, target: Target, name: str) -> None:
    summary = isolates.summary
    if min(summary.positive_count, summary.negative_count) < _MIN_ISOLATES_PER_CLASS:
        raise InputError(
            f"{name} has {target.describe_counts(summary.positive_count, summary.negative_count)} isolates, "
            f"and needs {_MIN_ISOLATES_PER_CLASS} of each."
        )
