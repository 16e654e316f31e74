"""`evaluate` on a site's test part."""

from pathlib import Path

import numpy as np

from sitekit.analysis.validation import ReplicateAgreement, Validation
from sitekit.cohort import Cohort
from sitekit.models.serialization import compute_model_checksum, decode_model, read_model_files
from sitekit.models.site_model import SiteModel
from sitekit.monitoring.alarm import read_alarm
from sitekit.serialization.csv_writer import write_csv
from sitekit.site.audit_log import read_audit_log
from sitekit.site.cohort_loader import ALL_ISOLATES, Selection, load_test_cohort
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.storage.metadata import read_metadata, read_target
from sitekit.storage.models import read_model_checksum
from sitekit.storage.samples import count_unusable_samples
from sitekit.system.files import GROUP_READABLE_MODE
from sitekit.workflows.import_data import RESULT_COLUMNS_KEY
from sitekit.workflows.open_site import SiteArgument, open_site
from sitekit_calibration.decisions import Decision
from sitekit_calibration.errors import InputError


def evaluate(
    site: SiteArgument,
    selection: Selection = ALL_ISOLATES,
    *,
    version: int | None = None,
    model_directory: Path | str | None = None,
) -> Validation:
    """Test the site's model `version`, or the foreign model in `model_directory`, on the site's test part."""
    site = open_site(site)
    registry = ModelRegistry(site)
    files = read_model_files(
        Path(model_directory) if model_directory else registry.get_directory(registry.resolve_version(version))
    )
    checksum = compute_model_checksum(files)
    model = decode_model(files, str(model_directory)) if model_directory else registry.load_model(version)
    with site.open_database() as database:
        is_foreign = checksum != read_model_checksum(database, model.version)
        read_target(database).require_match(model.target, str(site.path), "The model")
        alarm = None if is_foreign else read_alarm(database, model.version, counts_labels=False)
        exclusions = count_unusable_samples(database)
    model = model if is_foreign else registry.load_model(model.version)
    test = load_test_cohort(site, selection, unseen_by=[] if is_foreign else [model.version])
    test.space.require_match(model.space, str(site.path), "The model")
    if not len(test):
        raise InputError(f"{site.path} has no isolates in its test part{' for that selection' if selection else ''}.")
    summary = test.isolates.summary
    run = model.provenance.run
    return Validation(
        subject=site.name,
        target=model.target,
        rows=model.classify_cohort(test, is_foreign=is_foreign),
        calibration=model.calibration,
        facts=describe_model(site, model, checksum)
        | {"Tested on": f"{summary.describe_isolates(model.target)}, at {site.name}"},
        isolates=test.isolates,
        alarm=alarm,
        replicate_agreement=_compare_replicates(model, test),
        exclusions=exclusions,
        foreign=is_foreign,
        in_federation=is_foreign
        and bool(run)
        and any(entry.run == run and "masked" in entry.fields for entry in read_audit_log(site)),
        synthetic=model.provenance.synthetic or summary.is_synthetic,
        independence_checked=model.provenance.calibration.patients_known,
    )


def describe_model(site: Site, model: SiteModel, checksum: str) -> dict[str, str]:
    """Return the facts that identify `model` and the reference method in a validation report."""
    provenance = model.provenance
    with site.open_database() as database:
        result_columns = read_metadata(database, RESULT_COLUMNS_KEY)
    default_method = "the laboratory's AST" + (f", read from: {result_columns}" if result_columns else "")
    return {
        "Target": str(model.target),
        "Model": f"version {model.version} of {provenance.site}, {provenance.origin}",
        "Model checksum": f"SHA-256 {checksum}",
        "Made": provenance.created,
        "Features": f"{model.space} ({model.space.fingerprint})",
        "Trained on": provenance.training.describe_isolates(model.target),
        "Calibrated on": provenance.calibration.describe_isolates(model.target)
        + (", cross-fitted" if provenance.cross_fitted else ""),
        "Reference method": site.read_settings().reference_method or default_method,
    }


def write_score_file(validation: Validation, path: Path) -> None:
    """Write each isolate's id, label (1 is resistant), raw score, probability and call."""
    rows = validation.rows
    sample_ids = validation.isolates.sample_ids.tolist() if validation.isolates else [""] * len(rows.labels)
    decisions = np.full(len(sample_ids), Decision.ABSTAIN) if rows.decisions is None else rows.decisions
    columns = (
        sample_ids,
        rows.labels.astype(int).tolist(),
        rows.scores.tolist(),
        rows.probabilities.tolist(),
        map(validation.target.get_call, decisions),
    )
    write_csv(
        path,
        ("sample_id", "label", "score", "probability", "call"),
        zip(*columns, strict=True),
        mode=GROUP_READABLE_MODE,
    )


def _compare_replicates(model: SiteModel, test: Cohort) -> ReplicateAgreement:
    replicated = test[test.replicate_counts > 1]
    decisions = model.decide_classes(
        model.compute_scores(replicated.features), replicated.expand_to_spectra(replicated.isolates.instruments)
    )
    return ReplicateAgreement.from_decisions(
        sample.tolist() for sample in np.split(decisions, replicated.first_rows[1:])
    )
