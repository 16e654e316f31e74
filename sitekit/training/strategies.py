"""The federated optimization strategies, by name."""

from collections.abc import Callable
from dataclasses import dataclass

from sitekit.training.dense_network import Vector
from sitekit.training.registry import Registry
from sitekit.training.settings import DEFAULT_STRATEGY


def _take_mean_weights(_global_weights: Vector, mean_weights: Vector) -> Vector:
    return mean_weights


@dataclass(frozen=True, kw_only=True)
class Strategy:
    """How sites train in a round, and how the coordinator applies their mean.

    Each site adds `proximal_weight / 2` times the squared distance from the global weights to its loss. The
    coordinator sees only the weighted mean of the sites' weights, and continues from `update_weights(global, mean)`.
    """

    name: str
    proximal_weight: float = 0
    update_weights: Callable[[Vector, Vector], Vector] = _take_mean_weights


_FEDPROX = Strategy(name="fedprox", proximal_weight=0.01)  # Li et al. 2020
STRATEGIES = Registry("strategy", "sitekit.strategies", [Strategy(name=DEFAULT_STRATEGY), _FEDPROX])


def register_strategy(strategy: Strategy) -> None:
    """Make `strategy` available as `TrainingSettings(strategy=strategy.name)` in this process."""
    STRATEGIES.register_extension(strategy)
