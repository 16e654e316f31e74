import os
import re

import pytest
from playwright.sync_api import expect

from sitekit.storage.results import ResultFilter
from sitekit.training.settings import TrainingSettings
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.list_results import list_results
from sitekit.workflows.monitor_model import monitor_site
from sitekit.workflows.predict_samples import predict
from sitekit_calibration.policy import Policy
from sitekit_cli.simulation import simulate
from tests.support.browser import launch_browser
from tests.support.files import read_csv_rows, save_file
from tests.support.processes import Service, find_free_port, wait_until
from tests.support.spectra import copy_bruker_spot, write_bruker_spot
from tests.support.tables import create_table_site
from tests.support.web import TOKEN, start_web_server

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with launch_browser() as browser:
        yield browser


@pytest.fixture
def site(unused_profile_site):
    return unused_profile_site


@pytest.fixture
def server(site, tmp_path):
    port = find_free_port()
    with start_web_server(site, port, tmp_path / "serve.log") as service:
        service.port = port
        yield service


@pytest.fixture
def page(browser, server):
    url = f"http://127.0.0.1:{server.port}"
    problems = []
    with browser.new_context(base_url=url) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda request: url in request.url or problems.append(request.url))
        page.goto(f"/?token={TOKEN}")
        expect(page.locator("#model")).to_contain_text("Model 1, made on")
        yield page
    assert not problems


@pytest.fixture
def small_run(clear_samples, tmp_path):
    """Return a run whose sample `a` looks MRSA and `b` looks MSSA."""
    copy_bruker_spot(clear_samples["MRSA"], tmp_path / "monday", "a", "A1")
    copy_bruker_spot(clear_samples["MSSA"], tmp_path / "monday", "b", "A2")
    return tmp_path / "monday"


@pytest.fixture
def species_path(tmp_path):
    return save_file(tmp_path / "species.csv", "spot,species\nA1,S. epidermidis\nA2,S. aureus\n")


def get_column(page, number):
    return page.locator(f"#calls tbody td:nth-child({number})")


def drop_files(page, *paths):
    session = page.context.new_cdp_session(page)
    for event_type in ("dragEnter", "dragOver", "drop"):
        session.send(
            "Input.dispatchDragEvent",
            {
                "type": event_type,
                "x": 300,
                "y": 200,
                "data": {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1},
            },
        )


def test_plate_gives_the_command_lines_calls_and_works_by_keyboard(page, demo_directory):
    expected = read_csv_rows(demo_directory / "predictions.csv")
    expect(page.locator("#limits")).to_contain_text("At most 3% of MRSA are reported as MSSA")
    assert TOKEN not in page.url
    page.set_input_files("#identifications", demo_directory / "plate-identifications.csv")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a folder").press("Enter")
    chooser.value.set_files(demo_directory / "plate")
    expect(get_column(page, 2)).to_have_text([row["call"] for row in expected])
    expect(page.locator(".plate button")).to_have_text(
        [{"MRSA": "R", "MSSA": "S", "await-ast": "?"}[row["call"]] for row in expected]
    )

    page.locator(".plate button").first.focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#sample")).to_contain_text(expected[13]["sample_id"])
    expect(page.locator("#attributions li")).to_have_count(5)
    page.get_by_role("button", name="P(MRSA)").press("Enter")
    expect(get_column(page, 1)).to_have_text(
        [row["sample_id"] for row in sorted(expected, key=lambda row: float(row["probability"]))]
    )
    with page.expect_download() as download:
        page.get_by_text("Download CSV").press("Enter")
    assert download.value.suggested_filename == "plate.csv"
    assert [{key: row[key] for key in expected[0]} for row in read_csv_rows(download.value.path())] == expected


