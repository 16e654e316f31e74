import shutil

import pytest

from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.workflows.import_data import import_files
from sitekit.workflows.predict_samples import predict
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from tests.support.files import find_files_containing, list_files, query_store, save_file
from tests.support.spectra import write_bruker_spot

DAMAGE = {
    "missing store": (lambda site: (site / "store.sqlite").unlink(), "missing.*restore"),
    "empty store": (lambda site: save_file(site / "store.sqlite", ""), "empty.*restore"),
    "overwritten store": (lambda site: save_file(site / "store.sqlite", "text" * 1000), "damaged.*restore"),
    "newer store": (lambda site: query_store(site, "PRAGMA user_version = 9"), "format version 9"),
    "empty key": (lambda site: save_file(site / "keys/patients.key", ""), "patients.key.*backup"),
    "another site's key": (lambda site: save_file(site / "keys/patients.key", bytes(32)), "patients.key.*backup"),
    "unknown setting": (lambda site: save_file(site / "site.toml", "minimum_samples = 5"), "unknown setting"),
    "invalid settings": (lambda site: save_file(site / "site.toml", "contribute = "), "not valid TOML"),
    "epsilon with sharing": (
        lambda site: save_file(site / "site.toml", "epsilon = 8\nshare_local_model = true"),
        "epsilon excludes",
    ),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_stops_an_import_with_a_message(table_site, name):
    damage, message = DAMAGE[name]
    damage(table_site)
    with pytest.raises(InputError, match=message):
        import_files(table_site, [table_site.with_suffix(".csv")])


def test_corrupted_feature_vector_stops_training(table_site):
    query_store(table_site, "UPDATE features SET vector = zeroblob(length(vector)) WHERE spectrum < 20")
    with pytest.raises(InputError, match="damaged"):
        train(table_site)


@pytest.mark.parametrize("is_missing", [True, False])
def test_damage_to_any_model_file_is_detected(table_site, is_missing):
    for path in list_files(table_site / "models" / "1"):
        content = path.read_bytes()
        path.unlink()
        if not is_missing:
            save_file(path, content.replace(b"1", b"2", 1))
        with pytest.raises(InputError, match="checksum"):
            ModelRegistry(Site(table_site)).load_model()
        save_file(path, content)


def test_another_sites_model_with_the_same_number_is_refused(profile_site, demo_directory):
    shutil.copytree(demo_directory / "sites/east/models/1", profile_site / "models/1", dirs_exist_ok=True)
    with pytest.raises(InputError, match="not made at this site"):
        predict(profile_site, [demo_directory / "plate"])


def test_site_is_private_and_holds_no_patient_id(table_site):
    assert [path for path in [table_site, *list_files(table_site)] if path.stat().st_mode & 0o077] == []
    assert find_files_containing(table_site, "-patient-") == []


def test_directory_of_other_files_is_never_made_a_site(tmp_path):
    write_bruker_spot(tmp_path / "run", "a")
    mode = (tmp_path / "run").stat().st_mode
    with pytest.raises(InputError, match="not a site"):
        import_files(tmp_path / "run", [tmp_path / "run"])
    assert (tmp_path / "run").stat().st_mode == mode
