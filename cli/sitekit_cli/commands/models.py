"""`models list`, `compare`, `activate`, `rollback` and `export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sitekit_cli.options import JsonFlag, ReasonOption, SitePath, VersionOption
from sitekit_cli.output import format_truncated_list, print_result

app = Typer(help="List, compare, activate, roll back and export a site's models.", no_args_is_help=True)


@app.command("list")
def run_list(site_path: SitePath, as_json: JsonFlag = False) -> None:
    """List every version, with its figures when it was made, and the activations."""
    from sitekit.workflows.manage_models import list_models
    from sitekit_cli.formatting.models import format_model_list

    listing = list_models(site_path)
    print_result(listing, format_model_list(listing), as_json=as_json, target=listing.target)


@app.command("compare")
def run_compare(
    site_path: SitePath,
    first_version: Annotated[int, Argument(metavar="A", help="The active model's number, usually.")],
    second_version: Annotated[int, Argument(metavar="B", help="The candidate's number.")],
    as_json: JsonFlag = False,
) -> None:
    """Test two versions on the same isolates, and recommend whether to activate the second."""
    from sitekit.workflows.compare_models import compare_models
    from sitekit.workflows.open_site import open_site
    from sitekit_cli.formatting.models import format_model_comparison

    site = open_site(site_path)
    comparison = compare_models(site, first_version, second_version)
    print_result(comparison, format_model_comparison(comparison), as_json=as_json, target=site.read_target())


@app.command("activate")
def run_activate(
    site_path: SitePath,
    version: Annotated[int, Argument(help="The model's number.")],
    reason: ReasonOption = "",
    as_json: JsonFlag = False,
) -> None:
    """Make this version the one that makes calls. Running services pick it up."""
    from sitekit.workflows.manage_models import activate_model
    from sitekit_cli.formatting.common import format_notices

    result = activate_model(site_path, version, reason)
    print_result(result, [f"Model {version} is active.", *format_notices(has_alarm=result.alarm)], as_json=as_json)


@app.command("rollback")
def run_rollback(site_path: SitePath, reason: ReasonOption = "", as_json: JsonFlag = False) -> None:
    """Go back to the model that was active before."""
    from sitekit.workflows.manage_models import roll_back_model
    from sitekit_cli.formatting.common import format_notices

    result = roll_back_model(site_path, reason)
    print_result(
        result,
        [f"Model {result.active_model} is active again.", *format_notices(has_alarm=result.alarm)],
        as_json=as_json,
    )


@app.command("export")
def run_export(
    site_path: SitePath,
    output_directory: Annotated[Path, Option("--out", help="A new directory.")],
    version: VersionOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a model for another hospital to test with `evaluate --model`. This is audited."""
    from sitekit.workflows.manage_models import EXPORT_DISCLOSURES, export_model

    exported_version = export_model(site_path, output_directory, version)
    lines = [
        f"Model {exported_version} is in {output_directory}. It holds no spectra, ids or per-sample scores.",
        *format_truncated_list("It discloses", EXPORT_DISCLOSURES),
    ]
    print_result(
        {"model": exported_version, "out": output_directory, "discloses": EXPORT_DISCLOSURES}, lines, as_json=as_json
    )
