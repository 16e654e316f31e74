"""Predicting one run, and writing its CSV file or its error."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sitekit.ingestion.saved_options import build_discovery_options
from sitekit.models.site_model import SiteModel
from sitekit.prediction.csv_output import write_record_file
from sitekit.prediction.records import Prediction
from sitekit.readers.identifications import IdentificationFile
from sitekit.readers.sources import list_acquisitions
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelCache
from sitekit.site.pseudonyms import load_pseudonymizer
from sitekit.system.files import GROUP_READABLE_MODE, write_file
from sitekit.system.hashing import hash_bytes
from sitekit.workflows.predict_samples import PredictionRequest, predict_samples
from sitekit_calibration.errors import InputError
from sitekit_client.hl7_delivery import Destination
from sitekit_client.watching.run_discovery import FileSignature, Run, compute_file_signature
from sitekit_client.watching.run_species import RunSpecies
from sitekit_client.watching.run_state import WatchedRun, WatchedRuns

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """What to watch and where results go. `identifications` is a shared file, or a directory of `<run>.csv`."""

    directory: Path
    output_directory: Path
    identifications: Path | None = None
    species_confirmed: bool = False
    settle_seconds: float = 5
    includes_old_runs: bool = False
    destinations: Sequence[Destination] = ()
    resends_rejected: bool = False


@dataclass(frozen=True)
class RunInputs:
    """The signatures of a run's spectra and of its identifications, whose file `is_shared` if other runs use it."""

    spectra: FileSignature
    identifications: FileSignature
    identifications_path: Path | None
    is_shared: bool


class RunPublisher:
    """Publishes the runs of one watcher."""

    def __init__(self, site: Site, options: WatchOptions, states: WatchedRuns) -> None:
        self._site = site
        self._options = options
        self._states = states
        self._models = ModelCache(site)
        self._models.get_model()

    def list_own_identifications(self, run: Run) -> list[Path]:
        """Return where a file that belongs to `run` alone can be, in order of precedence."""
        paths = [run.identifications] if run.identifications else []
        if directory := self._options.identifications:
            paths += [directory / f"{name}.csv" for name in dict.fromkeys((run.name.removesuffix(".zip"), run.name))]
        return paths

    def inspect_inputs(self, run: Run) -> RunInputs:
        """Return the current signatures of `run`."""
        own_path = next(filter(Path.is_file, self.list_own_identifications(run)), None)
        shared_path = self._options.identifications
        path = own_path or (shared_path if shared_path and shared_path.is_file() else None)
        return RunInputs(
            run.compute_signature(), compute_file_signature([path] if path else []), path, is_shared=own_path is None
        )

    def publish_run(self, run: Run, inputs: RunInputs, *, is_only_new_run: bool) -> bool:
        """Predict `run` if its inputs can change its results. Return false if it is waiting for identifications."""
        model = self._models.get_model()
        state = self._states.get_state(run.name)
        with self._site.open_database() as database:
            pseudonymizer = load_pseudonymizer(self._site, database)
            discovery_options = build_discovery_options(self._site, database, None)
        path = inputs.identifications_path
        file = IdentificationFile(path, model.target) if path else None
        if path and file and file.is_keyed_by_spot and inputs.is_shared:
            digest = hash_bytes(path.read_bytes()).hex()
            if state.species and digest != state.spot_file:
                file = None
            elif digest != state.spot_file and (self._states.is_spot_file_used(digest) or not is_only_new_run):
                raise InputError(
                    f"{path} names spots, not samples, so it belongs to one run. Give each run its own file, "
                    "or add sample ids."
                )
            else:
                state = replace(state, spot_file=digest)
        species = RunSpecies(file, state.species, pseudonymizer, is_shared=inputs.is_shared)
        for acquisition in list_acquisitions(run.sources, discovery_options) if file else ():
            species.identify_spectrum(acquisition.sample_id, acquisition.alias, acquisition.spot, acquisition.run_key)
        has_identifications = bool(species.identifications) or not inputs.is_shared
        if self._options.identifications and not has_identifications:
            self._get_error_path(run).unlink(missing_ok=True)
            return False
        if state.spectra != inputs.spectra.digest or species.has_changed:
            self._write_predictions(run, model, species if has_identifications else None)
        # The run stays recent only while its own files change, not for as long as a shared file does.
        changed_at = time.time() if state.spectra != inputs.spectra.digest or species.has_changed else state.changed_at
        updated = WatchedRun(
            spectra=inputs.spectra.digest,
            identifications=inputs.identifications.digest,
            changed_at=changed_at,
            species=dict(species.identifications),
            spot_file=state.spot_file,
        )
        self._states.save_states({run.name: updated})
        return True

    def report_error(self, run: Run, error: Exception) -> None:
        """Replace the CSV file of `run`, which no longer reflects its files, with `error`."""
        logger.warning("%s: %s", run.name, error)
        state = self._states.get_state(run.name)
        if state.spectra:
            self._states.save_states({run.name: replace(state, spectra="")})
        with suppress(OSError):
            self._get_csv_path(run).unlink(missing_ok=True)
        with suppress(OSError):
            write_file(self._get_error_path(run), f"{error}\n", mode=GROUP_READABLE_MODE)

    def _write_predictions(self, run: Run, model: SiteModel, species: RunSpecies | None) -> None:
        destination_names = [destination.name for destination in self._options.destinations]
        request = PredictionRequest(
            sources=run.sources,
            identifications=species,
            species_confirmed=self._options.species_confirmed,
            destinations=destination_names,
        )
        result = predict_samples(self._site, request, model)
        write_record_file(self._get_csv_path(run), Prediction, result.predictions)
        self._get_error_path(run).unlink(missing_ok=True)
        for unread in result.unread_files:
            logger.warning("%s was not read: %s.", unread.source, unread.reason)
        logger.info("%s: %d samples.", run.name, len(result.predictions))

    def _get_csv_path(self, run: Run) -> Path:
        return self._options.output_directory / f"{run.name}.csv"

    def _get_error_path(self, run: Run) -> Path:
        return self._options.output_directory / f"{run.name}.error.txt"
