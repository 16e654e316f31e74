"""The training settings that a user or a coordinator chooses. Their bounds protect a site from its coordinator."""

import re
from dataclasses import dataclass

from sitekit_calibration.errors import InputError

MAX_ROUNDS = 200
DEFAULT_ROUNDS = 40
MAX_SEED = 2**31 - 1
DEFAULT_NETWORK = "compact"
DEFAULT_STRATEGY = "fedavg"
EXTENSION_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class TrainingSettings:
    """A seed, the registered names of a network and a strategy, and the maximum number of rounds."""

    seed: int = 0
    network: str = DEFAULT_NETWORK
    rounds: int = DEFAULT_ROUNDS
    strategy: str = DEFAULT_STRATEGY

    def __post_init__(self) -> None:
        if not 0 <= self.seed <= MAX_SEED:
            raise InputError(f"seed must be from 0 to {MAX_SEED}, got {self.seed}.")
        if not 1 <= self.rounds <= MAX_ROUNDS:
            raise InputError(f"rounds must be from 1 to {MAX_ROUNDS}, got {self.rounds}.")
        for name in (self.network, self.strategy):
            if not EXTENSION_NAME.fullmatch(name):
                raise InputError(f"A network or strategy name must match {EXTENSION_NAME.pattern}, got {name!r}.")
