import shutil

import pytest

from sitekit_client.watching.run_discovery import RunIndex
from tests.support.spectra import write_bruker_spot


@pytest.fixture
def index(tmp_path):
    return RunIndex(tmp_path, (), lambda _: None)


def test_empty_directory_that_becomes_a_sample_joins_its_parents_run(index, tmp_path):
    (tmp_path / "plate" / "a").mkdir(parents=True)
    index.refresh_directory(tmp_path)
    write_bruker_spot(tmp_path / "plate", "a")
    index.refresh_directory(tmp_path / "plate" / "a")
    assert {name: run.sources for name, run in index.runs.items()} == {"plate": (tmp_path / "plate" / "a",)}


@pytest.mark.parametrize("refreshed_name", ["", "2026"])
def test_removed_directory_leaves_the_index_with_its_runs(index, tmp_path, refreshed_name):
    write_bruker_spot(tmp_path / "2026" / "plate", "a")
    write_bruker_spot(tmp_path / "kept", "b")
    index.refresh_directory(tmp_path)
    shutil.rmtree(tmp_path / "2026")
    index.refresh_directory(tmp_path / refreshed_name)
    assert list(index.runs) == ["kept"]
