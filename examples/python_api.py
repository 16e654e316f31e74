"""Read, preprocess, train, calibrate and predict from Python.

After `make demo`: python examples/python_api.py out/demo/plate out/demo/labels/synthetic-plate.csv out/my-site
"""

import sys

import pandas as pd

import sitekit

spectrum_directory, labels_path, site_path = sys.argv[1:4]

features, result = sitekit.preprocess([spectrum_directory])
spectrum = sitekit.read_spectrum(f"{spectrum_directory}/{result.ids[0]}")
print(f"{len(spectrum.mz)} points in the first spectrum; {features.shape} features; {len(result.refused)} refused")

report = sitekit.import_files(site_path, [spectrum_directory], labels=labels_path)
print(f"{report.mrsa} MRSA and {report.mssa} MSSA. TensorFlow loaded: {'tensorflow' in sys.modules}")

model = sitekit.train(site_path, sitekit.TrainingSettings(seed=1))
# One plate is far too few isolates for error limits, so this uses the paper's rule, which has none.
sitekit.calibrate(site_path, sitekit.Policy(reject=0.2), version=model.version, activate=True)
print("AUROC on the test part:", sitekit.evaluate(site_path).assessment.metrics.auroc)

predictions = pd.DataFrame(sitekit.predict(site_path, [spectrum_directory], species_confirmed=True))
print(f"{len(predictions)} predictions", predictions[["sample_id", "probability", "call"]].head(), sep="\n")
