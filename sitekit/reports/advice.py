"""A site's state as text, with the command that deals with it."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from sitekit.reports.formatting import format_difference, get_error_name

if TYPE_CHECKING:
    from sitekit.models.site_model import Provenance
    from sitekit.monitoring.alarm import Alarm
    from sitekit.site.agent_status import AgentStatus
    from sitekit.site.federation_ledger import PrivacySpending
    from sitekit.storage.models import Activation
    from sitekit.storage.outbox import OutboxEntry
    from sitekit.targets import Target
    from sitekit.workflows.compare_models import ModelComparison

ALARM_REMINDER = (
    "ALARM: this site has a broken error limit, so every answer is await-ast. `sitekit monitor` says how to recover."
)


def format_command(*arguments: object) -> str:
    """Return a `sitekit` command line that a shell reads back as `arguments`."""
    return shlex.join(["sitekit", *map(str, arguments)])


def format_alarm(alarm: Alarm, target: Target, site_path: Path) -> str:
    """State which limit is broken, and how to recover."""
    sentences = [
        f"The {get_error_name(broken.label)} limit of {broken.limit:.1%} is broken: "
        f"{broken.errors} of {broken.isolates} "
        f"{target.describe_class(broken.label)} were called {target.get_class_name(not broken.label)}."
        for broken in alarm.broken_limits
    ]
    sentences.append("The site now answers await-ast. Do not rely on its recent calls.")
    if needed := alarm.labels_needed:
        counts = target.describe_counts(needed.positive_count, needed.negative_count, "more")
        sentences.append(
            f"First import {counts} labels of predicted or imported spectra, dated {alarm.since} or later."
        )
    elif needed is not None:
        sentences.append("No more labels are needed.")
    return f"{' '.join(sentences)} Run: {format_command('calibrate', site_path, '--since', alarm.since, '--activate')}"


def format_activation(site_path: Path, version: int, *, is_active: bool) -> str:
    """State whether the new model `version` makes the calls."""
    if is_active:
        return f"Model {version} is active."
    return f"Model {version} is a candidate. To use it, run: {format_command('models', 'activate', site_path, version)}"


def format_recommendation(comparison: ModelComparison) -> str:
    """State the paired differences of two versions, and what to do with the second."""
    return (
        f"Model {comparison.b} against model {comparison.a}, on {comparison.n} test isolates that neither used: "
        f"AUROC {format_difference(comparison.auroc_difference)}, "
        f"coverage {format_difference(comparison.coverage_difference, '+.1%')}. "
        f"{comparison.recommendation.capitalize()}."
    )


def format_agent_status(status: AgentStatus) -> str:
    """State whether the agent is connected, the current round and the last run's outcome."""
    sentences = ["The agent is connected." if status.connected else f"Not connected. {status.problem}"]
    if status.run and status.connected:
        sentences.append(f"Run {status.run} is in round {status.round}.")
    if status.last_run:
        sentences.append(f"{status.last_run.rstrip('.')}.")
    return " ".join(sentences)


def format_privacy_spending(spending: PrivacySpending) -> str:
    """State how much of the site's epsilon is spent."""
    total = f" of {spending.epsilon:g}" if spending.epsilon else ""
    return f"Privacy spent: epsilon {spending.spent:.2f}{total} at delta {spending.delta:g}, in {spending.runs} runs."


def format_undelivered(entry: OutboxEntry) -> str:
    """Describe one HL7 message that has not been accepted."""
    return f"{entry.sample_id} to {entry.destination}: {entry.state}" + (f" ({entry.detail})" if entry.detail else "")


def format_origin(provenance: Provenance) -> str:
    """State how a model was made."""
    return f"recalibrated from {provenance.recalibrated_from}" if provenance.recalibrated_from else provenance.origin


def format_activation_record(activation: Activation) -> str:
    """State when, by whom and why a model was activated."""
    if not activation.activated_at:
        return "at a time that was not recorded"
    text = f"{activation.activated_at[:16].replace('T', ' ')} by {activation.user}"
    return (
        text
        + (", as a rollback" if activation.is_rollback else "")
        + (f": {activation.reason}" if activation.reason else "")
    )
