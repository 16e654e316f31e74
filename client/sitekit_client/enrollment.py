"""`identity` and `join`: a site's keys, and the roster that it has pinned."""

from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from sitekit.federation.identity import Identity
from sitekit.federation.roster import CARD_FORMAT, ROSTER_FORMAT, PublicIdentity, Roster, format_fingerprint
from sitekit.site.agent_status import ROSTER_FILE_NAME
from sitekit.site.directory import Site
from sitekit.system.files import PRIVATE_MODE
from sitekit.system.private_keys import read_private_key, write_private_key
from sitekit_calibration.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Enrollment:
    """A pinned roster, how it differs from the previous one, and what the site's settings mean for it."""

    fingerprint: str
    coordinator: str
    sites: list[str]
    changes: list[str]
    has_too_few_sites: bool  # for the site's `minimum_contributors`
    exposes_updates: bool  # to the only other site
    share_local_model: bool


def create_identity(site: Site, card_path: Path, name: str | None = None) -> PublicIdentity:
    """Generate the site's keys unless it has them, and write its card to `card_path`."""
    own_card_path = site.key_directory / "card.json"
    with site.acquire_write_lock():
        if own_card_path.exists():
            identity = load_identity(site)
            if name not in (None, identity.name):
                raise InputError(f"{site.path} already has an identity, named {identity.name!r}.")
        else:
            identity = Identity.generate_keys(name or site.name)
            write_private_key(site.key_directory / "signing.key", identity.signing_key)
            write_private_key(site.key_directory / "node.key", identity.node_key)
            CARD_FORMAT.write(own_card_path, identity.card, mode=PRIVATE_MODE)
    CARD_FORMAT.write(card_path, identity.card)
    return identity.card


def load_identity(site: Site) -> Identity:
    """Read the site's name and keys."""
    if not (site.key_directory / "card.json").exists():
        raise InputError(f"{site.path} has no identity yet. Run: sitekit identity {site.path} --out CARD.json")
    return Identity(
        name=CARD_FORMAT.read(site.key_directory / "card.json").name,
        signing_key=read_private_key(site.key_directory / "signing.key", Ed25519PrivateKey),  # type: ignore[type-abstract]
        node_key=read_private_key(site.key_directory / "node.key", EllipticCurvePrivateKey),  # type: ignore[type-abstract]
    )


def read_pinned_roster(site: Site) -> Roster:
    """Read the roster that the site has joined."""
    path = site.path / ROSTER_FILE_NAME
    if not path.exists():
        raise InputError(f"{site.path} has not joined a federation. Run: sitekit join {site.path} federation.json")
    return ROSTER_FORMAT.read(path)


def join_federation(site: Site, roster_path: Path, expected_fingerprint: str | None = None) -> Enrollment:
    """Pin the roster at `roster_path`."""
    roster = ROSTER_FORMAT.read(roster_path)
    fingerprint = format_fingerprint(roster)
    if roster.coordinator is None:
        raise InputError(f"{roster_path} names no coordinator.")
    if load_identity(site).card not in roster.cards:
        raise InputError(
            f"This site's key is not on the roster in {roster_path}. Send its card to the coordinator, "
            "who adds it with `sitekit coordinator add`, and get the new federation.json."
        )
    if expected_fingerprint and expected_fingerprint.strip().lower() != fingerprint:
        raise InputError(
            f"{roster_path} has the fingerprint {fingerprint}, not {expected_fingerprint}. Do not join; "
            "ask the coordinator."
        )
    pinned_path = site.path / ROSTER_FILE_NAME
    changes = _list_changes(read_pinned_roster(site), roster) if pinned_path.exists() else []
    ROSTER_FORMAT.write(pinned_path, roster, mode=PRIVATE_MODE)
    settings = site.read_settings()
    sends_plain_updates = settings.contribute and settings.epsilon is None
    return Enrollment(
        fingerprint=fingerprint,
        coordinator=roster.coordinator.address,
        sites=roster.names,
        changes=changes,
        has_too_few_sites=sends_plain_updates and len(roster.cards) < settings.minimum_contributors,
        exposes_updates=sends_plain_updates and len(roster.cards) == 2,
        share_local_model=settings.share_local_model,
    )


def _list_changes(old: Roster, new: Roster) -> list[str]:
    changes = [f"removed {name}" for name in old.names if name not in new.names]
    changes += [
        f"{card.name} has new keys" if card.name in old.names else f"added {card.name}"
        for card in new.cards
        if card not in old.cards
    ]
    if old.coordinator and new.coordinator:
        if old.coordinator.address != new.coordinator.address:
            changes.append(f"the coordinator moved from {old.coordinator.address} to {new.coordinator.address}")
        if old.coordinator.authority != new.coordinator.authority:
            changes.append("the coordinator has another certificate authority, so this is another federation")
    return changes
