import pytest

from sitekit.workflows.split_dataset import split_dataset
from sitekit_calibration.errors import InputError
from tests.support.files import hash_files, read_stored_labels
from tests.support.tables import write_feature_table


@pytest.fixture
def table(tmp_path):
    return write_feature_table(tmp_path / "table.csv", 300)


def list_site_ids(result):
    return [set(read_stored_labels(site.path)) for site in result.sites.values()]


def test_random_split_uses_every_row_once(table, tmp_path):
    result = split_dataset(table, tmp_path / "out", sites=3)
    assert len(set().union(*list_site_ids(result))) == result.to_dataframe()["added"].sum() == 300
    assert min(map(len, list_site_ids(result))) > 70


def test_seed_determines_the_split(table, tmp_path):
    first, same, other = (
        list_site_ids(split_dataset(table, tmp_path / name, sites=2, seed=seed))
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == same != other


def test_directory_in_use_is_refused(table, tmp_path):
    split_dataset(table, tmp_path / "out", sites=2)
    hashes = hash_files(tmp_path / "out")
    with pytest.raises(InputError, match="not empty"):
        split_dataset(table, tmp_path / "out", sites=3)
    assert hash_files(tmp_path / "out") == hashes
