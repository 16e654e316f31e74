"""`results`, and the views of the result log that the bench page shows."""

import base64
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from sitekit.models.local_attribution import RegionAttribution, compute_top_attributions
from sitekit.monitoring.alarm import Alarm, read_alarm
from sitekit.prediction.csv_output import write_record_file
from sitekit.prediction.result_log import get_first_retained_day
from sitekit.prediction.results import Result, describe_result
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelCache
from sitekit.storage.metadata import read_target
from sitekit.storage.predictions import delete_expired_features, read_predicted_features
from sitekit.storage.results import ResultFilter, RunRow, SampleHit, list_logged_results, list_runs, search_samples
from sitekit.workflows.open_site import SiteArgument, open_site

_MAX_LISTED_RUNS = 100
_MAX_LISTED_SAMPLES = 50


def list_results(site: SiteArgument, result_filter: ResultFilter) -> list[Result]:
    """Return the logged results that pass `result_filter`, oldest first."""
    with open_site(site).begin_transaction(write=False) as database:
        target = read_target(database)
        return [describe_result(row, target) for row in list_logged_results(database, result_filter)]


def write_results(site: SiteArgument, results: Iterable[Result], output_path: Path, *, as_hl7: bool) -> None:
    """Write `results` as one CSV file, or as one HL7 message each into the directory `output_path`."""
    if not as_hl7:
        write_record_file(output_path, Result, results)
        return
    from sitekit.prediction.hl7_output import write_message_file

    site = open_site(site)
    target = site.read_target()
    settings = site.read_settings().hl7
    output_path.mkdir(parents=True, exist_ok=True)
    for result in results:
        write_message_file(output_path, result, target, settings)


@dataclass(frozen=True)
class SearchResult:
    """Runs and samples, newest first."""

    runs: list[RunRow]
    samples: list[SampleHit]


def search_log(site: Site, search_text: str) -> SearchResult:
    """Return the runs and samples whose name contains `search_text` or, if that is empty, today's runs."""
    with site.begin_transaction(write=False) as database:
        runs = list_runs(
            database, since=None if search_text else date.today(), search_text=search_text, limit=_MAX_LISTED_RUNS
        )
        return SearchResult(runs, search_samples(database, search_text, _MAX_LISTED_SAMPLES) if search_text else [])


@dataclass(frozen=True)
class Well:
    """One spot. `exclusion` says why its spectrum did not count toward the sample's call."""

    spot: str
    exclusion: str


@dataclass(frozen=True)
class SampleView:
    """A logged sample with its results, oldest first, and the spots of the last."""

    id: int
    results: list[Result]
    wells: list[Well]


@dataclass(frozen=True)
class RunView:
    """A logged run."""

    id: int
    name: str
    samples: list[SampleView]


def get_run(site: Site, run_id: int) -> RunView | None:
    """Return the run `run_id`, if it is in the log."""
    rows_by_sample = defaultdict(list)
    with site.begin_transaction(write=False) as database:
        target = read_target(database)
        for row in list_logged_results(database, ResultFilter(run_id=run_id)):
            rows_by_sample[row.sample].append(row)
    samples = [
        SampleView(
            sample,
            [describe_result(row, target) for row in rows],
            [Well(spot, exclusion) for spot, exclusion, _ in json.loads(rows[-1].spot_calls)],
        )
        for sample, rows in rows_by_sample.items()
    ]
    return RunView(run_id, samples[0].results[0].run, samples) if samples else None


@dataclass(frozen=True)
class SpectrumView:
    """A sample's mean spectrum, and the regions that drove its score.

    `heights` is base64, with one byte for each feature: the square root of its share of the largest.
    """

    heights: str
    attributions: list[RegionAttribution]


def get_spectrum(site: Site, sample: int, models: ModelCache) -> SpectrumView | None:
    """Return the spectrum of the logged `sample`, unless the site's retention period has ended."""
    retention_days = site.read_settings().spectrum_retention_days
    with site.begin_transaction() as database:
        # A site that makes no predictions would otherwise keep its spectra.
        delete_expired_features(database, get_first_retained_day(retention_days))
        features = read_predicted_features(database, sample)
        rows = list(list_logged_results(database, ResultFilter(sample=sample)))
    if features is None:
        return None
    roots = np.sqrt(np.abs(features))
    heights = base64.b64encode((255 * roots / (roots.max() or 1)).astype(np.uint8).tobytes()).decode()
    return SpectrumView(
        heights, [] if rows[-1].score is None else compute_top_attributions(models.get_model(rows[-1].model), features)
    )


@dataclass(frozen=True)
class LiveState:
    """What an open page polls for. `log_revision` changes with every commit to the store."""

    alarm: Alarm | None
    log_revision: str


def get_live_state(site: Site, version: int) -> LiveState:
    """Return the state under the model `version`, in a time that does not depend on the size of the log."""
    with site.begin_transaction(write=False) as database:
        return LiveState(read_alarm(database, version, counts_labels=False), str(site.database_path.stat().st_mtime_ns))
