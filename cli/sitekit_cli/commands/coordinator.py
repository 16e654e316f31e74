"""The coordinator's commands."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sitekit.training.settings import DEFAULT_NETWORK, DEFAULT_ROUNDS, DEFAULT_STRATEGY, MAX_ROUNDS, MAX_SEED
from sitekit_cli.options import JsonFlag
from sitekit_cli.output import print_result

app = Typer(help="Set up and run a federation.", no_args_is_help=True)
_HubPath = Annotated[Path, Argument(metavar="HUB", help="The coordinator's directory.")]
_CardPaths = Annotated[list[Path], Argument(metavar="CARD...", help="Sites' cards, from `sitekit identity`.")]


@app.command("init")
def run_init(
    hub_path: _HubPath,
    card_paths: _CardPaths,
    host: Annotated[str, Option(help="The name or address at which sites reach this machine.")],
    port: Annotated[int, Option(min=1, max=65535, help="The one public port.")],
    as_json: JsonFlag = False,
) -> None:
    """Make the coordinator's certificates and roster."""
    from sitekit_cli.formatting.coordinator import print_roster
    from sitekit_server.hub import Hub

    print_roster(Hub.create_directory(hub_path, card_paths, host, port), as_json=as_json)


@app.command("add")
def run_add(hub_path: _HubPath, card_paths: _CardPaths, as_json: JsonFlag = False) -> None:
    """Add sites to the roster."""
    from sitekit_cli.formatting.coordinator import print_roster
    from sitekit_server.hub import Hub

    hub = Hub.open_directory(hub_path)
    hub.change_roster(added_card_paths=card_paths)
    print_roster(hub, as_json=as_json)


@app.command("remove")
def run_remove(
    hub_path: _HubPath,
    names: Annotated[list[str], Argument(metavar="NAME...", help="Sites' names.")],
    as_json: JsonFlag = False,
) -> None:
    """Remove sites from the roster."""
    from sitekit_cli.formatting.coordinator import print_roster
    from sitekit_server.hub import Hub

    hub = Hub.open_directory(hub_path)
    hub.change_roster(removed_names=names)
    print_roster(hub, as_json=as_json)


@app.command("renew")
def run_renew(hub_path: _HubPath, as_json: JsonFlag = False) -> None:
    """Renew the TLS certificate. A running service picks it up, and sites need do nothing."""
    from sitekit_server.hub import Hub

    hub = Hub.open_directory(hub_path)
    hub.renew_certificate()
    expiry = hub.read_certificate_expiry().date()
    print_result({"certificate_expires": expiry}, [f"The new certificate expires on {expiry}."], as_json=as_json)


@app.command("serve")
def run_serve(
    hub_path: _HubPath,
    bind_address: Annotated[
        str | None, Option("--listen", help="The address to bind. By default all, unless the host is loopback.")
    ] = None,
) -> None:
    """Accept the sites' agents and carry out runs."""
    from sitekit_server.hub import Hub
    from sitekit_server.service import serve_coordinator

    serve_coordinator(Hub.open_directory(hub_path), bind_address)


@app.command("run")
def run_training(
    hub_path: _HubPath,
    rounds: Annotated[
        int | None, Option(min=1, max=MAX_ROUNDS, help=f"The most rounds. By default, {DEFAULT_ROUNDS}.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, max=MAX_SEED, help="By default, a fresh one.")] = None,
    network: Annotated[str | None, Option(help=f"By default, {DEFAULT_NETWORK}.")] = None,
    strategy: Annotated[str | None, Option(help=f"By default, {DEFAULT_STRATEGY}.")] = None,
    timeout_seconds: Annotated[
        float, Option("--deadline", min=1, help="Seconds for which a site may stay away.")
    ] = 600,
    fresh: Annotated[bool, Option("--fresh", help="Start again instead of resuming a stopped run.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run one training to its end, or resume a stopped one. Waits for agents that are starting."""
    from sitekit_cli.formatting.training import format_run
    from sitekit_server.hub import Hub
    from sitekit_server.run_control import conduct_run

    settings = {"seed": seed, "network": network, "rounds": rounds, "strategy": strategy}
    requested_settings = {name: value for name, value in settings.items() if value is not None}
    directory = conduct_run(
        Hub.open_directory(hub_path), requested_settings, timeout_seconds=timeout_seconds, fresh=fresh
    )
    document = json.loads((directory / "results.json").read_bytes())
    print_result(
        document | {"report": directory / "report.html"},
        format_run(document, directory / "report.html"),
        as_json=as_json,
    )


@app.command("stop")
def run_stop(hub_path: _HubPath, as_json: JsonFlag = False) -> None:
    """Stop the current run. It can be resumed."""
    from sitekit_server.hub import Hub
    from sitekit_server.run_control import stop_run

    stop_run(Hub.open_directory(hub_path))
    print_result({"stopped": True}, ["The run is stopped."], as_json=as_json)


@app.command("status")
def run_status(hub_path: _HubPath, as_json: JsonFlag = False) -> None:
    """Show who is connected, and the current round."""
    from sitekit_cli.formatting.coordinator import format_hub_status
    from sitekit_server.hub import Hub
    from sitekit_server.run_control import get_hub_status

    status = get_hub_status(Hub.open_directory(hub_path))
    print_result(status, format_hub_status(status), as_json=as_json)
