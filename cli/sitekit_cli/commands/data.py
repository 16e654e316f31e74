"""`preprocess`, `import`, `status`, `forget`, `split`, `backup` and `restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from sitekit_cli.options import (
    DateOrderOption,
    DrugOption,
    HygieneFlag,
    IdColumnOption,
    IdentificationsPath,
    JsonFlag,
    OrganismOption,
    SeedOption,
    SitePath,
    SourcePaths,
)
from sitekit_cli.output import format_table, print_result

app = Typer()


@app.command("preprocess")
def run_preprocess(
    source_paths: SourcePaths,
    output_path: Annotated[Path, Option("--out", help="The .npz file to write.")],
    as_json: JsonFlag = False,
) -> None:
    """Bin spectra into an array, one row for each."""
    from sitekit.workflows.preprocess_spectra import preprocess_to_file
    from sitekit_cli.formatting.common import format_exclusions

    result = preprocess_to_file(source_paths, output_path)
    lines = [f"Refused {exclusion.source}: {exclusion.reason}" for exclusion in result.refused]
    lines += format_exclusions("Skipped", result.skipped)
    lines.append(
        f"{len(result.ids)} accepted, {len(result.refused)} refused and {len(result.skipped)} skipped. "
        f"Wrote {output_path}."
    )
    print_result(
        {"accepted": len(result.ids), "refused": result.refused, "skipped": result.skipped, "out": output_path},
        lines,
        as_json=as_json,
    )


@app.command("import")
def run_import(
    site_path: SitePath,
    source_paths: Annotated[
        list[Path] | None, Argument(metavar="[SRC]...", help="Files, directories, zips or feature tables.")
    ] = None,
    labels_path: Annotated[
        Path | None, Option("--labels", help="The laboratory's results: CSV, TSV, xlsx, xls or WHONET.")
    ] = None,
    identifications_path: IdentificationsPath = None,
    organism: OrganismOption = None,
    drug: DrugOption = None,
    id_column: IdColumnOption = None,
    result_column: Annotated[
        str | None, Option("--result-column", "--label-column", help="The column of results.")
    ] = None,
    drug_column: Annotated[
        str | None, Option(help="The column that names the drug, if each drug has its own row.")
    ] = None,
    isolate_column: Annotated[str | None, Option(help="The column of isolate numbers within an accession.")] = None,
    organism_column: Annotated[str | None, Option(help="The column of organisms.")] = None,
    specimen_column: Annotated[str | None, Option(help="The column of specimen types.")] = None,
    patient_column: Annotated[str | None, Option(help="The column of patient ids.")] = None,
    episode_column: Annotated[str | None, Option(help="The column of episode or admission ids.")] = None,
    date_column: Annotated[str | None, Option(help="The column of specimen dates.")] = None,
    date_order: DateOrderOption = None,
    id_pattern: Annotated[
        str | None,
        Option(metavar="REGEX", help="Takes the sample id out of a spectrum's name: its first group, or its match."),
    ] = None,
    exclusions: Annotated[
        list[str] | None, Option("--exclude", metavar="COLUMN=VALUE", help="Drop these label rows. Repeat it for more.")
    ] = None,
    encoding: Annotated[
        str | None, Option(help="The label file's encoding, such as big5. By default, it is detected.")
    ] = None,
    accept_corrections: Annotated[
        bool, Option("--accept-corrections", help="Continue although many existing labels would change.")
    ] = False,
    include_hygiene: HygieneFlag = False,
    report_path: Annotated[
        Path | None, Option("--account", help="Where to write the full list. By default, SITE/last-import.csv.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the report and store nothing.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Create or update a site. Accounts for everything that is left out, and is safe to repeat."""
    from sitekit.readers.labels import LabelColumns
    from sitekit.workflows.import_data import import_files
    from sitekit_cli.formatting.data import format_import_report

    columns = LabelColumns(
        sample=id_column,
        result=result_column,
        patient=patient_column,
        episode=episode_column,
        date=date_column,
        date_order=date_order,
        drug=drug_column,
        isolate=isolate_column,
        organism=organism_column,
        specimen=specimen_column,
        exclude=tuple(exclusions or ()),
        encoding=encoding,
    )
    report = import_files(
        site_path,
        source_paths or (),
        labels=labels_path,
        identifications=identifications_path,
        columns=columns,
        dry_run=dry_run,
        full_list=report_path,
        organism=organism,
        drug=drug,
        id_pattern=id_pattern,
        accept_corrections=accept_corrections,
        include_hygiene=include_hygiene,
    )
    print_result(report, format_import_report(report), as_json=as_json, target=report.target)


