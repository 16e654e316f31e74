"""A site's next step as text."""

from pathlib import Path

from sitekit.reports.advice import format_alarm, format_command
from sitekit.workflows.get_status import NextStep, SiteStatus


def format_next_step(status: SiteStatus, site_path: Path) -> str:
    """State what to do next, with its command."""
    match status.step:
        case NextStep.RESOLVE_ALARM if status.alarm_details:
            return f"ALARM. {format_alarm(status.alarm_details, status.target, site_path)}"
        case NextStep.REPLACE_MODEL:
            return f"{status.model_damage} Activate another version: {format_command('models', 'list', site_path)}"
        case NextStep.FINISH_IMPORT:
            return "An import was interrupted. Run the same command again to finish it."
        case NextStep.ADD_SPECTRA:
            return f"Add spectra: {format_command('import', site_path, 'SPECTRA', '--labels', 'FILE')}"
        case NextStep.ADD_LABELS:
            counts = status.target.describe_counts(
                status.labels_needed.positive_count, status.labels_needed.negative_count, "more"
            )
            return (
                f"Both kinds of call need {counts} labelled patients: "
                f"{format_command('import', site_path, 'SPECTRA', '--labels', 'FILE')}"
            )
        case NextStep.TRAIN:
            return f"Train a model, or join a federation: {format_command('train', site_path)}"
        case NextStep.REVIEW_CANDIDATE:
            return (
                f"Model {status.models[-1]} is a candidate. Review it: "
                f"{format_command('models', 'compare', site_path, status.active_model, status.models[-1])}"
            )
        case NextStep.RECALIBRATE:
            return f"New labels would add coverage. Recalibrate: {format_command('calibrate', site_path)}"
        case NextStep.MONITOR:
            return f"Import AST results as they come, and check the calls: {format_command('monitor', site_path)}"
    return (
        "The site is ready. Make calls: "
        f"{format_command('predict', site_path, 'SPECTRA', '--identifications', 'FILE', '--out', 'calls.csv')}"
    )
