"""What a site has done in each federated run, which bounds what a coordinator can ask of it across restarts."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.system.files import PRIVATE_MODE
from sitekit.system.locks import acquire_file_lock
from sitekit.training.privacy_accounting import PrivateRun, compute_epsilon

LEDGER_FILE_NAME = "federation-ledger.json"


@dataclass(frozen=True, kw_only=True)
class LedgerEntry:
    """One run. Responses are kept as JSON, so that a repeated request gets the first answer."""

    started: float
    config_digest: str
    is_simulated: bool
    has_followed: bool = False  # the site answered a training round
    has_contributed: bool = False
    adapted_digest: str | None = None  # of the only weights that it adapts
    evaluation: str | None = None
    foreign_evaluations: dict[str, str] = field(default_factory=dict)  # by sender
    private_run: PrivateRun | None = None
    private_mean: tuple[float, ...] = ()


@dataclass(frozen=True)
class _Ledger:
    runs: dict[str, LedgerEntry]


_LEDGER_FORMAT = DocumentFormat("sitekit federation ledger", _Ledger)
_MAX_DETAILED_RUNS = 3


def read_ledger(site: Site) -> dict[str, LedgerEntry]:
    """Return the entry of each run, oldest first."""
    path = site.path / LEDGER_FILE_NAME
    return _LEDGER_FORMAT.read(path).runs if path.exists() else {}


@contextmanager
def edit_ledger(site: Site) -> Iterator[dict[str, LedgerEntry]]:
    """Yield the entries for modification, and write them durably if the block succeeds."""
    with acquire_file_lock(site.path / ".ledger", f"Another process is federating {site.path}.", timeout_seconds=60):
        runs = read_ledger(site)
        yield runs
        # An old run keeps its privacy cost, but can no longer be resumed or evaluated.
        for run in list(runs)[:-_MAX_DETAILED_RUNS]:
            runs[run] = replace(runs[run], config_digest="", evaluation=None, foreign_evaluations={}, private_mean=())
        _LEDGER_FORMAT.write(site.path / LEDGER_FILE_NAME, _Ledger(runs), mode=PRIVATE_MODE)


@dataclass(frozen=True)
class PrivacySpending:
    """The site's total `epsilon` at `delta`, and how much of it its private `runs` have `spent`."""

    epsilon: float | None
    delta: float
    spent: float
    runs: int


def get_privacy_spending(site: Site) -> PrivacySpending | None:
    """Return the site's spending, or None if it has never set `epsilon`."""
    settings = site.read_settings()
    runs = [entry.private_run for entry in read_ledger(site).values() if entry.private_run]
    if settings.epsilon is None and not runs:
        return None
    return PrivacySpending(
        settings.epsilon, settings.delta, compute_epsilon(runs, settings.delta) if runs else 0, len(runs)
    )