@app.command("status")
def run_status(site_path: SitePath, as_json: JsonFlag = False) -> None:
    """Show what the site holds, its alarm and its federation, and the next step."""
    from sitekit.reports.next_step import format_next_step
    from sitekit.serialization.json_encoding import get_serialized_fields
    from sitekit.workflows.get_status import get_status
    from sitekit_cli.formatting.status import format_status

    status = get_status(site_path)
    next_step = format_next_step(status, site_path)
    print_result(
        get_serialized_fields(status) | {"next_step": next_step},
        format_status(status, next_step),
        as_json=as_json,
        target=status.target,
    )


@app.command("forget")
def run_forget(
    site_path: SitePath,
    sample: Annotated[str | None, Option(help="Remove every spectrum, label and prediction with this id.")] = None,
    patient: Annotated[
        str | None, Option(help="Erase this patient, and keep them out of later imports and predictions.")
    ] = None,
    import_number: Annotated[int | None, Option("--import", help="Undo this import. `status` lists them.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Remove a sample, a patient or one import. Names the models that used it."""
    from sitekit.workflows.delete_data import forget
    from sitekit_cli.formatting.common import format_notices

    if sum(choice is not None for choice in (sample, patient, import_number)) != 1:
        raise BadParameter("Give one of --sample, --patient and --import.")
    result = forget(site_path, sample=sample, patient=patient, import_number=import_number)
    lines = [
        f"Removed {result.spectra} spectra, {result.labels} labels and {result.predictions} logged predictions.",
        f"These models used it, and do not change until you train again: {', '.join(map(str, result.models))}."
        if result.models
        else "No model used it.",
        *format_notices(has_alarm=result.alarm),
    ]
    print_result(result, lines, as_json=as_json)


@app.command("split")
def run_split(
    source_path: Annotated[Path, Argument(metavar="SRC", help="A data set's directory, zip or feature table.")],
    output_directory: Annotated[Path, Option("--out", help="A new directory that gets the sites.")],
    column: Annotated[str | None, Option("--by", help="A column, such as hospital or year.")] = None,
    site_count: Annotated[
        int | None, Option("--sites", min=1, max=100, help="Or this many sites, at random by patient.")
    ] = None,
    seed: SeedOption = 0,
    organism: OrganismOption = None,
    drug: DrugOption = None,
    include_hygiene: HygieneFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Cut a public data set into sites."""
    from sitekit.workflows.split_dataset import split_dataset
    from sitekit_cli.formatting.common import format_exclusions

    if (column is None) == (site_count is None):
        raise BadParameter("Give either --by or --sites.")
    result = split_dataset(
        source_path,
        output_directory,
        by=column,
        sites=site_count,
        seed=seed,
        organism=organism,
        drug=drug,
        include_hygiene=include_hygiene,
    )
    rows = [(site.path, site.added, site.positive_count, site.negative_count) for site in result.sites.values()]
    lines = [
        *format_exclusions("Refused", result.refused),
        *format_table([("Site", "Added", *result.target.class_names), *rows]),
    ]
    print_result(result, lines, as_json=as_json, target=result.target)


@app.command("backup")
def run_backup(
    site_path: SitePath,
    output_path: Annotated[Path, Option("--out", help="The file to write.")],
    as_json: JsonFlag = False,
) -> None:
    """Write a verified copy of the site. Its services may keep running."""
    from sitekit.workflows.back_up_site import back_up_site

    result = back_up_site(site_path, output_path)
    print_result(
        result,
        [
            f"Wrote and verified {output_path}: {result.samples} samples and {len(result.models)} models. "
            "It holds patient data and keys."
        ],
        as_json=as_json,
    )


@app.command("restore")
def run_restore(
    backup_path: Annotated[Path, Argument(metavar="FILE", help="A file from `sitekit backup`.")],
    site_path: SitePath,
    as_json: JsonFlag = False,
) -> None:
    """Replace or create a site from a backup. Later erasures stay in effect."""
    from sitekit.workflows.back_up_site import restore_site

    result = restore_site(backup_path, site_path)
    lines = [f"Restored and verified {site_path}: {result.samples} samples and {len(result.models)} models."]
    if result.later_results:
        lines.append(f"The results that were reported after the backup are in {result.later_results}.")
    print_result(result, lines, as_json=as_json)
