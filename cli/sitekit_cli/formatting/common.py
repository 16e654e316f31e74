"""Lines that several commands print."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sitekit.reports.advice import ALARM_REMINDER, format_activation, format_recommendation
from sitekit.reports.formatting import SYNTHETIC_NOTICE
from sitekit_cli.output import format_truncated_list

if TYPE_CHECKING:
    from sitekit.readers.records import ExcludedSource
    from sitekit.workflows.compare_models import ModelComparison


def format_notices(*, is_synthetic: bool = False, has_alarm: bool = False) -> list[str]:
    """Return the warnings that apply."""
    return [SYNTHETIC_NOTICE] * is_synthetic + [ALARM_REMINDER] * has_alarm


def format_columns(title: str, columns: Mapping[str, str]) -> list[str]:
    """State which column was used in each role."""
    return [f"{title}: " + "; ".join(f"{role}: {name}" for role, name in columns.items())] if columns else []


def format_exclusions(title: str, exclusions: Sequence[ExcludedSource]) -> Iterator[str]:
    """List the first of `exclusions` with their reasons."""
    return format_truncated_list(title, [f"{exclusion.source}: {exclusion.reason}" for exclusion in exclusions])


def format_new_version(
    site_path: Path, version: int, comparison: ModelComparison | None, *, is_active: bool
) -> list[str]:
    """Compare a new version with the one that was active, and state whether it makes the calls."""
    return [
        *([format_recommendation(comparison)] if comparison else []),
        format_activation(site_path, version, is_active=is_active),
    ]
