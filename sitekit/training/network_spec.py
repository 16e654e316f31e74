"""The dense networks that can be trained, by name."""

from dataclasses import dataclass

from sitekit.training.registry import Registry
from sitekit.training.settings import DEFAULT_NETWORK
from sitekit_calibration.errors import InputError


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    """The layers and hyperparameters of a dense network with leaky ReLU activations, trained with AdamW.

    `hidden_sizes` are those of one member. A cross-fitted network has five members; any other has one, and is
    calibrated on a held-out fold. `merges_bins` merges a profile's bins into bands. The two penalties are L1 weights
    on the first kernel, and `fine_tuning_epochs` applies to profiles only.
    """

    name: str
    hidden_sizes: tuple[int, ...] = (32,)
    negative_slope: float = 0.05
    is_cross_fitted: bool = True
    merges_bins: bool = True
    learning_rate: float = 0.01
    weight_decay: float = 0
    profile_penalty: float = 3e-4
    table_penalty: float = 1e-3
    input_dropout: float = 0.15
    hidden_dropout: float = 0.5
    fine_tuning_epochs: int = 48

    def __post_init__(self) -> None:
        if not self.hidden_sizes or min(self.hidden_sizes) < 1:
            raise InputError(f"hidden_sizes must hold positive sizes, got {self.hidden_sizes}.")
        for name in ("negative_slope", "input_dropout", "hidden_dropout"):
            if not 0 <= getattr(self, name) < 1:
                raise InputError(f"{name} must be in [0, 1), got {getattr(self, name)}.")


_PAPER_NETWORK = NetworkSpec(
    name="paper",
    hidden_sizes=(6000, 6000, 6000, 2000),
    is_cross_fitted=False,
    merges_bins=False,
    learning_rate=5e-4,
    weight_decay=0.004,
    profile_penalty=0,
    table_penalty=0,
    input_dropout=0,
    hidden_dropout=0,
    fine_tuning_epochs=1,  # it has no regularization except early stopping
)
NETWORKS = Registry("network", "sitekit.networks", [NetworkSpec(name=DEFAULT_NETWORK), _PAPER_NETWORK])


def register_network(spec: NetworkSpec) -> None:
    """Make `spec` available as `TrainingSettings(network=spec.name)` in this process."""
    NETWORKS.register_extension(spec)
