"""`import`: spectra, labels and identifications into a site. It is safe to repeat and to interrupt."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import batched
from pathlib import Path

from sitekit.ingestion.import_report import ImportReport, build_import_report
from sitekit.ingestion.import_session import ImportSession
from sitekit.ingestion.saved_options import build_discovery_options, save_options
from sitekit.monitoring.safety_state import refresh_outcomes
from sitekit.readers.identifications import IdentificationFile
from sitekit.readers.labels import LabelColumns, LabelTable, read_label_file
from sitekit.readers.organisms import parse_target
from sitekit.readers.source_path import SourcePath
from sitekit.readers.sources import read_sources
from sitekit.site.directory import Site
from sitekit.site.pseudonyms import KEY_FILE_NAME
from sitekit.storage.alarms import list_active_alarms
from sitekit.storage.copies import copy_without_features
from sitekit.storage.imports import delete_import, list_imports
from sitekit.storage.metadata import read_target, write_metadata
from sitekit.storage.models import get_active_version
from sitekit.system.files import PRIVATE_MODE, escape_surrogates, require_distinct_output, write_file
from sitekit.system.scratch import create_scratch_directory
from sitekit.targets import Target
from sitekit.workflows.open_site import create_site, open_site
from sitekit_calibration.errors import InputError

SPECTRA_PER_TRANSACTION = 512
RESULT_COLUMNS_KEY = "result_columns"


def import_files(
    site: Path | str,
    sources: Sequence[Path | str] = (),
    *,
    labels: Path | str | None = None,
    identifications: Path | str | None = None,
    columns: LabelColumns | None = None,
    dry_run: bool = False,
    full_list: Path | None = None,
    organism: str | None = None,
    drug: str | None = None,
    id_pattern: str | None = None,
    accept_corrections: bool = False,
    include_hygiene: bool = False,
) -> ImportReport:
    """Create or update `site`, and report on everything that was found.

    `organism` and `drug` set the target of a new site. `columns` describes `labels` or, without that, a feature table.
    """
    site_path = Path(site)
    table_paths = [Path(path) for path in (labels, identifications) if path]
    for path in (*sources, *table_paths):
        SourcePath.from_path(path)  # a missing source must not leave a new site behind
    require_distinct_output(full_list, [*map(Path, sources), *table_paths])
    names = [escape_surrogates(Path(path).name) for path in (*(sources if len(sources) < 2 else ()), *table_paths)]
    target = resolve_target(Site(site_path), organism, drug)
    with (
        _create_dry_run_site(site_path) if dry_run else nullcontext(create_site(site_path)) as destination,
        open_import_session(
            destination, ", ".join(names) or f"{len(sources)} sources", keeps_features=not dry_run
        ) as session,
    ):
        options = build_discovery_options(destination, session.database, columns, id_pattern, target)
        tables = [read_label_file(Path(labels), options.labels)] if labels else []
        species = IdentificationFile(Path(identifications), target) if identifications else None
        source_columns = (
            LabelColumns(date_order=options.labels.columns.date_order) if labels else options.labels.columns
        )
        options = replace(
            options,
            labels=replace(options.labels, columns=source_columns),
            excluded_paths=[site_path, *table_paths],
            includes_hygiene=include_hygiene,
            on_table=tables.append,
        )
        set_target(session, target)
        for batch in batched(
            read_sources(sources, options, session.lookup_cached) if sources else (),
            SPECTRA_PER_TRANSACTION,
            strict=False,
        ):
            session.add_spectra(batch)
        with session.database.begin_transaction():
            if labels:
                session.add_labels(tables[0])
            if species:
                session.add_identifications(species)
            save_options(session.database, tables, id_pattern)
            report_path = full_list or (None if dry_run else destination.import_report_path)
            report = complete_import(session, tables, report_path, accept_corrections=accept_corrections)
    return replace(
        report,
        import_number=None if dry_run else report.import_number,
        dry_run=dry_run,
        identification_columns=species.columns_used if species else {},
    )


def resolve_target(site: Site, organism: str | None, drug: str | None) -> Target:
    """Return the target that the options give, which for a site with imports must be its own."""
    if not site.database_path.is_file():
        return parse_target(organism, drug)
    with site.open_database() as database:
        current = read_target(database)
        target = parse_target(organism, drug, current)
        if list_imports(database):
            current.require_match(target, f"the site {site.path}", "This import")
    return target


def set_target(session: ImportSession, target: Target) -> None:
    """Store `target`, before anything that depends on it."""
    if read_target(session.database) != target:
        write_metadata(session.database, "target", target)


@contextmanager
def open_import_session(site: Site, description: str, *, keeps_features: bool = True) -> Iterator[ImportSession]:
    """Start an import. Unusable input undoes it, whereas after a kill or a full disk its spectra are kept."""
    with site.acquire_write_lock(), site.open_database() as database:
        session = ImportSession(site, database, description, keeps_features=keeps_features)
        try:
            yield session
        except InputError:
            delete_import(database, session.import_id)
            raise


def complete_import(
    session: ImportSession, tables: Sequence[LabelTable], report_path: Path | None, *, accept_corrections: bool = False
) -> ImportReport:
    """Finish `session` in one transaction, and update the outcomes and alarms."""
    database = session.database
    with database.begin_transaction():
        has_changes = session.finish_import(accept_corrections=accept_corrections)
        refresh_outcomes(database)
        if result_columns := next((labels.columns_used["result"] for labels in tables if labels.has_results), None):
            write_metadata(database, RESULT_COLUMNS_KEY, result_columns)
        report = build_import_report(session, tables, report_path, has_changes=has_changes)
        return replace(report, alarm=bool(list_active_alarms(database, get_active_version(database))))


@contextmanager
def _create_dry_run_site(path: Path) -> Iterator[Site]:
    """Yield a copy of the site at `path` without its features and models."""
    original = Site(path)
    is_initialized = original.exists and any(entry != original.settings_path for entry in path.iterdir())
    scratch = (
        create_scratch_directory(open_site(original).scratch_root)
        if is_initialized
        else tempfile.TemporaryDirectory(prefix="sitekit-")
    )
    with scratch as scratch_directory:
        copy = create_site(Path(scratch_directory, original.name))
        for source in filter(Path.exists, (original.settings_path, original.key_directory / KEY_FILE_NAME)):
            write_file(copy.path / source.relative_to(path), source.read_bytes(), mode=PRIVATE_MODE)
        if is_initialized:
            with copy.open_database() as database:
                copy_without_features(original.database_path, database)
        yield copy
