"""A hospital's side of a federation: `identity`, `join`, `agent` and `audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from sitekit_cli.options import JsonFlag, SitePath
from sitekit_cli.output import print_result

app = Typer()


@app.command("identity")
def run_identity(
    site_path: SitePath,
    card_path: Annotated[Path, Option("--out", help="The card to write, for the coordinator.")],
    name: Annotated[str | None, Option(help="The site's name in the federation. By default, its directory's.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make the site's keys. The card is their public half."""
    from sitekit.federation.roster import format_fingerprint
    from sitekit.workflows.open_site import create_site
    from sitekit_client.enrollment import create_identity

    card = create_identity(create_site(site_path), card_path, name)
    fingerprint = format_fingerprint(card)
    lines = [
        f"Send {card_path} to the coordinator. It is the card of {card.name} ({fingerprint}), and holds no secret."
    ]
    print_result({"name": card.name, "card": card_path, "fingerprint": fingerprint}, lines, as_json=as_json)


@app.command("join")
def run_join(
    site_path: SitePath,
    roster_path: Annotated[Path, Argument(metavar="FEDERATION", help="The coordinator's federation.json.")],
    expected_fingerprint: Annotated[
        str | None, Option("--expect", help="Join only if the roster has this fingerprint.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Pin the coordinator and the roster."""
    from sitekit.serialization.json_encoding import get_serialized_fields
    from sitekit.workflows.open_site import open_site
    from sitekit_cli.formatting.federation import format_caution, format_enrollment
    from sitekit_client.enrollment import join_federation

    enrollment = join_federation(open_site(site_path), roster_path, expected_fingerprint)
    print_result(
        get_serialized_fields(enrollment) | {"caution": format_caution(enrollment)},
        format_enrollment(enrollment),
        as_json=as_json,
    )


@app.command("agent")
def start_agent(site_path: SitePath) -> None:
    """Take part in a federation's runs. Connects out to the coordinator, until stopped."""
    from sitekit.workflows.open_site import open_site
    from sitekit_client.agent import run_agent

    run_agent(open_site(site_path))


@app.command("audit")
def run_audit(site_path: SitePath, as_json: JsonFlag = False) -> None:
    """List everything that has left the site, and the privacy spent. --json adds each message's content."""
    from sitekit.site.audit_log import read_audit_log
    from sitekit.site.federation_ledger import get_privacy_spending
    from sitekit.workflows.open_site import open_site
    from sitekit_cli.formatting.federation import format_audit_log

    site = open_site(site_path)
    entries = read_audit_log(site)
    spending = get_privacy_spending(site)
    print_result({"messages": entries, "privacy": spending}, format_audit_log(entries, spending), as_json=as_json)
