"""The coordinator's directory: its certificate authority, its roster and its runs. It holds no patient data."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from pydantic import ValidationError

from sitekit.federation.roster import CARD_FORMAT, ROSTER_FORMAT, CoordinatorEndpoint, PublicIdentity, Roster
from sitekit.serialization.versioned_json import describe_validation_error
from sitekit.system.files import PRIVATE_MODE, write_file
from sitekit.system.locks import acquire_file_lock, is_locked
from sitekit.system.private_keys import read_private_key, write_private_key
from sitekit_calibration.errors import InputError
from sitekit_server.certificates import SERVER_VALID_DAYS, CertificateAuthority, get_expiry


@dataclass(frozen=True)
class Hub:
    """The paths of one coordinator."""

    path: Path

    @classmethod
    def open_directory(cls, path: Path) -> Hub:
        """Open an existing hub."""
        hub = cls(path)
        if not hub.roster_path.is_file():
            raise InputError(f"{path} is not a coordinator's directory. Make one with: sitekit coordinator init")
        hub.read_roster()
        return hub

    @classmethod
    def create_directory(cls, path: Path, card_paths: Sequence[Path], host: str, port: int) -> Hub:
        """Create a hub for the sites of `card_paths`, reachable at `host` and `port`."""
        if path.exists() and any(path.iterdir()):
            raise InputError(f"{path} is not empty. To change a federation, use `sitekit coordinator add` or `remove`.")
        hub = cls(path)
        authority = CertificateAuthority.generate_authority()
        roster = _create_roster([CARD_FORMAT.read(card_path) for card_path in card_paths], host, port, authority.pem)
        path.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)
        write_private_key(path / "keys" / "authority.key", authority.key)
        write_file(hub.certificate_path, authority.issue_certificate(host), mode=PRIVATE_MODE)
        ROSTER_FORMAT.write(hub.roster_path, roster)
        return hub

    @property
    def roster_path(self) -> Path:
        """The path of `federation.json`."""
        return self.path / "federation.json"

    @property
    def certificate_path(self) -> Path:
        """The server certificate and its key."""
        return self.path / "keys" / "server.pem"

    @property
    def runtime_directory(self) -> Path:
        """What only a running `coordinator serve` needs. It is recreated at each start."""
        return self.path / "live"

    @property
    def node_ids_path(self) -> Path:
        """Flower's node id of each site."""
        return self.runtime_directory / "nodes.json"

    @property
    def contact_times_path(self) -> Path:
        """The time of each site's last request."""
        return self.runtime_directory / "contact.json"

    @property
    def serving_lock(self) -> Path:
        """Held by `coordinator serve`."""
        return self.path / ".serving"

    @property
    def running_lock(self) -> Path:
        """Held by the process that conducts a run."""
        return self.path / ".running"

    def acquire_change_lock(self) -> AbstractContextManager[None]:
        """Exclude other commands that change the roster or start a run."""
        return acquire_file_lock(
            self.path / ".changing", f"Another sitekit command is changing {self.path}.", timeout_seconds=30
        )

    def read_roster(self) -> Roster:
        """Read `federation.json`."""
        return ROSTER_FORMAT.read(self.roster_path)

    def read_endpoint(self) -> CoordinatorEndpoint:
        """Read the coordinator's own address and CA."""
        endpoint = self.read_roster().coordinator
        if endpoint is None:
            raise InputError(f"{self.roster_path} names no coordinator.")
        return endpoint

    def read_certificate_expiry(self) -> datetime:
        """Return when the server certificate expires."""
        return get_expiry(self.certificate_path.read_bytes())

    def renew_certificate(self, valid_days: int = SERVER_VALID_DAYS) -> None:
        """Issue a new server certificate from the same CA, so that no site has to act."""
        endpoint = self.read_endpoint()
        key = read_private_key(self.path / "keys" / "authority.key", EllipticCurvePrivateKey)  # type: ignore[type-abstract]
        write_file(
            self.certificate_path,
            CertificateAuthority(key, endpoint.authority).issue_certificate(endpoint.host, valid_days),
            mode=PRIVATE_MODE,
        )

    def change_roster(self, added_card_paths: Sequence[Path] = (), removed_names: Sequence[str] = ()) -> None:
        """Add and remove sites, between runs."""
        with self.acquire_change_lock():
            roster = self.read_roster()
            endpoint = self.read_endpoint()
            if is_locked(self.running_lock):
                raise InputError("A run is going on. Wait for it, or end it with: sitekit coordinator stop")
            if unknown := [name for name in removed_names if name not in roster.names]:
                raise InputError(f"{unknown[0]!r} is not on the roster, which has: {', '.join(roster.names)}.")
            cards = [card for card in roster.cards if card.name not in removed_names]
            cards += [card for card in map(CARD_FORMAT.read, added_card_paths) if card not in cards]
            ROSTER_FORMAT.write(
                self.roster_path, _create_roster(cards, endpoint.host, endpoint.port, endpoint.authority)
            )


def _create_roster(cards: list[PublicIdentity], host: str, port: int, authority: str) -> Roster:
    if len(cards) < 2:
        raise InputError(f"A federation needs at least two sites, got {len(cards)}.")
    try:
        return Roster(
            cards=tuple(sorted(cards, key=attrgetter("name"))),
            coordinator=CoordinatorEndpoint(host=host, port=port, authority=authority),
        )
    except ValidationError as error:
        raise InputError(f"That makes no valid federation ({describe_validation_error(error)}).") from None
