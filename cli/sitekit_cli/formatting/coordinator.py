"""The output of the coordinator's commands."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sitekit.federation.roster import format_fingerprint
from sitekit_cli.output import print_result

if TYPE_CHECKING:
    from sitekit_server.hub import Hub
    from sitekit_server.run_control import HubStatus


def print_roster(hub: Hub, *, as_json: bool) -> None:
    """Print the roster of `hub`, and what its sites must do."""
    roster = hub.read_roster()
    fingerprint = format_fingerprint(roster)
    lines = [
        *(f"{card.name}  {format_fingerprint(card)}" for card in roster.cards),
        f"Roster fingerprint: {fingerprint}",
        f"Send {hub.roster_path} to every site. Each must run `sitekit join` with it before the next run.",
    ]
    print_result(
        {"federation": hub.roster_path, "sites": roster.names, "fingerprint": fingerprint}, lines, as_json=as_json
    )


def format_hub_status(status: HubStatus) -> Iterator[str]:
    """State who is connected, and the latest run's progress."""
    yield (
        f"{status.address} is {'serving' if status.serving else 'not serving'}. "
        f"Its certificate expires on {status.certificate_expires}."
    )
    yield f"Roster fingerprint: {status.fingerprint}"
    yield from (f"  {name}: {'connected' if name in status.connected else 'not connected'}" for name in status.sites)
    if run := status.run:
        detail = f"Waiting for {', '.join(run.waiting_for)}." if run.is_open and run.waiting_for else run.message
        yield f"The latest run is {run.state}, after round {run.round} of at most {run.settings.rounds}. {detail}"
