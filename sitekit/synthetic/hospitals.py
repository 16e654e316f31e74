"""A simulated hospital's files: runs of Bruker directories, and its laboratory's exports."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import numpy as np

from sitekit.serialization.csv_writer import write_csv
from sitekit.spectra.spectrum import Spectrum
from sitekit.synthetic.instrument import Instrument
from sitekit.synthetic.population import Population
from sitekit.targets import MRSA_TARGET

SPOTS = [f"{row}{column}" for row in "ABCDEFGH" for column in range(1, 13)]
_FIRST_RUN_TIME = datetime(2026, 1, 5, 9, tzinfo=UTC)
_REPEAT_PATIENT_RATE = 0.03  # the share of isolates that come from the same patient as the one before


@dataclass(frozen=True)
class Hospital:
    """A population of isolates, and the instrument that measures them."""

    name: str
    population: Population
    instrument: Instrument

    def generate_isolates(self, seed: int, first_run_index: int = 0) -> Iterator[tuple[bool, Spectrum]]:
        """Yield each isolate's label and spectrum, with a new day for each plate."""
        rng = np.random.default_rng([seed, self.instrument.number])
        for index in itertools.count(first_run_index * len(SPOTS)):
            is_resistant, heights = self.population.draw_isolate(rng)
            yield is_resistant, self.instrument.measure_spectrum(heights, rng, index // len(SPOTS))

    def write_runs(
        self, directory: Path, labels_path: Path, isolate_count: int, seed: int, first_run_index: int = 0
    ) -> list[str]:
        """Write weekly runs below `directory`, or a single run as `directory` itself, and return the sample ids."""
        rng = np.random.default_rng(seed)
        rows = []
        patient_index = 0
        isolates = islice(self.generate_isolates(seed, first_run_index), isolate_count)
        for index, (is_resistant, spectrum) in enumerate(isolates, first_run_index * len(SPOTS)):
            run_index, spot_index = divmod(index, len(SPOTS))
            acquired = _FIRST_RUN_TIME + timedelta(weeks=run_index, minutes=spot_index)
            sample_id = f"SYN-{self.name[:1].upper()}{index + 1:05}"
            run_directory = (
                directory if isolate_count <= len(SPOTS) else directory / f"synthetic-run-{run_index + 1:03}"
            )
            self.instrument.write_acquisition(spectrum, run_directory / sample_id, SPOTS[spot_index], acquired)
            if rng.random() >= _REPEAT_PATIENT_RATE:
                patient_index = index
            rows.append((sample_id, f"SYN-P{patient_index:05}", acquired.date(), "R" if is_resistant else "S"))
        write_csv(labels_path, ("Sample ID", "Patient ID", "Collection date", "Oxacillin"), rows)
        return [row[0] for row in rows]


def write_identifications(path: Path, sample_ids: Iterable[str]) -> None:
    """Write a file that identifies each of `sample_ids` as S. aureus."""
    write_csv(
        path, ("Sample ID", "Organism", "Score"), ((sample_id, MRSA_TARGET.organism, 2.3) for sample_id in sample_ids)
    )


DEMO_HOSPITALS = {
    Hospital("north", Population(0, 0.55), Instrument(1)): 1100,
    Hospital("east", Population(1, 0.45), Instrument(2)): 800,
    Hospital("south", Population(2, 0.5), Instrument(3)): 450,
}
