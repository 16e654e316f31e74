"""The report of a federated run, from aggregate figures only."""

from pathlib import Path
from typing import Any

from sitekit.analysis.repeats import SimulationResult
from sitekit.federation.responses import EvaluationResponse
from sitekit.federation.results import FederationResults
from sitekit.reports.formatting import format_early_calls, format_metric
from sitekit.targets import Target
from sitekit_calibration.limit_verdicts import LimitAssessment, assess_limits

_MIN_NOTABLE_GAIN = 0.005


def serialize_federation_results(results: FederationResults) -> dict[str, Any]:
    """Return the content of `results.json` for one run."""
    sites = {}
    for name, site in results.sites.items():
        foreign = results.foreign[name]
        sites[name] = {
            **{kind: evaluation and evaluation.metrics for kind, evaluation in results.get_evaluations(name).items()},
            "contributed": site.contributed,
            "private": site.is_private,
            "auroc_gain": site.auroc_gain and site.auroc_gain.estimate,
            "auroc_gain_interval": site.auroc_gain and (site.auroc_gain.low, site.auroc_gain.high),
            "limits": _assess_site_limits(site),
            "summary": summarize_site(site, results.target),
            "foreign": {
                sender: response.unchanged.metrics for sender, response in foreign.items() if response.unchanged
            },
            "foreign_recalibrated": {sender: response.recalibrated for sender, response in foreign.items()},
        }
    return {
        "secure_aggregation": True,
        "target": results.target,
        "synthetic": results.synthetic,
        "run": results.run_config.run,
        "settings": results.run_config.settings,
        "rounds": results.rounds,
        "validation_losses": results.validation_losses,
        "sites": sites,
        "not_shared": results.not_shared,
    }


def serialize_simulation(simulation: SimulationResult) -> dict[str, Any]:
    """Return the content of `results.json`: the first run's and, if it was repeated, every run's with their means."""
    runs = [serialize_federation_results(run) for run in simulation.runs]
    return runs[0] | ({"repeats": runs, "means": simulation.summarize_repeats()} if simulation.is_repeated else {})


def _assess_site_limits(site: EvaluationResponse) -> list[LimitAssessment]:
    return assess_limits(site.adapted.metrics, site.policy) if site.adapted else []


def summarize_site(site: EvaluationResponse, target: Target) -> str:
    """State what one site gained, and how many of its isolates get an early call."""
    positive, negative = target.class_names
    gain = site.auroc_gain
    if site.adapted is None:
        sentences = ["It has too few test isolates for any figure to be reported."]
    elif site.local is None or gain is None:
        sentences = [
            "It has too few isolates to compare with training alone.",
            format_early_calls(site.adapted.metrics, target),
        ]
    else:
        is_notable = abs(gain.estimate) >= _MIN_NOTABLE_GAIN
        relation = ("better than" if gain.estimate > 0 else "worse than") if is_notable else "about as well as"
        caveat = ", which this test set is too small to confirm" if is_notable and gain.low <= 0 <= gain.high else ""
        sentences = [
            f"With the federation, its model tells {positive} from {negative} {relation} one trained alone "
            f"(AUROC {format_metric(site.adapted.metrics, 'auroc')} against "
            f"{format_metric(site.local.metrics, 'auroc')}){caveat}.",
            format_early_calls(site.adapted.metrics, target),
        ]
    for call, other_class, needed_count in (
        (negative, positive, site.positives_needed),
        (positive, negative, site.negatives_needed),
    ):
        if needed_count:
            sentences.append(f"For {call} calls it needs {needed_count} more {other_class} isolates for calibration.")
    if not site.contributed:
        sentences.append("It received the network without contributing.")
    elif site.is_private:
        sentences.append("Its updates were differentially private.")
    return " ".join(sentences)


def write_federation_report(simulation: SimulationResult, directory: Path) -> Path:
    """Write the report of the first run, and the means of any repeats, into `directory`, and return its path."""
    from sitekit.reports.plots import plot_curves
    from sitekit.reports.rendering import render_template, write_report

    results = simulation.runs[0]
    plots = {}
    for name in results.sites:
        curves = [
            ("foreign", response.unchanged.curves) for response in results.foreign[name].values() if response.unchanged
        ]
        curves += [
            (kind, evaluation.curves) for kind, evaluation in results.get_evaluations(name).items() if evaluation
        ]
        plots[name] = plot_curves(curves, results.target) if curves else ""
    document = serialize_simulation(simulation)
    html = render_template(
        "federation.html", results.target, results=results, document=document, synthetic=results.synthetic, plots=plots
    )
    return write_report(directory, html, document, results.target)
