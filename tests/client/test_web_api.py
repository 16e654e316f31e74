import shutil
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path

import httpx

from sitekit.storage.results import ResultFilter
from sitekit.workflows.list_results import list_results
from sitekit_server.certificates import CertificateAuthority
from tests.support.files import read_csv_rows, save_file
from tests.support.processes import run_sitekit, run_sitekit_json
from tests.support.web import AUTHORIZATION, TOKEN, list_upload_parts, post_upload, start_web_server


def convert_to_csv_rows(response):
    rows = [
        {key: "" if value is None else str(value) for key, value in row.items()}
        for row in response.raise_for_status().json()["predictions"]
    ]
    return sorted(rows, key=itemgetter("sample_id"))


def test_eight_concurrent_clients_get_the_command_lines_answers(server_url, demo_directory):
    expected = read_csv_rows(demo_directory / "predictions.csv")
    samples = sorted((demo_directory / "plate").iterdir())
    with ThreadPoolExecutor(8) as pool:
        responses = pool.map(
            lambda index: post_upload(
                server_url, list_upload_parts(demo_directory, samples[index::8]), species_confirmed="true"
            ),
            range(8),
        )
    assert list(map(convert_to_csv_rows, responses)) == [expected[index::8] for index in range(8)]


def test_zip_gets_calls_only_with_identifications(server_url, demo_directory, tmp_path):
    parts = [
        (
            "files",
            ("plate.zip", Path(shutil.make_archive(tmp_path / "plate", "zip", demo_directory / "plate")).read_bytes()),
        )
    ]
    assert {row["call"] for row in convert_to_csv_rows(post_upload(server_url, parts))} == {"await-ast"}
    parts.append(("identifications", ("species.csv", (demo_directory / "plate-identifications.csv").read_bytes())))
    assert convert_to_csv_rows(post_upload(server_url, parts)) == read_csv_rows(demo_directory / "predictions.csv")


def test_real_run_of_over_1000_files_is_read(server_url, data_directory):
    parts = list_upload_parts(data_directory, [data_directory / "bruker" / "biotyper-run"]) + [
        ("files", (f"notes/{index}.xml", b"<x/>")) for index in range(700)
    ]
    assert len(parts) > 1000
    assert [row["call"] for row in convert_to_csv_rows(post_upload(server_url, parts))] == ["invalid"] * 96


def test_results_match_the_command_line(server_url, unused_profile_site, demo_directory, clear_samples):
    post_upload(server_url, list_upload_parts(demo_directory, clear_samples.values()), species_confirmed="true")
    sample_id = clear_samples["MRSA"].name
    for parameters, options in (
        ({}, []),
        ({"sample": sample_id, "since": "2020-01-01", "run": "plate"}, ["--sample", sample_id]),
    ):
        actual = httpx.get(f"{server_url}/api/results", params=parameters, headers=AUTHORIZATION).json()
        assert actual == run_sitekit_json("results", unused_profile_site, *options) != {"results": []}


def test_requests_need_the_token_host_and_origin(server_url):
    cases = [
        ("/healthz", {}, 200),
        ("/openapi.json", {}, 200),
        *(
            (path, {}, 401)
            for path in (
                "/",
                "/?token=wrong",
                "/oversight",
                "/runs/1",
                "/api/results",
                "/api/search",
                "/static/page.js",
            )
        ),
    ]
    cases += [
        ("/api/model", {"Authorization": "Bearer wrong"}, 401),
        ("/docs", AUTHORIZATION, 404),
        ("/api/model", AUTHORIZATION | {"Host": "elsewhere.example"}, 400),
        ("/api/model", AUTHORIZATION | {"Origin": "http://127.0.0.1:1"}, 403),
    ]
    assert [httpx.get(server_url + path, headers=headers).status_code for path, headers, _ in cases] == [
        status for *_, status in cases
    ]
    assert httpx.post(f"{server_url}/api/predict", files=[("files", ("a.txt", b"1"))]).status_code == 401


def test_bad_uploads_are_refused_and_not_logged(server_url, unused_profile_site, tmp_path):
    for names in (["../escape.txt"], [f"{tmp_path}/escape.txt"], ["a/fid"] * 2, ["a", "a/b"], ["x" * 300]):
        assert post_upload(server_url, [("files", (name, b"1")) for name in names]).status_code == 400, names
    assert post_upload(server_url, [("other", ("a", b""))]).status_code == 400
    assert (
        httpx.post(
            f"{server_url}/api/predict",
            content=b"not multipart",
            headers=AUTHORIZATION | {"Content-Type": "multipart/form-data; boundary=x"},
        ).status_code
        == 400
    )
    with socket.create_connection(("127.0.0.1", httpx.URL(server_url).port)) as connection:
        connection.sendall(
            f"POST /api/predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
            "Content-Length: 9000000000\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert not (tmp_path / "escape.txt").exists()
    assert list_results(unused_profile_site, ResultFilter()) == []
    assert "Traceback" not in (tmp_path / "serve.log").read_text()


def test_address_other_than_loopback_needs_tls(profile_site):
    assert "needs TLS" in run_sitekit("serve", profile_site, "--host", "0.0.0.0", expected_status=1).stderr


def test_generated_token_starts_a_secure_session_over_tls(profile_site, tmp_path):
    authority = CertificateAuthority.generate_authority()
    certificate_path = save_file(tmp_path / "tls.pem", authority.issue_certificate("127.0.0.1"))
    with start_web_server(profile_site, 0, tmp_path / "log", "--certificate", certificate_path, token="") as service:
        response = httpx.get(service.output.split()[-1], verify=ssl.create_default_context(cadata=authority.pem))
    assert {"HttpOnly", "Secure", "SameSite=strict"} <= set(
        response.raise_for_status().headers["set-cookie"].split("; ")
    )
