"""Calibrated resistance calls from MALDI-TOF spectra. Each name is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sitekit.prediction.records import Prediction
    from sitekit.readers.labels import LabelColumns
    from sitekit.readers.sources import read_spectrum
    from sitekit.site.cohort_loader import Selection
    from sitekit.targets import Call
    from sitekit.training.network_spec import NetworkSpec, register_network
    from sitekit.training.settings import TrainingSettings
    from sitekit.training.strategies import Strategy, register_strategy
    from sitekit.workflows.calibrate_model import calibrate
    from sitekit.workflows.evaluate_model import evaluate
    from sitekit.workflows.import_data import import_files
    from sitekit.workflows.predict_samples import predict
    from sitekit.workflows.preprocess_spectra import preprocess
    from sitekit.workflows.split_dataset import split_dataset
    from sitekit.workflows.train_model import train
    from sitekit_calibration.errors import InputError
    from sitekit_calibration.policy import Policy
    from sitekit_cli.simulation import simulate

__all__ = [
    "Call",
    "InputError",
    "LabelColumns",
    "NetworkSpec",
    "Policy",
    "Prediction",
    "Selection",
    "Strategy",
    "TrainingSettings",
    "calibrate",
    "evaluate",
    "import_files",
    "predict",
    "preprocess",
    "read_spectrum",
    "register_network",
    "register_strategy",
    "simulate",
    "split_dataset",
    "train",
]

_MODULE_NAMES = {
    "Call": "sitekit.targets",
    "InputError": "sitekit_calibration.errors",
    "LabelColumns": "sitekit.readers.labels",
    "NetworkSpec": "sitekit.training.network_spec",
    "Policy": "sitekit_calibration.policy",
    "Prediction": "sitekit.prediction.records",
    "Selection": "sitekit.site.cohort_loader",
    "Strategy": "sitekit.training.strategies",
    "TrainingSettings": "sitekit.training.settings",
    "calibrate": "sitekit.workflows.calibrate_model",
    "evaluate": "sitekit.workflows.evaluate_model",
    "import_files": "sitekit.workflows.import_data",
    "predict": "sitekit.workflows.predict_samples",
    "preprocess": "sitekit.workflows.preprocess_spectra",
    "read_spectrum": "sitekit.readers.sources",
    "register_network": "sitekit.training.network_spec",
    "register_strategy": "sitekit.training.strategies",
    "simulate": "sitekit_cli.simulation",
    "split_dataset": "sitekit.workflows.split_dataset",
    "train": "sitekit.workflows.train_model",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_NAMES:
            raise AttributeError(f"module 'sitekit' has no attribute {name!r}")
        return getattr(import_module(_MODULE_NAMES[name]), name)

    def __dir__() -> list[str]:
        return __all__
