import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

import sitekit.federation  # noqa: F401  # turns off Flower's telemetry before any test imports it
from sitekit.workflows.import_data import import_files
from tests.support.files import query_store, read_csv_rows, save_file
from tests.support.processes import PROJECT_DIRECTORY, run_sitekit
from tests.support.tables import create_table_site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skip fails CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data_directory():
    directory = Path(os.environ.get("SITEKIT_DATA", PROJECT_DIRECTORY.parent / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def cases_directory(data_directory):
    return data_directory.parent / "cases"


def build_shared_directory(factory, name, build):
    """Return a read-only directory, which the first test process to ask for it builds."""
    base = factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with FileLock(f"{directory}.lock"):
        if not (directory / "built").exists():
            shutil.rmtree(directory, ignore_errors=True)
            build(directory)
            (directory / "built").touch()
    return directory


@pytest.fixture(scope="session")
def demo_directory(tmp_path_factory):
    def build_demo(directory):
        process = run_sitekit("demo", "--out", directory)
        (directory / "printed.txt").write_text(process.stdout + process.stderr)

    return build_shared_directory(tmp_path_factory, "demo", build_demo)


@pytest.fixture
def profile_site(demo_directory, tmp_path):
    """Return a copy of the demo's largest site, with its model and its logged plate."""
    return Path(shutil.copytree(demo_directory / "sites" / "north", tmp_path / "north"))


@pytest.fixture
def unused_profile_site(profile_site):
    """Return the same with an empty log."""
    for table in ("predicted_features", "predicted_spectra", "predictions", "predicted_samples", "runs"):
        query_store(profile_site, f"DELETE FROM {table}")
    return profile_site


@pytest.fixture(scope="session")
def clear_samples(demo_directory):
    """Return the directory of the demo plate's most extreme sample for each call."""
    rows = sorted(
        read_csv_rows(demo_directory / "predictions.csv"), key=lambda row: abs(float(row["probability"]) - 0.5)
    )
    return {row["call"]: demo_directory / "plate" / row["sample_id"] for row in rows}


@pytest.fixture(scope="session")
def shared_table_site(tmp_path_factory):
    def build_site(directory):
        run_sitekit("train", create_table_site(directory / "ward", 1000, seed=1), "--rounds", 6)

    return build_shared_directory(tmp_path_factory, "trained", build_site) / "ward"


@pytest.fixture
def table_site(shared_table_site, tmp_path):
    """Return a copy of a site of dated table rows, with its model. Its table is beside it, as `ward.csv`."""
    shutil.copy(shared_table_site.with_suffix(".csv"), tmp_path)
    return Path(shutil.copytree(shared_table_site, tmp_path / "ward"))


@pytest.fixture
def import_into_site(tmp_path):
    """Return a function that imports into `tmp_path / "site"`, with labels and identifications given as text."""

    def import_text(*sources, labels=None, identifications=None, **options):
        return import_files(
            tmp_path / "site",
            sources,
            labels=labels and save_file(tmp_path / "labels.csv", labels),
            identifications=identifications and save_file(tmp_path / "species.csv", identifications),
            **options,
        )

    return import_text
