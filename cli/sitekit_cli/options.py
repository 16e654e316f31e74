"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sitekit.tables.dates import DateOrder
from sitekit.training.settings import MAX_ROUNDS, MAX_SEED

SitePath = Annotated[Path, Argument(metavar="SITE", help="The site's directory.")]
SourcePaths = Annotated[
    list[Path], Argument(metavar="SRC...", help="Spectrum files, directories, zips or feature tables.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON object.")]
ReportDirectory = Annotated[Path | None, Option("--out", help="A directory for report.html and results.json.")]
ValidationReportPath = Annotated[
    Path | None, Option("--out", help="An HTML file or a directory, for a validation report to print.")
]
IdentificationsPath = Annotated[
    Path | None,
    Option(
        "--identifications",
        help="Species results. They confirm the target organism at a score ≥ 2.0 and consistency A.",
    ),
]
SpeciesConfirmedFlag = Annotated[
    bool, Option("--species-confirmed", help="Every spectrum is already known to be the target organism.")
]
IdColumnOption = Annotated[str | None, Option("--id-column", help="The column of sample ids, if its name is unusual.")]
DateOrderOption = Annotated[DateOrder | None, Option("--date-order", help="How to read dates such as 01/02/2024.")]
OrganismOption = Annotated[
    str | None, Option("--organism", help="A new site's organism. By default, Staphylococcus aureus.")
]
DrugOption = Annotated[str | None, Option("--drug", help="A new site's drug or mechanism. By default, methicillin.")]
HygieneFlag = Annotated[
    bool, Option("--include-hygiene", help="Keep the screening isolates of DRIAMS' hygiene workstation.")
]
ActivateFlag = Annotated[
    bool, Option("--activate", help="Make the new model the active one, even if the site has one.")
]
ReasonOption = Annotated[str, Option("--reason", help="Why the model is activated, for the site's record.")]
VersionOption = Annotated[int | None, Option("--version", help="A model's number. By default, the active one.")]
SeedOption = Annotated[int, Option("--seed", min=0, max=MAX_SEED, help="The same seed gives the same result.")]
NetworkOption = Annotated[
    str, Option("--network", help="compact, paper (120M parameters: a GPU or hours), or an installed extension.")
]
RoundsOption = Annotated[
    int, Option("--rounds", min=1, max=MAX_ROUNDS, help="The most rounds. The validation loss may end training sooner.")
]
