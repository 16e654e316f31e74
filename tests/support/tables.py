"""Feature tables, and sites made of them."""

from datetime import date, timedelta

import numpy as np

from sitekit.cohort import Cohort, Isolates
from sitekit.spectra.feature_space import FeatureSpace
from sitekit.workflows.import_data import import_files
from sitekit.workflows.predict_samples import predict
from tests.support.files import save_file

LATER_DAY = date(2026, 1, 1)


def write_feature_table(
    path, row_count, seed=0, *, prefix="S", first_day=date(2023, 6, 1), masked_share=0.0, signal=1.6
):
    """Write twelve features, of which four carry the class. A `masked_share` of the resistant rows lack the signal."""
    rng = np.random.default_rng(seed)
    labels = rng.random(row_count) < 0.5
    values = rng.normal(size=(row_count, 12))
    values[:, :4] += signal * (labels & (rng.random(row_count) >= masked_share))[:, None]
    rows = [["sample_id", "patient_id", "date", *(f"P{5000 + 100 * index}" for index in range(12)), "label"]]
    rows += [
        [
            f"{prefix}{index:05}",
            f"{prefix}-patient-{index}",
            first_day + timedelta(index // 2),
            *values[index].round(4),
            "R" if labels[index] else "S",
        ]
        for index in range(row_count)
    ]
    return save_file(path, "".join(",".join(map(str, row)) + "\n" for row in rows))


def create_table_site(path, row_count, seed=0, **options):
    import_files(path, [write_feature_table(path.with_suffix(".csv"), row_count, seed, **options)])
    return path


def predict_new_rows(site, row_count, *, prefix="N", seed=7, first_day=LATER_DAY, masked_share=0.0):
    """Predict rows that the site has not seen, and return their table and the predictions."""
    table = write_feature_table(
        site.parent / f"{prefix}.csv", row_count, seed, prefix=prefix, first_day=first_day, masked_share=masked_share
    )
    return table, predict(site, [table])


def raise_alarm(site):
    """Predict drifted rows and import their labels. Return the table, and the number of that import."""
    table, _ = predict_new_rows(site, 600, masked_share=0.5)
    report = import_files(site, labels=table)
    assert report.alarm
    return table, report.import_number


def create_cohort(features, labels):
    space = FeatureSpace(tuple(f"P{index}" for index in range(features.shape[1])))
    return Cohort.from_single_spectra(space, Isolates.from_labels(labels), features.astype(np.float32))
