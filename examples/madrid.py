"""Carbapenemase in K. pneumoniae at two Madrid hospitals (Guerrero-López and colleagues), from import to calls.

python examples/madrid.py MADRID_DIRECTORY OUTPUT_DIRECTORY

MADRID_DIRECTORY has isolates.csv and the binned spectra.npz. Every tenth isolate is kept back, as a new plate.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sitekit

data_directory, output_directory = map(Path, sys.argv[1:3])
isolates = pd.read_csv(data_directory / "isolates.csv")
with np.load(data_directory / "spectra.npz") as arrays:
    sample_ids, bins = arrays["sample_id"], arrays["bins"]

site_paths = []
for name, table in isolates.groupby("site"):
    # A laboratory's files: one binned text file for each spot, and one table of species and results.
    directory = output_directory / "files" / name
    for index, sample_id in enumerate(table["sample_id"]):
        run_directory = directory / ("new" if index % 10 == 0 else "archive")
        run_directory.mkdir(parents=True, exist_ok=True)
        for spot, row in enumerate(bins[sample_ids == sample_id], 1):
            np.savetxt(run_directory / f"{sample_id}_0_A{spot}_1_1SLin.txt", row, "%.4g")
    table.to_csv(directory / "results.csv", index=False)

    site_path = output_directory / "sites" / name
    report = sitekit.import_files(
        site_path,
        [directory / "archive"],
        labels=directory / "results.csv",
        organism="Klebsiella pneumoniae",
        drug="carbapenemase",
    )
    print(f"{name}: {report.positive_count} resistant and {report.negative_count} susceptible isolates")
    # These sites are too small for the defaults: 50 training samples, and 99 isolates of each class for limits of 3%.
    (site_path / "site.toml").write_text("minimum_training_samples = 20\n")
    sitekit.train(site_path, sitekit.TrainingSettings(rounds=2))
    sitekit.calibrate(site_path, sitekit.Policy(very_major_limit=0.15, major_limit=0.15, confidence=0.8), activate=True)
    site_paths.append(site_path)

metrics = sitekit.simulate(site_paths, output_directory, activate=True).to_dataframe()
print(metrics[["site", "model", "source", "n", "auroc", "recall", "coverage"]].round(2).to_string(index=False))
print(f"The limits are 15%, with 80% confidence. The report is {output_directory / 'report.html'}")

for site_path in site_paths:
    directory = output_directory / "files" / site_path.name
    predictions = pd.DataFrame(sitekit.predict(site_path, [directory / "new"], directory / "results.csv"))
    predictions.to_csv(output_directory / f"calls-{site_path.name}.csv", index=False)
    print(f"{site_path.name}, new isolates: {predictions['call'].astype(str).value_counts().to_dict()}")
