"""`calibrate` and `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from sitekit_calibration.policy import Method, Policy
from sitekit_cli.options import (
    ActivateFlag,
    DateOrderOption,
    JsonFlag,
    ReasonOption,
    ValidationReportPath,
    VersionOption,
)
from sitekit_cli.output import print_result

app = Typer()
_OptionalSitePath = Annotated[Path | None, Argument(metavar="[SITE]", help="The site's directory, or use --scores.")]
_ScoresPath = Annotated[
    Path | None, Option("--scores", help="A table with the columns label and score, from any model.")
]
_ScoreColumn = Annotated[str, Option(help="The column of scores in --scores.")]
_LabelColumn = Annotated[str, Option(help="The column of labels in --scores.")]
_Since = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], help="Use isolates from this day on.")]
_Instrument = Annotated[str | None, Option(help="Use isolates from this instrument only.")]


def _create_policy_option(meaning: str, default: object) -> object:
    return Option(help=f"{meaning}  [default: the site's, or {default}]")


def _require_one_source(
    site_path: Path | None,
    scores_path: Path | None,
    site_options: Mapping[str, object],
    score_options: Mapping[str, object],
) -> None:
    if (site_path is None) == (scores_path is None):
        raise BadParameter("Give either a site or --scores.")
    for name, value in (score_options if site_path else site_options).items():
        if value:
            raise BadParameter(f"--{name} does not go with {'a site' if site_path else '--scores'}.")


@app.command("calibrate")
def run_calibrate(
    site_path: _OptionalSitePath = None,
    scores_path: _ScoresPath = None,
    output_path: Annotated[Path | None, Option("--out", help="With --scores, the calibration file to write.")] = None,
    method: Annotated[Method, Option(help="Beta and isotonic need the netcal extra.")] = Policy.method,
    very_major: Annotated[
        float | None,
        _create_policy_option(
            "The share of resistant isolates that may be called susceptible.", Policy.very_major_limit
        ),
    ] = None,
    major: Annotated[
        float | None,
        _create_policy_option("The share of susceptible isolates that may be called resistant.", Policy.major_limit),
    ] = None,
    confidence: Annotated[
        float | None, _create_policy_option("The confidence with which each limit holds.", Policy.confidence)
    ] = None,
    reject: Annotated[
        float | None, Option(help="Instead of limits, withhold this share, such as the paper's 0.2.")
    ] = None,
    prevalence: Annotated[
        float | None,
        _create_policy_option("The true resistant share, if these isolates were balanced by design.", "none"),
    ] = None,
    reset: Annotated[bool, Option("--reset", help="Keep none of the site's limits, prevalence or --since.")] = False,
    since: _Since = None,
    instrument: _Instrument = None,
    version: VersionOption = None,
    activate: ActivateFlag = False,
    reason: ReasonOption = "",
    score_column: _ScoreColumn = "score",
    label_column: _LabelColumn = "label",
    date_order: DateOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the calibrator and the thresholds. Works on a site's model or on any scores."""
    from sitekit.readers.score_file import ScoreFile
    from sitekit.serialization.json_encoding import get_serialized_fields
    from sitekit.targets import MRSA_TARGET
    from sitekit.workflows.calibrate_scores import calibrate_score_file
    from sitekit_cli.formatting.calibration import format_calibration, format_site_calibration

    _require_one_source(
        site_path, scores_path, {"version": version, "activate": activate, "reason": reason}, {"out": output_path}
    )
    first_day = since and since.date()
    limits = {"very_major_limit": very_major, "major_limit": major, "confidence": confidence, "prevalence": prevalence}
    overrides = {name: value for name, value in limits.items() if value is not None}
    policy = Policy(method, reject=reject, **overrides)
    if site_path:
        from sitekit.site.cohort_loader import Selection
        from sitekit.workflows.calibrate_model import calibrate, get_site_policy

        if not reset:
            policy = replace(get_site_policy(site_path), method=method, reject=reject, **overrides)
        site_result = calibrate(
            site_path,
            policy,
            Selection(first_day, instrument),
            version=version,
            activate=activate,
            reset=reset,
            reason=reason,
        )
        print_result(
            site_result, format_site_calibration(site_result, site_path), as_json=as_json, target=site_result.target
        )
    elif scores_path and output_path:
        result = calibrate_score_file(
            ScoreFile(scores_path, score_column, label_column, first_day, instrument, date_order), policy, output_path
        )
        document = get_serialized_fields(result) | {"model": None, "active": None, "synthetic": False}
        print_result(document, [*format_calibration(result, MRSA_TARGET), f"Wrote {output_path}."], as_json=as_json)
    else:
        raise BadParameter("--scores needs --out, for the calibration file.")


@app.command("evaluate")
def run_evaluate(
    site_path: _OptionalSitePath = None,
    model_directory: Annotated[
        Path | None, Option("--model", help="Another site's exported model, to test on this site.")
    ] = None,
    scores_path: _ScoresPath = None,
    calibration_path: Annotated[
        Path | None, Option("--calibration", help="With --scores, a calibration file to apply.")
    ] = None,
    output_path: ValidationReportPath = None,
    scores_output_path: Annotated[
        Path | None, Option("--scores-out", help="A CSV file for each test isolate's score and call.")
    ] = None,
    since: _Since = None,
    instrument: _Instrument = None,
    version: VersionOption = None,
    score_column: _ScoreColumn = "score",
    label_column: _LabelColumn = "label",
    date_order: DateOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Compute metrics with intervals, and a verdict on each limit. Works on a site's test part or on any scores."""
    from sitekit.readers.score_file import ScoreFile
    from sitekit.reports.validation import serialize_validation, write_validation_report
    from sitekit.workflows.evaluate_scores import evaluate_score_file
    from sitekit_cli.formatting.validation import format_validation

    _require_one_source(
        site_path,
        scores_path,
        {"model": model_directory, "version": version, "scores-out": scores_output_path},
        {"calibration": calibration_path},
    )
    first_day = since and since.date()
    if scores_path:
        validation = evaluate_score_file(
            ScoreFile(scores_path, score_column, label_column, first_day, instrument, date_order), calibration_path
        )
    elif site_path:
        from sitekit.site.cohort_loader import Selection
        from sitekit.workflows.evaluate_model import evaluate, write_score_file

        validation = evaluate(
            site_path, Selection(first_day, instrument), version=version, model_directory=model_directory
        )
        if scores_output_path:
            write_score_file(validation, scores_output_path)
    lines = list(format_validation(validation))
    if output_path:
        lines.append(f"The report is {write_validation_report(validation, output_path)}")
    print_result(serialize_validation(validation), lines, as_json=as_json, target=validation.target)
