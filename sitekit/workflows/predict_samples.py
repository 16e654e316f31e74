"""`predict`: the one prediction function behind the command line, the page, the API and the watcher."""

import glob
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

from sitekit.ingestion.erasure import ErasureFilter
from sitekit.ingestion.saved_options import build_discovery_options
from sitekit.models.site_model import SiteModel
from sitekit.monitoring.safety_state import read_safety_state, refresh_outcomes
from sitekit.prediction.csv_output import write_records
from sitekit.prediction.decision_rules import SpeciesStatus, decide_call
from sitekit.prediction.evidence import MeasuredSample, measure_samples
from sitekit.prediction.records import Prediction
from sitekit.prediction.result_log import ResultLog, create_prediction
from sitekit.prediction.sample_batches import SampleSpectrum, SampleSpool, SpeciesPolicy
from sitekit.readers.identifications import IdentificationFile, SpeciesSource
from sitekit.readers.labels import LabelColumns
from sitekit.readers.records import ExcludedSource
from sitekit.readers.source_path import SourcePath
from sitekit.readers.sources import NoSpectraError, read_sources
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.site.pseudonyms import load_pseudonymizer
from sitekit.storage.alarms import list_active_alarms
from sitekit.storage.changed_ids import reset_changed_ids
from sitekit.storage.erasures import read_tombstones
from sitekit.storage.labels import resolve_label_ids
from sitekit.system.files import GROUP_READABLE_MODE, mark_output_stale, open_atomic_writer, require_distinct_output
from sitekit.targets import Target
from sitekit.workflows.open_site import SiteArgument, open_site

_SAMPLES_PER_TRANSACTION = 256


@dataclass(frozen=True, kw_only=True)
class PredictionRequest:
    """The spectra to predict, and how. Each result is queued for each of `destinations`."""

    sources: Sequence[Path | str | SourcePath]
    identifications: SpeciesSource | Path | str | None = None
    species_confirmed: bool = False
    columns: LabelColumns | None = None
    excluded_paths: Sequence[Path] = ()
    destinations: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class PredictionResult:
    """The predictions of one request, the files that were not read, and the ids of the logged runs."""

    target: Target
    model: int
    predictions: list[Prediction]
    unread_files: list[ExcludedSource]
    identification_columns: dict[str, str]
    run_ids: list[int]
    alarm: bool
    unconfirmed_count: int  # of samples with a usable spectrum whose species nothing confirms


def predict(
    site: SiteArgument,
    sources: Sequence[Path | str],
    identifications: Path | str | None = None,
    *,
    species_confirmed: bool = False,
    model: SiteModel | None = None,
    columns: LabelColumns | None = None,
    exclude: Iterable[Path] = (),
) -> list[Prediction]:
    """Predict each sample in `sources` with the site's active model, and log the results.

    A spectrum gets a call only if `identifications` or `species_confirmed` says that it is the target organism.
    """
    site = open_site(site)
    request = PredictionRequest(
        sources=sources,
        identifications=identifications,
        species_confirmed=species_confirmed,
        columns=columns,
        excluded_paths=list(exclude),
    )
    return predict_samples(site, request, ModelRegistry(site).load_model(model.version if model else None)).predictions


def predict_to_file(site: SiteArgument, request: PredictionRequest, output_path: Path) -> PredictionResult:
    """Write the predictions of `request` as CSV. After a failure, an earlier output is left as `<name>.stale`."""
    inputs = [Path(source) for source in (*request.sources, request.identifications) if isinstance(source, Path | str)]
    require_distinct_output(output_path, inputs)
    with mark_output_stale(output_path), open_atomic_writer(output_path, text=True, mode=GROUP_READABLE_MODE) as file:
        site = open_site(site)
        excluded_paths = [*request.excluded_paths, *output_path.parent.glob(f"{glob.escape(output_path.name)}.stale")]
        result = predict_samples(
            site, replace(request, excluded_paths=excluded_paths), ModelRegistry(site).load_model()
        )
        write_records(file, Prediction, result.predictions)
    return result


def predict_samples(site: Site, request: PredictionRequest, model: SiteModel) -> PredictionResult:
    """Read, decide and log the samples of `request` with the site's own `model`."""
    settings = site.read_settings()
    identifications = request.identifications
    excluded_paths = [site.path, *request.excluded_paths]
    if isinstance(identifications, Path | str):
        excluded_paths.append(Path(identifications))
        identifications = IdentificationFile(Path(identifications), model.target)
    species = SpeciesPolicy(identifications, request.species_confirmed or settings.species_confirmed)
    predictions = []
    with site.open_database() as database, tempfile.TemporaryFile() as file:
        options = replace(build_discovery_options(site, database, request.columns), excluded_paths=excluded_paths)
        spool = SampleSpool(
            file,
            model,
            species,
            ErasureFilter(read_tombstones(database), load_pseudonymizer(site, database)),
            settings.instrument,
        )
        for result in read_sources(request.sources, options):
            spool.add_result(result)
        samples = spool.list_samples()
        if not samples:
            raise NoSpectraError(f"There are {spool.calibrant_count} calibration spots, but no spectrum of a sample.")
        log = ResultLog(database, model, settings.spectrum_retention_days, request.destinations)
        log.find_known_runs(samples)
        for batch in batched(samples, _SAMPLES_PER_TRANSACTION, strict=False):
            predictions += _report_samples(log, batch, measure_samples(model, batch, spool))
        has_alarm = bool(list_active_alarms(database, model.version))
    return PredictionResult(
        target=model.target,
        model=model.version,
        predictions=predictions,
        unread_files=spool.unread_files,
        identification_columns=identifications.columns_used if isinstance(identifications, IdentificationFile) else {},
        run_ids=list(dict.fromkeys(log.run_ids.values())),
        alarm=has_alarm,
        unconfirmed_count=sum(
            any(
                not spectrum.exclusion and spectrum.species in (SpeciesStatus.UNIDENTIFIED, SpeciesStatus.UNLISTED)
                for spectrum in sample
            )
            for sample in samples
        ),
    )


def _report_samples(
    log: ResultLog, samples: Sequence[Sequence[SampleSpectrum]], measured: Sequence[MeasuredSample]
) -> list[Prediction]:
    """Decide and log in one transaction, so that each call follows the safety state that it is logged under."""
    database = log.database
    predictions = []
    with database.begin_transaction():
        safety = read_safety_state(database, log.model.version)
        reset_changed_ids(database)
        for sample, measurements in zip(samples, measured, strict=True):
            decision = decide_call(log.model, measurements.evidence, safety)
            predictions.append(create_prediction(log.model, sample, decision))
            log.append_result(sample, measurements, decision, predictions[-1])
        log.record_thresholds({sample[0].instrument for sample in samples} & log.model.instruments.keys(), safety)
        resolve_label_ids(database)
        refresh_outcomes(database)
    return predictions
