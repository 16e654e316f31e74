"""What the release c7d379c stored: sites, an export, a calibration file and a hub with an unfinished run.

The archive was generated with that release from synthetic data. `expected/` in it holds that release's outputs.
"""

import tarfile
from pathlib import Path

import pytest

from sitekit_server.hub import Hub
from tests.compatibility.keys import write_hub_keys, write_site_keys

RELEASE_DIRECTORY = Path(__file__).parent / "release_c7d379c"


@pytest.fixture
def released(tmp_path):
    directory = tmp_path / "released"
    with tarfile.open(RELEASE_DIRECTORY / "fixtures.tar.xz") as archive:
        archive.extractall(directory)
    for settings_path in directory.glob("*/site.toml"):
        write_site_keys(settings_path.parent)
    write_hub_keys(directory / "hub")
    Hub(directory / "hub").renew_certificate()
    return directory
