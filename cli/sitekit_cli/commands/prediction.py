"""`predict`, `results`, `serve`, `watch` and `monitor`."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Exit, Option, Typer

from sitekit.system.imports import import_prediction_libraries
from sitekit_cli.options import (
    DateOrderOption,
    IdColumnOption,
    IdentificationsPath,
    JsonFlag,
    SitePath,
    SourcePaths,
    SpeciesConfirmedFlag,
    ValidationReportPath,
)
from sitekit_cli.output import print_result

app = Typer()
_ALARM_EXIT_STATUS = 3


class _ResultFormat(StrEnum):
    CSV = "csv"
    HL7 = "hl7"


@app.command("predict")
def run_predict(
    site_path: SitePath,
    source_paths: SourcePaths,
    output_path: Annotated[Path, Option("--out", help="The CSV file to write, with one row for each sample.")],
    identifications_path: IdentificationsPath = None,
    species_confirmed: SpeciesConfirmedFlag = False,
    id_column: IdColumnOption = None,
    date_order: DateOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn spectra into calls, such as MRSA, MSSA, await-ast or invalid, and log them."""
    from sitekit.readers.labels import LabelColumns
    from sitekit.workflows.predict_samples import PredictionRequest, predict_to_file
    from sitekit_cli.formatting.prediction import count_calls, format_predictions

    import_prediction_libraries()
    request = PredictionRequest(
        sources=source_paths,
        identifications=identifications_path,
        species_confirmed=species_confirmed,
        columns=LabelColumns(sample=id_column, date_order=date_order),
    )
    result = predict_to_file(site_path, request, output_path)
    document = {
        "samples": len(result.predictions),
        "calls": count_calls(result),
        "out": output_path,
        "model": result.model,
        "alarm": result.alarm,
        "unread_files": result.unread_files,
        "identification_columns": result.identification_columns,
    }
    print_result(document, format_predictions(result, output_path), as_json=as_json)


@app.command("results")
def run_results(
    site_path: SitePath,
    since: Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Results reported from this day on.")] = None,
    run: Annotated[str | None, Option(help="Results of the runs with this name.")] = None,
    sample: Annotated[str | None, Option(help="Results of this sample id.")] = None,
    discordant: Annotated[bool, Option("--discordant", help="Only the calls that an AST result contradicts.")] = False,
    output_path: Annotated[Path | None, Option("--out", help="A CSV file or, for HL7, a directory.")] = None,
    output_format: Annotated[_ResultFormat, Option("--format", help="The format of --out.")] = _ResultFormat.CSV,
    as_json: JsonFlag = False,
) -> None:
    """List every call that was reported, oldest first, with amendments and AST results."""
    from sitekit.storage.results import ResultFilter
    from sitekit.workflows.list_results import list_results, write_results
    from sitekit_cli.formatting.prediction import format_results

    if output_format is _ResultFormat.HL7 and output_path is None:
        raise BadParameter("--format hl7 needs --out, for the directory of messages.")
    results = list_results(
        site_path, ResultFilter(since=since and since.date(), run=run, sample_id=sample, is_discordant=discordant)
    )
    if output_path:
        write_results(site_path, results, output_path, as_hl7=output_format is _ResultFormat.HL7)
    print_result(
        {"results": results},
        [f"Wrote {len(results)} results to {output_path}."] if output_path else format_results(results),
        as_json=as_json,
    )


@app.command("serve")
def run_serve(
    site_path: SitePath,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8765,
    host: Annotated[str, Option(help="Any address but loopback needs --certificate.")] = "127.0.0.1",
    certificate_path: Annotated[Path | None, Option("--certificate", help="A TLS certificate in PEM form.")] = None,
    key_path: Annotated[Path | None, Option("--key", help="Its private key, if that is in another file.")] = None,
    species_confirmed: SpeciesConfirmedFlag = False,
) -> None:
    """Serve the bench page, the oversight page and the API. The token is SITEKIT_TOKEN, or else is generated."""
    from sitekit.workflows.open_site import open_site
    from sitekit_client.web.server import ServerOptions, serve_site

    import_prediction_libraries()
    serve_site(
        open_site(site_path),
        ServerOptions(
            host=host,
            port=port,
            certificate_path=certificate_path,
            key_path=key_path,
            species_confirmed=species_confirmed,
        ),
    )


@app.command("watch")
def run_watch(
    site_path: SitePath,
    directory: Annotated[Path, Argument(help="The instrument's output directory.")],
    output_directory: Annotated[Path, Option("--out", help="The directory that gets one CSV file for each run.")],
    identifications_path: Annotated[
        Path | None,
        Option(
            "--identifications",
            help="A file of species results, or a directory that gets <run>.csv. Runs wait for them.",
        ),
    ] = None,
    species_confirmed: SpeciesConfirmedFlag = False,
    settle_seconds: Annotated[
        float, Option("--settle", min=0, help="Seconds for which a run's files must not change.")
    ] = 5,
    includes_old_runs: Annotated[
        bool, Option("--all-runs", help="Also take the runs that were over a day old at the first start.")
    ] = False,
    hl7_directory: Annotated[
        Path | None, Option("--hl7", metavar="DIR", help="Also write each result here as an HL7 message.")
    ] = None,
    mllp_address: Annotated[
        str | None, Option("--mllp", metavar="HOST:PORT", help="Also send each result to this HL7 listener.")
    ] = None,
    resends_rejected: Annotated[
        bool, Option("--resend-rejected", help="Send again the messages that the listener has rejected.")
    ] = False,
) -> None:
    """Write calls for each run in an instrument's directory."""
    from sitekit.workflows.open_site import open_site
    from sitekit_client.hl7_delivery import Destination, DirectoryDestination, MllpDestination
    from sitekit_client.watching.run_publisher import WatchOptions
    from sitekit_client.watching.watcher import watch_directory

    destinations: list[Destination] = [DirectoryDestination(hl7_directory)] if hl7_directory else []
    if mllp_address:
        destinations.append(MllpDestination.from_address(mllp_address))
    options = WatchOptions(
        directory=directory,
        output_directory=output_directory,
        identifications=identifications_path,
        species_confirmed=species_confirmed,
        settle_seconds=settle_seconds,
        includes_old_runs=includes_old_runs,
        destinations=destinations,
        resends_rejected=resends_rejected,
    )
    import_prediction_libraries()
    watch_directory(open_site(site_path), options)


@app.command("monitor")
def run_monitor(
    site_path: SitePath,
    version: Annotated[int | None, Option(help="Count this model's calls only. By default, all.")] = None,
    output_path: ValidationReportPath = None,
    as_json: JsonFlag = False,
) -> None:
    """Check logged calls against later AST results. Exits with 3 if an error limit is broken."""
    from sitekit.reports.advice import format_alarm
    from sitekit.reports.validation import write_validation_report
    from sitekit.serialization.json_encoding import get_serialized_fields
    from sitekit.workflows.monitor_model import monitor_site
    from sitekit_cli.formatting.prediction import format_monitoring

    import_prediction_libraries()
    result, validation = monitor_site(site_path, version)
    advice = format_alarm(result.alarm_details, result.target, site_path) if result.alarm_details else ""
    lines = list(format_monitoring(result, advice))
    if output_path:
        lines.append(f"The report is {write_validation_report(validation, output_path)}")
    print_result(get_serialized_fields(result) | {"advice": advice}, lines, as_json=as_json, target=result.target)
    if result.alarm:
        raise Exit(_ALARM_EXIT_STATUS)
