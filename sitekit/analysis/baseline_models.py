"""The kinds of model that the paper compared. Each is fitted on a cohort, and returns a function for probabilities."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from enum import StrEnum
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from sitekit.cohort import Cohort
from sitekit.spectra.feature_space import Features
from sitekit.training.boosted_trees import fit_boosted_trees
from sitekit.training.input_transform import InputTransform
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import DEFAULT_NETWORK, TrainingSettings
from sitekit.training.state import train_in_process
from sitekit_calibration.arrays import FloatArray, sigmoid

type Scorer = Callable[[Features], FloatArray]
type ModelFactory = Callable[[Cohort, TrainingSettings], Scorer]

NETWORK, TREES, ENSEMBLE = "network", "lightgbm", "ensemble"
OPTIONAL_MODELS = ("xgboost", "catboost")


class BaselineSettings(StrEnum):
    """Whose hyperparameters and inputs the seven baselines get."""

    SITEKIT = "sitekit"
    PAPER = "paper"


def _fit_network(cohort: Cohort, settings: TrainingSettings) -> Scorer:
    trainer = LocalTrainer.from_cohort(cohort, settings)
    network = trainer.create_network(train_in_process([trainer], settings))
    merges_bins = trainer.architecture.merges_bins
    return lambda features: sigmoid(
        network.compute_member_logits(trainer.transform(features, merges_bins=merges_bins)).mean(axis=1)
    )


def _fit_trees(cohort: Cohort, settings: TrainingSettings) -> Scorer:
    trainer = LocalTrainer.from_cohort(cohort, replace(settings, network=DEFAULT_NETWORK))
    trees = fit_boosted_trees(trainer)
    return lambda features: sigmoid(
        trees.compute_member_logits(trainer.transform(features)).mean(axis=1) if trees else np.zeros(len(features))
    )


def create_estimator(name: str, baseline_settings: BaselineSettings, seed: int) -> Any:
    """Create the scikit-learn style estimator `name`. For sitekit's own settings, LightGBM is not one of them."""
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC, LinearSVC

    is_paper = baseline_settings is BaselineSettings.PAPER
    match name:
        case "lightgbm":
            return import_module("lightgbm").LGBMClassifier(
                n_estimators=200, learning_rate=0.1, random_state=seed, verbose=-1
            )
        case "xgboost":
            parameters = {
                "n_estimators": 200,
                "learning_rate": 0.05,
                "max_depth": 4,
                "colsample_bytree": 0.3,
                "max_bin": 32,
            }
            return import_module("xgboost").XGBClassifier(random_state=seed, **{} if is_paper else parameters)
        case "catboost":
            parameters = {"iterations": 300, "learning_rate": 0.06, "depth": 4, "rsm": 0.3, "border_count": 32}
            return import_module("catboost").CatBoostClassifier(
                random_seed=seed, verbose=False, allow_writing_files=False, **{} if is_paper else parameters
            )
        case "random-forest" if is_paper:
            return RandomForestClassifier(200, criterion="entropy", bootstrap=False, n_jobs=-1, random_state=seed)
        case "random-forest":
            return RandomForestClassifier(300, n_jobs=-1, random_state=seed)
        case "logistic-regression":
            estimator = LogisticRegression(alpha=1 / 0.001 if is_paper else 10, max_iter=2000)  # alpha is 1 / C
        case "linear-svm":
            estimator = CalibratedClassifierCV(
                LinearSVC(C=1000 if is_paper else 0.01, max_iter=5000, random_state=seed), cv=3, ensemble=False
            )
        case _:
            estimator = CalibratedClassifierCV(SVC(C=0.1 if is_paper else 1, cache_size=1000), cv=3, ensemble=False)
    return make_pipeline(StandardScaler(), estimator) if is_paper else estimator


def _fit_estimator(
    name: str, baseline_settings: BaselineSettings, cohort: Cohort, settings: TrainingSettings
) -> Scorer:
    """Fit on each isolate's mean spectrum: on the bins for the paper's settings, else on sitekit's inputs."""
    transform = np.asarray if baseline_settings is BaselineSettings.PAPER else InputTransform(cohort.space.is_profile)
    estimator = create_estimator(name, baseline_settings, settings.seed)
    with warnings.catch_warnings(action="ignore"):  # the paper's linear SVM does not converge
        estimator.fit(transform(cohort.mean_spectra), cohort.labels.astype(int))
    return lambda features: np.asarray(estimator.predict_proba(transform(features))[:, 1], float)


def get_model_factories(baseline_settings: BaselineSettings) -> dict[str, ModelFactory]:
    """Return each kind of model by name. XGBoost and CatBoost are included only if they are installed."""
    names = [
        TREES,
        *filter(find_spec, OPTIONAL_MODELS),
        "random-forest",
        "logistic-regression",
        "linear-svm",
        "rbf-svm",
    ]
    factories: dict[str, ModelFactory] = {NETWORK: _fit_network}
    factories |= {name: partial(_fit_estimator, name, baseline_settings) for name in names}
    return factories | ({TREES: _fit_trees} if baseline_settings is BaselineSettings.SITEKIT else {})
