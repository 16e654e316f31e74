"""`demo`, `simulate` and `train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sitekit.training.settings import DEFAULT_NETWORK, DEFAULT_ROUNDS, DEFAULT_STRATEGY, TrainingSettings
from sitekit_cli.options import ActivateFlag, JsonFlag, NetworkOption, ReasonOption, RoundsOption, SeedOption, SitePath
from sitekit_cli.output import print_result

app = Typer()


@app.command("demo")
def run_demo(
    output_directory: Annotated[Path, Option("--out", help="Where to put the sites, the plate and the report.")] = Path(
        "sitekit-demo"
    ),
    seed: SeedOption = 0,
    as_json: JsonFlag = False,
) -> None:
    """Make three synthetic hospitals and run the whole job."""
    from sitekit.reports.federation import serialize_simulation
    from sitekit.serialization.json_encoding import convert_to_json_value
    from sitekit_cli.demo import create_demo
    from sitekit_cli.formatting.prediction import count_calls, format_call_counts
    from sitekit_cli.formatting.training import format_run

    simulation, plate = create_demo(output_directory, seed)
    document = convert_to_json_value(serialize_simulation(simulation))
    lines = [
        *format_run(document, output_directory / "report.html"),
        f"The synthetic plate's calls are in {output_directory / 'predictions.csv'}. {format_call_counts(plate)}.",
    ]
    print_result(document | {"calls": count_calls(plate)}, lines, as_json=as_json)


@app.command("simulate")
def run_simulate(
    site_paths: Annotated[list[Path], Argument(metavar="SITE...", help="Two or more sites' directories.")],
    output_directory: Annotated[Path, Option("--out", help="A directory for report.html and results.json.")],
    seed: SeedOption = 0,
    network: NetworkOption = DEFAULT_NETWORK,
    rounds: RoundsOption = DEFAULT_ROUNDS,
    strategy: Annotated[str, Option(help="fedavg, fedprox, or an installed extension.")] = DEFAULT_STRATEGY,
    epsilon: Annotated[
        float | None, Option(help="Train with this differential privacy at sites that set none.")
    ] = None,
    repeats: Annotated[
        int | None, Option(min=1, help="Run this often with new partitions and seeds, and leave the sites unchanged.")
    ] = None,
    activate: ActivateFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a whole federation in one process. Each site is left a calibrated model."""
    from sitekit.reports.federation import serialize_simulation
    from sitekit.serialization.json_encoding import convert_to_json_value
    from sitekit_cli.formatting.training import format_run
    from sitekit_cli.simulation import simulate

    simulation = simulate(
        site_paths,
        output_directory,
        TrainingSettings(seed=seed, network=network, rounds=rounds, strategy=strategy),
        repeats=repeats,
        epsilon=epsilon,
        activate=activate,
    )
    document = convert_to_json_value(serialize_simulation(simulation), simulation.runs[0].target)
    print_result(document, format_run(document, output_directory / "report.html"), as_json=as_json)


@app.command("train")
def run_train(
    site_path: SitePath,
    seed: SeedOption = 0,
    network: NetworkOption = DEFAULT_NETWORK,
    rounds: RoundsOption = DEFAULT_ROUNDS,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Ignore the last federated network.")] = False,
    activate: ActivateFlag = False,
    reason: ReasonOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Train and calibrate at one site. It starts from the last federated network that the site activated."""
    from sitekit.serialization.json_encoding import get_serialized_fields
    from sitekit.workflows.train_model import train_site
    from sitekit_cli.formatting.training import format_trained_model

    stored = train_site(
        site_path,
        TrainingSettings(seed=seed, network=network, rounds=rounds),
        from_scratch=from_scratch,
        activate=activate,
        reason=reason,
    )
    model = stored.model
    document = {
        "model": model.version,
        "active": stored.is_active,
        "alarm": stored.has_alarm,
        "comparison": stored.comparison,
        **get_serialized_fields(model.provenance),
    }
    print_result(document, format_trained_model(stored, site_path), as_json=as_json, target=model.target)
