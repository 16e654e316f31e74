"""`compare` and `explain`."""

from typing import Annotated, Literal

from typer import Option, Typer

from sitekit.training.settings import DEFAULT_NETWORK, TrainingSettings
from sitekit_cli.options import JsonFlag, NetworkOption, ReportDirectory, SeedOption, SitePath, VersionOption
from sitekit_cli.output import print_result

app = Typer()


@app.command("compare")
def run_compare(
    site_path: SitePath,
    output_directory: ReportDirectory = None,
    by_year: Annotated[bool, Option("--by-year", help="Train on the first year, and test on each later one.")] = False,
    only: Annotated[list[str] | None, Option(help="Compare this model only. Repeat it for more.")] = None,
    baseline_settings: Annotated[
        Literal["sitekit", "paper"], Option("--settings", help="Whose settings the seven baselines get.")
    ] = "sitekit",
    seed: SeedOption = 0,
    network: NetworkOption = DEFAULT_NETWORK,
    as_json: JsonFlag = False,
) -> None:
    """Cross-validate the paper's nine kinds of model. The test part is not used."""
    from sitekit.analysis.baseline_models import BaselineSettings
    from sitekit.analysis.model_comparison import ComparisonOptions
    from sitekit.reports.comparison import serialize_comparison, write_comparison_report
    from sitekit.workflows.analyze_model import compare_baselines
    from sitekit.workflows.open_site import open_site
    from sitekit_cli.formatting.analysis import format_baseline_comparison

    site = open_site(site_path)
    comparison = compare_baselines(
        site,
        TrainingSettings(seed=seed, network=network),
        ComparisonOptions(by_year, only or (), BaselineSettings(baseline_settings)),
    )
    lines = list(format_baseline_comparison(comparison))
    if output_directory:
        lines.append(f"The report is {write_comparison_report(comparison, site.name, output_directory)}")
    print_result(serialize_comparison(comparison), lines, as_json=as_json, target=comparison.target)


@app.command("explain")
def run_explain(
    site_path: SitePath,
    output_directory: ReportDirectory = None,
    version: VersionOption = None,
    seed: SeedOption = 0,
    as_json: JsonFlag = False,
) -> None:
    """Show which peaks drive the model. This is the paper's feature analysis."""
    from sitekit.reports.explanation import write_explanation_report
    from sitekit.workflows.analyze_model import explain_model
    from sitekit_cli.formatting.analysis import format_explanation

    analysis = explain_model(site_path, version, seed)
    lines = list(format_explanation(analysis.explanation))
    if output_directory:
        lines.append(f"The report is {write_explanation_report(analysis, output_directory)}")
    print_result(analysis.explanation, lines, as_json=as_json, target=analysis.model.target)