def test_watched_run_appears_and_its_sample_survives_a_restart(page, server, site, small_run, tmp_path):
    with Service(
        tmp_path / "watch.log",
        "watch",
        site,
        small_run,
        "--out",
        tmp_path / "out",
        "--settle",
        0,
        "--species-confirmed",
    ):
        expect(page.locator("#runs")).to_contain_text("monday 2 samples")
    expect(get_column(page, 2)).to_have_text(["MRSA", "MSSA"])
    page.get_by_role("searchbox").fill("B")
    page.locator("#runs").get_by_role("link", name="b", exact=True).click()
    expect(page).to_have_url(re.compile(r"/runs/\d+/samples/\d+$"))
    server.stop_process()
    expect(page.locator("#connection")).to_contain_text("does not answer")
    with start_web_server(site, server.port, tmp_path / "restarted.log"):
        page.reload()
        expect(page.locator("#sample")).to_contain_text("b MSSA")
        expect(page.locator("#spectrum path")).to_have_count(1)
        save_file(site / "site.toml", "spectrum_retention_days = 0")
        page.reload()
        expect(page.locator("#no-spectrum")).to_be_visible()


def test_ast_results_amendments_a_new_model_and_an_alarm_appear_on_an_open_page(
    page, site, small_run, species_path, demo_directory, tmp_path
):
    predict(site, [small_run], species_confirmed=True)
    predict(site, [small_run], species_path)
    import_files(site, labels=save_file(tmp_path / "labels.csv", "id,label\nb,R\n"))
    expect(get_column(page, 2)).to_have_text(["invalid amended, was MRSA", "MSSA"])
    expect(get_column(page, 4)).to_have_text(["", "MRSA, discordant"])
    calibrate(site, Policy(very_major_limit=0.05, major_limit=0.1), activate=True)
    expect(page.locator("#limits")).to_contain_text("10% of MSSA", timeout=5000)
    predictions = predict(site, [demo_directory / "plate"], species_confirmed=True)
    import_files(
        site,
        labels=save_file(
            tmp_path / "labels.csv", "id,label\n" + "".join(f"{row.sample_id},R\n" for row in predictions)
        ),
    )
    expect(page.locator("#alarm")).to_contain_text("very major error limit", timeout=5000)
    expect(page.locator("#limits")).to_be_empty()


def test_identifications_dropped_with_the_plate_are_used(page, small_run, species_path):
    drop_files(page, small_run, species_path)
    expect(page.locator("#status")).to_contain_text("with the identifications in species.csv")
    expect(get_column(page, 2)).to_have_text(["invalid", "MSSA"])


def test_identifications_chosen_during_an_upload_are_not_claimed(page, small_run, species_path):
    routes = []
    page.route("**/api/predict", lambda route: routes.append(route), times=1)
    drop_files(page, small_run)
    expect(page.locator("#identifications")).to_be_disabled()
    page.set_input_files("#identifications", species_path)
    wait_until(lambda: page.wait_for_timeout(20) or routes)[0].continue_()
    expect(page.locator("#status")).to_contain_text("without identifications")
    expect(page.locator("#identifications")).to_have_value("")
    page.set_input_files("#identifications", species_path)
    page.get_by_role("button", name="Apply to the plate").click()
    expect(get_column(page, 2)).to_have_text(["invalid amended, was await-ast", "MSSA amended, was await-ast"])


def test_identifications_of_a_failed_upload_are_not_used_for_the_next(page, small_run, species_path, tmp_path):
    page.set_input_files("#identifications", species_path)
    page.set_input_files("#files", save_file(tmp_path / "report.pdf", "%PDF-1.7"))
    expect(page.locator("#status")).to_contain_text("species.csv was not used")
    page.set_input_files("#directory", small_run)
    expect(get_column(page, 2)).to_have_text(["await-ast", "await-ast"])


def test_well_shows_its_own_state_and_a_sample_its_thresholds(page, site, small_run):
    save_file(write_bruker_spot(small_run, "b", spot="A3") / "fid", "")
    predict(site, [small_run], species_confirmed=True)
    expect(page.locator(".plate button")).to_have_text(["R", "S", "×"])
    page.get_by_role("button", name=re.compile("^A3, b: invalid, empty")).click()
    result = list_results(site, ResultFilter(sample_id="b"))[0]
    numbers = re.findall(r"\d\.\d+", page.locator("#score-text").inner_text())
    assert list(map(float, numbers)) == pytest.approx(
        [result.score, result.lower_threshold, result.upper_threshold], rel=1e-3
    )


