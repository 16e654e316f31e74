"""The agent's view of its federation, for `status`."""

from dataclasses import dataclass, replace
from typing import Any

from sitekit.serialization.versioned_json import DocumentFormat
from sitekit.site.directory import Site
from sitekit.system.clock import get_timestamp
from sitekit.system.files import PRIVATE_MODE
from sitekit.system.locks import is_locked

AGENT_STATUS_FILE_NAME = "agent-status.json"
AGENT_LOCK_NAME = ".agent"
ROSTER_FILE_NAME = "federation.json"


@dataclass(frozen=True)
class AgentStatus:
    """`run` and `round` are those in progress, `problem` is why it is not connected, and `last_run` is an outcome."""

    connected: bool = False
    problem: str = "The agent is not running."
    run: str | None = None
    round: int | None = None
    last_run: str = ""
    updated: str = ""


_STATUS_FORMAT = DocumentFormat("sitekit agent status", AgentStatus)


def _read_status_file(site: Site) -> AgentStatus:
    path = site.path / AGENT_STATUS_FILE_NAME
    return _STATUS_FORMAT.read(path) if path.exists() else AgentStatus()


def read_agent_status(site: Site) -> AgentStatus | None:
    """Return the status, or None if the site has not joined a federation."""
    if not (site.path / ROSTER_FILE_NAME).exists():
        return None
    status = _read_status_file(site)
    return (
        status
        if is_locked(site.path / AGENT_LOCK_NAME)
        else replace(status, connected=False, problem=AgentStatus.problem)
    )


def update_agent_status(site: Site, **changes: Any) -> None:
    """Change fields of the status. Only the agent calls this."""
    status = _read_status_file(site)
    if replace(status, **changes) != status:
        _STATUS_FORMAT.write(
            site.path / AGENT_STATUS_FILE_NAME, replace(status, updated=get_timestamp(), **changes), mode=PRIVATE_MODE
        )
