"""The output of `train`, and of a federated run."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sitekit.reports.formatting import (
    format_difference,
    format_early_calls,
    format_error_limits,
    format_metric,
    get_error_name,
)
from sitekit_calibration.limit_verdicts import Verdict
from sitekit_calibration.paired_comparison import Difference
from sitekit_cli.formatting.common import format_new_version, format_notices
from sitekit_cli.output import format_table

if TYPE_CHECKING:
    from sitekit.workflows.manage_models import StoredModel


def format_run(document: Mapping[str, Any], report_path: Path) -> Iterator[str]:
    """Summarize a run from `document`, the content of its `results.json`."""
    yield from format_notices(is_synthetic=document["synthetic"])
    if "means" in document:
        yield f"Means of {len(document['repeats'])} repeats, with paired 95% intervals:"
        rows = [
            (
                f"{name}: {metric_name}",
                f"{mean['local']:.3f}",
                f"{mean['adapted']:.3f}",
                format_difference(mean["difference"] and Difference(**mean["difference"])),
            )
            for name, means in document["means"].items()
            for metric_name, mean in means.items()
        ]
        yield from format_table([("", "Alone", "Federated", "Difference"), *rows])
    else:
        for name, site in document["sites"].items():
            yield f"{name}: {site['summary']}"
            yield from (
                f"{name}: the {get_error_name(limit['label'])} limit is broken on the test part."
                for limit in site["limits"]
                if limit["verdict"] == Verdict.BROKEN
            )
    if document["not_shared"]:
        yield (
            "These sites did not share a local model (`share_local_model` in site.toml): "
            f"{', '.join(document['not_shared'])}."
        )
    yield f"The report is {report_path}"


def format_trained_model(stored: StoredModel, site_path: Path) -> Iterator[str]:
    """Describe a new version."""
    model = stored.model
    provenance = model.provenance
    yield from format_notices(is_synthetic=provenance.synthetic)
    yield (
        f"Model {model.version} ({provenance.origin}) has an AUROC of {format_metric(provenance.test, 'auroc')} on "
        "the test part."
    )
    if model.calibration and not stored.has_alarm:
        yield from format_error_limits(model.calibration, model.target)
    if provenance.test:
        yield format_early_calls(provenance.test, model.target)
    yield from format_new_version(site_path, model.version, stored.comparison, is_active=stored.is_active)
    yield from format_notices(has_alarm=stored.has_alarm)
