"""The output of `join` and `audit`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from sitekit.reports.advice import format_privacy_spending
from sitekit_cli.output import format_table, format_truncated_list

if TYPE_CHECKING:
    from sitekit.site.audit_log import AuditEntry
    from sitekit.site.federation_ledger import PrivacySpending
    from sitekit_client.enrollment import Enrollment


def format_caution(enrollment: Enrollment) -> str:
    """Return the warning that the size of the roster calls for, if any."""
    if enrollment.has_too_few_sites:
        return (
            f"With {len(enrollment.sites)} sites, this site will refuse to train: it needs `minimum_contributors`, "
            "and with two each can "
            "work out the other's update. In site.toml, "
            f"either consent with `minimum_contributors = {len(enrollment.sites)}`, or set `epsilon`."
        )
    return (
        "With two sites, each can work out the other's update from the average." if enrollment.exposes_updates else ""
    )


def format_enrollment(enrollment: Enrollment) -> Iterator[str]:
    """Describe the pinned roster, and the site's choice about sharing its local model."""
    yield f"Joined the federation at {enrollment.coordinator}: {', '.join(enrollment.sites)}."
    yield from format_truncated_list("Changes", enrollment.changes, len(enrollment.changes))
    yield f"Roster fingerprint: {enrollment.fingerprint}"
    yield "Compare it with every other hospital, directly and not through the coordinator."
    yield (
        f"This site {'shares' if enrollment.share_local_model else 'does not share'} its local model. "
        "With `share_local_model = true` in site.toml, "
        "a run sends it to the other hospitals, encrypted past the coordinator, to test how it travels. "
        "It reveals more about this site's isolates than the masked updates do."
    )
    yield from filter(None, [format_caution(enrollment)])


def format_audit_log(entries: Sequence[AuditEntry], spending: PrivacySpending | None) -> Iterator[str]:
    """List what has left the site, and the privacy that it has spent."""
    header = ("When", "To", "Run", "Round", "Kind", "Bytes", "SHA-256", "Fields")
    rows = [
        (
            entry.time,
            entry.to,
            entry.run or "",
            "" if entry.round is None else entry.round,
            entry.kind,
            entry.size,
            entry.sha256[:16],
            ", ".join(entry.fields),
        )
        for entry in entries
    ]
    yield from format_table([header, *rows], len(header)) if rows else ["Nothing has left this site."]
    if spending:
        yield format_privacy_spending(spending)
