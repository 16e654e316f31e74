"""A site's state in one run: its isolates, its ledger entry and its privacy mechanism."""

import logging
import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sitekit.federation.requests import RunConfig
from sitekit.federation.responses import FailureCode
from sitekit.federation.schema import DataDescription
from sitekit.models.site_model import SiteModel
from sitekit.site.directory import Site
from sitekit.site.federation_ledger import LedgerEntry, edit_ledger, read_ledger
from sitekit.storage.metadata import read_feature_space, read_target
from sitekit.training.privacy_accounting import STEPS_PER_ROUND, compute_epsilon, plan_private_run
from sitekit.training.private_trainer import PrivateTrainer
from sitekit.training.state import RoundTrainer
from sitekit.training.strategies import STRATEGIES
from sitekit.workflows.train_model import TrainingContext
from sitekit_calibration.errors import InputError

logger = logging.getLogger(__name__)

_SECONDS_PER_DAY = 86_400
_EPSILON_TOLERANCE = 1e-6


class RefusalError(Exception):
    """The site declines a request, for the reason `code`."""

    def __init__(self, code: FailureCode) -> None:
        super().__init__(code.value)
        self.code = code


@dataclass(frozen=True)
class SimulationOptions:
    """How a site in a simulation differs. `epsilon` applies to sites without their own, and is not booked."""

    activate: bool = False
    epsilon: float | None = None


def describe_site_data(site: Site) -> DataDescription | None:
    """Return the site's features and target, or None if it has no spectra."""
    with site.open_database() as database:
        space = read_feature_space(database)
        target = read_target(database)
    if space is None:
        return None
    return DataDescription(
        features=space.fingerprint, feature_count=space.feature_count, organism=target.organism, drug=target.drug
    )


class RunSession:
    """The run `config` at one site. `context` is None if the site has no labelled isolates to train on."""

    def __init__(self, site: Site, name: str, config: RunConfig, simulation: SimulationOptions | None) -> None:
        self.site = site
        self.config = config
        self.simulation = simulation
        data = describe_site_data(site)
        if data not in (None, config.data):
            raise RefusalError(FailureCode.DATA)
        try:
            self.architecture = config.architecture
            STRATEGIES.get_extension(config.settings.strategy)
        except InputError:
            raise RefusalError(FailureCode.UNKNOWN_EXTENSION) from None
        self._register_run()
        context = TrainingContext(site, config.settings, name) if data else None
        self.context = context if context and context.trainer.training_count else None

    def read_entry(self) -> LedgerEntry:
        """Return the run's ledger entry."""
        return read_ledger(self.site)[self.config.run]

    def update_entry(self, **changes: Any) -> None:
        """Change the run's ledger entry durably."""
        with edit_ledger(self.site) as runs:
            runs[self.config.run] = replace(runs[self.config.run], **changes)

    @property
    def is_private(self) -> bool:
        """Whether the site's updates are differentially private."""
        return self.site.read_settings().epsilon is not None or bool(self.simulation and self.simulation.epsilon)

    @cached_property
    def local_model(self) -> SiteModel | None:
        """The site's calibrated model without the federation, or None if it has too few isolates."""
        if self.context is None or not self.context.can_train_alone:
            return None
        return self.context.calibrate_model(self.context.fitter.fit_local_model())[0]

    @property
    def shares_model(self) -> bool:
        """Whether the site sends `local_model` to the others. In a simulation, all data is on one machine anyway."""
        return (
            self.simulation is not None or self.site.read_settings().share_local_model
        ) and self.local_model is not None

    def get_trainer(self) -> RoundTrainer | None:
        """Return the trainer for the next round, or None if the site only receives. Its own settings alone decide."""
        settings = self.site.read_settings()
        if self.context is None or not settings.contribute:
            return None
        trainer = self._private_trainer if self.is_private else self.context.trainer
        if self.is_private and settings.epsilon is not None:
            private_run = self.read_entry().private_run
            trainer = trainer if private_run and private_run.can_train_round else None
        return trainer if trainer and trainer.training_count >= settings.minimum_training_samples else None

    def book_round(self, *, contributes: bool) -> None:
        """Record a round, and its privacy cost, before its update is computed."""
        entry = self.read_entry()
        private_run = entry.private_run
        if contributes and private_run:
            private_run = replace(private_run, used_steps=private_run.used_steps + STEPS_PER_ROUND)
        updated = replace(
            entry, has_followed=True, has_contributed=entry.has_contributed or contributes, private_run=private_run
        )
        if updated != entry:
            self.update_entry(**vars(updated))

    def _register_run(self) -> None:
        with edit_ledger(self.site) as runs:
            recent_count = sum(
                not entry.is_simulated and time.time() - entry.started < _SECONDS_PER_DAY for entry in runs.values()
            )
            if (
                self.config.run not in runs
                and not self.simulation
                and recent_count >= self.site.read_settings().maximum_runs_per_day
            ):
                raise RefusalError(FailureCode.TOO_MANY_RUNS)
            new_entry = LedgerEntry(
                started=time.time(),
                config_digest=self.config.compute_digest(),
                is_simulated=self.simulation is not None,
            )
            if runs.setdefault(self.config.run, new_entry).config_digest != new_entry.config_digest:
                raise RefusalError(FailureCode.UNKNOWN_RUN)

    @cached_property
    def _private_trainer(self) -> PrivateTrainer | None:
        """The trainer under the run's privacy plan, or None if the site's budget cannot pay for one."""
        settings = self.site.read_settings()
        if self.context is None:
            return None
        trainer = self.context.trainer
        entry = self.read_entry()
        if entry.private_run:
            return PrivateTrainer(trainer, entry.private_run, np.array(entry.private_mean, np.float32))
        patient_count = len(set(trainer.cohort.isolates.patient_indexes[~trainer.plan.holdout_mask].tolist()))
        run_epsilon = (
            settings.epsilon * settings.epsilon_share
            if settings.epsilon
            else (self.simulation and self.simulation.epsilon) or 0
        )
        run = plan_private_run(patient_count, run_epsilon, settings.delta, self.config.settings.rounds)
        private_trainer = PrivateTrainer(trainer, run)
        if settings.epsilon is not None:
            with edit_ledger(self.site) as runs:
                earlier_runs = [other.private_run for other in runs.values() if other.private_run]
                if compute_epsilon(earlier_runs, settings.delta, run) > settings.epsilon + _EPSILON_TOLERANCE:
                    logger.warning(
                        "%s cannot pay for another run from its epsilon of %g, so it only receives.",
                        self.site.name,
                        settings.epsilon,
                    )
                    return None
                runs[self.config.run] = replace(
                    entry, private_run=run, private_mean=tuple(private_trainer.input_mean.tolist())
                )
        return private_trainer
