"""`split`: a data set, cut into sites."""

import re
import shutil
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import pandas as pd

from sitekit.federation.limits import MAX_SITES
from sitekit.ingestion.import_session import ImportSession
from sitekit.readers.discovery import DiscoveryOptions
from sitekit.readers.labels import LabelOptions
from sitekit.readers.organisms import parse_target
from sitekit.readers.records import AcceptedSpectrum, Acquisition, ExcludedSource, normalize_patient_id
from sitekit.readers.sources import read_sources
from sitekit.readers.susceptibility import LabelRules
from sitekit.serialization.json_encoding import convert_to_json_value
from sitekit.system.hashing import hash_text
from sitekit.tables.table import get_column_key
from sitekit.targets import Target
from sitekit.workflows.import_data import SPECTRA_PER_TRANSACTION, complete_import, open_import_session, set_target
from sitekit.workflows.open_site import create_site
from sitekit_calibration.errors import InputError


@dataclass(frozen=True)
class SplitSite:
    """One new site, with its samples and its usable isolates of each class."""

    path: Path
    added: int
    positive_count: int
    negative_count: int


@dataclass(frozen=True)
class SplitResult:
    """The new sites by name, and the spectra that none of them got."""

    target: Target
    sites: dict[str, SplitSite]
    refused: list[ExcludedSource]

    def to_dataframe(self) -> pd.DataFrame:
        """Return one row for each site."""
        import pandas as pd

        return pd.DataFrame(
            [{"site": name, **convert_to_json_value(site, self.target)} for name, site in self.sites.items()]
        )


def split_dataset(
    source: Path | str,
    out: Path | str,
    *,
    by: str | None = None,
    sites: int | None = None,
    seed: int = 0,
    organism: str | None = None,
    drug: str | None = None,
    include_hygiene: bool = False,
) -> SplitResult:
    """Cut `source` into new sites below `out`: by the column `by`, or into `sites` sites at random by patient."""
    if (by is None) == (sites is None) or not 1 <= (sites or 1) <= MAX_SITES:
        raise InputError(f"Give either by, or sites from 1 to {MAX_SITES}; got by={by!r} and sites={sites!r}.")
    output_directory = Path(out)
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(
            f"{output_directory} is not empty. "
            "Splitting into it could put one site's test rows in another's training part. Give a new directory."
        )
    target = parse_target(organism, drug)
    options = DiscoveryOptions(
        LabelOptions(rules=LabelRules(target)), by or "", [output_directory], includes_hygiene=include_hygiene
    )
    sessions: dict[str, ImportSession] = {}
    refused = []
    with ExitStack() as cleanup:
        # The directory was empty, so after a failure everything in it is this call's own.
        cleanup.callback(shutil.rmtree, output_directory, ignore_errors=True)
        with ExitStack() as open_sessions:
            for batch in batched(read_sources([source], options), SPECTRA_PER_TRANSACTION, strict=False):
                shares = defaultdict(list)
                for result in batch:
                    if isinstance(result, AcceptedSpectrum):
                        shares[
                            _get_column_value(result.acquisition, by)
                            if by
                            else _draw_site_name(result.acquisition, sites or 1, seed)
                        ].append(result)
                    elif result.reason.is_refusal:
                        refused.append(ExcludedSource(result.acquisition.source, result.message))
                if len(sessions.keys() | shares.keys()) > MAX_SITES:
                    raise InputError(
                        f"Splitting by {by} would make more than {MAX_SITES} sites. Choose another column."
                    )
                for name, share in shares.items():
                    if name not in sessions:
                        sessions[name] = open_sessions.enter_context(
                            open_import_session(create_site(output_directory / name), Path(source).name)
                        )
                        set_target(sessions[name], target)
                    sessions[name].add_spectra(share)
            if not sessions:
                raise InputError(f"{source} has no usable {target.short_organism} spectra.")
            reports = {
                name: complete_import(session, [], session.site.import_report_path)
                for name, session in sorted(sessions.items())
            }
        cleanup.pop_all()
    return SplitResult(
        target,
        {
            name: SplitSite(output_directory / name, report.added, report.positive_count, report.negative_count)
            for name, report in reports.items()
        },
        refused,
    )


def _draw_site_name(acquisition: Acquisition, site_count: int, seed: int) -> str:
    patient = normalize_patient_id(acquisition.label.patient) if acquisition.label else ""
    return f"site-{int.from_bytes(hash_text(f'{seed} {patient or acquisition.sample_id}')) % site_count + 1}"


def _get_column_value(acquisition: Acquisition, column: str) -> str:
    attributes = {
        "run": acquisition.run,
        "instrument": acquisition.instrument,
        "year": str(acquisition.day.year) if acquisition.day else "",
    }
    values = {name: value for name, value in attributes.items() if value} | dict(acquisition.metadata)
    if get_column_key(column) not in values:
        raise InputError(f"{acquisition.source} has no column {column!r}. It has: {', '.join(values) or 'none'}.")
    return re.sub(r"[^\w-]+", "-", values[get_column_key(column)]).strip("-")[:64] or "unknown"
