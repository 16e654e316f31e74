"""`demo`: synthetic hospitals, sent through the same code as real ones."""

import logging
import shutil
import tempfile
from operator import attrgetter
from pathlib import Path

from sitekit.analysis.repeats import SimulationResult
from sitekit.cohort import SYNTHETIC_INSTRUMENT_PREFIX
from sitekit.reports.formatting import SYNTHETIC_NOTICE
from sitekit.site.directory import Site
from sitekit.storage.spectra import list_instruments
from sitekit.synthetic.hospitals import DEMO_HOSPITALS, SPOTS, write_identifications
from sitekit.system.files import write_file
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.import_data import import_files
from sitekit.workflows.predict_samples import PredictionRequest, PredictionResult, predict_to_file
from sitekit_calibration.errors import InputError
from sitekit_cli.simulation import simulate

logger = logging.getLogger(__name__)

_MARKER_FILE_NAME = "SYNTHETIC.txt"
_PLATE_RUN_INDEX = 20  # in weeks after the first run, so later than all that the models have seen


def create_demo(output_directory: Path, seed: int) -> tuple[SimulationResult, PredictionResult]:
    """Import and federate three synthetic hospitals, and predict one new plate of the first."""
    _remove_earlier_demo(output_directory)
    write_file(output_directory / _MARKER_FILE_NAME, SYNTHETIC_NOTICE + "\n")
    site_paths = [output_directory / "sites" / hospital.name for hospital in DEMO_HOSPITALS]
    for site_path, (hospital, isolate_count) in zip(site_paths, DEMO_HOSPITALS.items(), strict=True):
        logger.info("Making and importing %d synthetic isolates for %s.", isolate_count, hospital.name)
        with tempfile.TemporaryDirectory(prefix="sitekit-") as scratch_directory:
            spectrum_directory = Path(scratch_directory, "synthetic-spectra")
            labels_path = output_directory / "labels" / f"synthetic-{hospital.name}.csv"
            hospital.write_runs(spectrum_directory, labels_path, isolate_count, seed)
            import_files(site_path, [spectrum_directory], labels=labels_path)
    simulation = simulate(site_paths, output_directory, TrainingSettings(seed=seed))

    plate_directory = output_directory / "plate"
    identifications_path = output_directory / "plate-identifications.csv"
    sample_ids = next(iter(DEMO_HOSPITALS)).write_runs(
        plate_directory, output_directory / "labels" / "synthetic-plate.csv", len(SPOTS), seed + 1, _PLATE_RUN_INDEX
    )
    write_identifications(identifications_path, sample_ids)
    request = PredictionRequest(sources=[plate_directory], identifications=identifications_path)
    return simulation, predict_to_file(site_paths[0], request, output_directory / "predictions.csv")


def _remove_earlier_demo(output_directory: Path) -> None:
    """Delete the directories of an earlier demo, and refuse to overwrite anything else."""
    directories = [
        output_directory / "plate",
        *(output_directory / "sites" / hospital.name for hospital in DEMO_HOSPITALS),
    ]
    files = [
        output_directory / name
        for name in ("report.html", "results.json", "predictions.csv", "plate-identifications.csv")
    ]
    existing_paths = [path for path in (*directories, *files) if path.exists()]
    if existing_paths and not (output_directory / _MARKER_FILE_NAME).exists():
        raise InputError(
            f"{existing_paths[0]} exists, and is not from an earlier demo. Give another directory with --out."
        )
    for site in filter(attrgetter("exists"), map(Site, directories)):
        with site.open_database() as database:
            if not all(name.startswith(SYNTHETIC_INSTRUMENT_PREFIX) for name in list_instruments(database)):
                raise InputError(
                    f"{site.path} now holds real spectra, so the demo will not replace it. Give another --out."
                )
    for directory in filter(Path.exists, directories):
        shutil.rmtree(directory)
