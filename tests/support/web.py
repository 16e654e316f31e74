"""`sitekit serve`, and uploads to it."""

import httpx

from tests.support.files import list_files
from tests.support.processes import Service

TOKEN = "a-token-for-tests"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}


def start_web_server(site, port, log_path, *options, token=TOKEN):
    return Service(
        log_path, "serve", site, "--port", port, *options, environment={"SITEKIT_TOKEN": token}
    ).wait_for_output("Open http")


def list_upload_parts(root, directories):
    return [
        ("files", (str(path.relative_to(root)), path.read_bytes()))
        for directory in directories
        for path in list_files(directory)
    ]


def post_upload(server_url, parts, **fields):
    return httpx.post(f"{server_url}/api/predict", files=parts, data=fields, headers=AUTHORIZATION, timeout=120)
