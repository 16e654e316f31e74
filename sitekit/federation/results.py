"""The outcome of a federated run, from aggregate figures only."""

from collections.abc import Iterator
from dataclasses import dataclass

from sitekit.federation.requests import RunConfig
from sitekit.federation.responses import EvaluationResponse, ForeignEvaluationResponse
from sitekit.targets import Target
from sitekit_calibration.evaluation import Evaluation
from sitekit_calibration.metrics import Metrics


@dataclass(frozen=True, kw_only=True)
class FederationResults:
    """Each site's figures, and in `foreign` those of the other sites' local models: by tested site, then by sender."""

    run_config: RunConfig
    rounds: int
    validation_losses: tuple[float, ...]
    sites: dict[str, EvaluationResponse]
    foreign: dict[str, dict[str, ForeignEvaluationResponse]]

    @property
    def target(self) -> Target:
        """The run's target."""
        return self.run_config.data.target

    @property
    def synthetic(self) -> bool:
        """Whether any site has simulated spectra."""
        return any(site.synthetic for site in self.sites.values())

    @property
    def not_shared(self) -> list[str]:
        """The sites that did not share a local model."""
        return [name for name, site in self.sites.items() if not site.shares_model]

    def get_evaluations(self, name: str) -> dict[str, Evaluation | None]:
        """Return the site `name`'s own three models."""
        site = self.sites[name]
        return {"local": site.local, "federated": site.federated, "adapted": site.adapted}

    def list_metrics(self) -> Iterator[tuple[str, str, str, Metrics]]:
        """Yield the tested site, the kind of model, the site that it is from, and its metrics."""
        for name in self.sites:
            yield from (
                (name, kind, name, evaluation.metrics)
                for kind, evaluation in self.get_evaluations(name).items()
                if evaluation
            )
            for sender, response in self.foreign[name].items():
                if response.unchanged:
                    yield name, "foreign", sender, response.unchanged.metrics
                if response.recalibrated:
                    yield name, "foreign_recalibrated", sender, response.recalibrated
