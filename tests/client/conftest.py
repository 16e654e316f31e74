import pytest

from tests.support.processes import find_free_port
from tests.support.web import start_web_server


@pytest.fixture
def server_url(unused_profile_site, tmp_path):
    """Return the address of `sitekit serve` on a copy of the demo's site."""
    port = find_free_port()
    with start_web_server(unused_profile_site, port, tmp_path / "serve.log"):
        yield f"http://127.0.0.1:{port}"
