"""Files for the speed benchmarks, from seeds and instruments that nothing was tuned on."""

import re
from itertools import cycle, islice

import numpy as np
import pandas as pd

from benchmarks.cohorts import create_hospital

_DISTINCT_FILE_COUNT = 500


def link_files(directory, originals, count):
    """Fill `directory` with `count` links to `originals`, which take as long to read as distinct files."""
    directory.mkdir(parents=True)
    for index, original in zip(range(count), cycle(originals)):
        (directory / f"{index}{original.suffix}").hardlink_to(original)
    return directory


def write_text_spectra(directory):
    """Write distinct two-column spectra, and return their paths."""
    directory.mkdir(parents=True)
    for index, (_, spectrum) in enumerate(islice(create_hospital(0).generate_isolates(77), _DISTINCT_FILE_COUNT)):
        pd.DataFrame({"mz": spectrum.mz.round(3), "intensity": spectrum.intensity.astype(int)}).to_csv(
            directory / f"{index}.txt", sep=" ", header=False, index=False
        )
    return sorted(directory.iterdir())


def write_hospital(directory, number, count, seed=78, first_run_index=0):
    """Write Bruker runs and their labels, and return them as arguments for `import`."""
    create_hospital(number).write_runs(directory / "spectra", directory / "labels.csv", count, seed, first_run_index)
    return [directory / "spectra", "--labels", directory / "labels.csv"]


def write_archive(directory, count, plate_directory, samples_per_run=96):
    """Write `count` acquisitions that link the fids of `plate_directory`, each made distinct by its calibration."""
    fid_paths = sorted(plate_directory.rglob("fid"))
    header = (fid_paths[0].parent / "acqu").read_text()
    lines = ["sample_id,patient_id,label"]
    for index in range(count):
        sample_directory = directory / "spectra" / str(index // samples_per_run) / f"S{index}"
        sample_directory.mkdir(parents=True)
        (sample_directory / "fid").hardlink_to(fid_paths[index % len(fid_paths)])
        (sample_directory / "acqu").write_text(
            re.sub(r"ML2= \S+", f"ML2= {417 + index // len(fid_paths) / 100}", header)
        )
        lines.append(f"S{index},P{index},{index % 2}")
    (directory / "labels.csv").write_text("\n".join(lines))
    return [directory / "spectra", "--labels", directory / "labels.csv"]


def write_table(path, count, seed):
    """Write a labelled feature table whose dates span two years."""
    rng = np.random.default_rng(seed)
    labels = rng.random(count) < 0.5
    table = pd.DataFrame(
        (rng.normal(size=(count, 12)) + labels[:, None]).round(4), columns=[f"P{3000 + index}" for index in range(12)]
    )
    days = np.datetime64("2025-01-01") + np.arange(count) * 730 // count
    table.assign(
        sample_id=[f"T{seed}N{index}" for index in range(count)],
        patient_id=[f"P{seed}N{index}" for index in range(count)],
        date=days,
        label=labels.astype(int),
    ).to_csv(path, index=False)
    return path