def test_each_unusable_upload_names_its_cause_hides_old_calls_and_is_not_logged(page, site, small_run, tmp_path):
    predict(site, [small_run], species_confirmed=True)
    expect(page.locator("#results")).to_be_visible()
    (tmp_path / "empty").mkdir()
    write_bruker_spot(tmp_path / "standards", "BTS")
    os.truncate(save_file(tmp_path / "huge.zip", ""), 301_000_000)
    post_requests = []
    page.on("request", lambda request: request.method == "POST" and post_requests.append(request))
    cases = {
        tmp_path / "huge.zip": "too large",
        tmp_path / "empty": "folder is empty",
        save_file(tmp_path / "report.pdf", "%PDF-1.7"): "PDF",
        tmp_path / "standards": "calibration spots",
        small_run / "a" / "0_A1": "without its sample's folder",
    }
    for path, message in cases.items():
        drop_files(page, path)
        expect(page.locator("#error")).to_contain_text(message)
        expect(page.locator("#results")).to_be_hidden()
        expect(page.locator("#progress")).to_be_hidden()
    assert len(post_requests) == 3
    assert len(list_results(site, ResultFilter())) == 2


def test_wrong_token_is_named(page):
    page.context.clear_cookies()
    expect(page.locator("#connection")).to_contain_text("token is wrong or has changed")
    page.reload()
    for token, expected_id in (("wrong", "#wrong-token"), (TOKEN, "#drop")):
        page.get_by_label("token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(expected_id)).to_be_visible()


def test_ids_stay_text_and_calls_are_black_in_print(page, site, small_run):
    name = "<img src=x onerror=alert(1)><script>"
    (small_run / "a").rename(small_run / name)
    predict(site, [small_run], species_confirmed=True)
    expect(get_column(page, 1)).to_have_text([name, "b"])
    assert page.locator("main img, main script").count() == 0
    page.emulate_media(media="print")
    for badge in page.locator("#calls .call").all():
        expect(badge).to_have_css("color", "rgb(0, 0, 0)")


def test_oversight_page_shows_monitors_figures_and_the_candidate(page, site, demo_directory, clear_samples, tmp_path):
    predict(site, [demo_directory / "plate"], species_confirmed=True)
    import_files(site, labels=demo_directory / "labels" / "synthetic-plate.csv")
    import_files(site, labels=save_file(tmp_path / "labels.csv", f"id,label\n{clear_samples['MSSA'].name},R\n"))
    calibrate(site)
    calls = monitor_site(site)[0].overall.calls.get_proportions()
    page.get_by_role("link", name="Oversight").click()
    for name in ("coverage", "very_major_error", "major_error"):
        expect(page.locator("#periods")).to_contain_text("({}/{})".format(*calls[name]))
    expect(page.locator("#discordant")).to_contain_text(clear_samples["MSSA"].name)
    for text in ("Error budget", "Labels still needed", "Model 2 against model 1", "has not joined a federation"):
        expect(page.locator("main")).to_contain_text(text)
    assert page.locator("main img").evaluate("image => image.naturalWidth") > 0
    assert page.locator("form, button, input").count() == 0


def test_federation_report_of_10_sites_fits_a_printed_page(browser, demo_directory, tmp_path):
    sites = [create_table_site(tmp_path / f"university-hospital-{number}", 100, number) for number in range(10)]
    simulate(sites, tmp_path / "report", TrainingSettings(rounds=1))
    page = browser.new_page(viewport={"width": 718, "height": 1000})  # A4 with margins of 1 cm
    page.emulate_media(media="print")
    page.goto((tmp_path / "report" / "report.html").as_uri())
    expect(page.locator(".heatmap td")).to_have_count(110)
    assert (
        page.evaluate(
            "Math.max(...[...document.querySelectorAll('td')].map((cell) => cell.getBoundingClientRect().right))"
        )
        <= 718
    )
