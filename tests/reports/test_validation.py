import hashlib
import re

import numpy as np
from lxml import html

from sitekit.readers.score_file import ScoreFile
from sitekit.reports.validation import write_validation_report
from sitekit.workflows.calibrate_scores import calibrate_score_file
from sitekit.workflows.evaluate_model import evaluate
from sitekit.workflows.evaluate_scores import evaluate_score_file
from sitekit.workflows.import_data import import_files
from sitekit.workflows.monitor_model import monitor_site
from sitekit.workflows.predict_samples import predict
from sitekit_calibration.policy import Policy
from tests.support.files import save_file
from tests.support.processes import run_sitekit
from tests.support.spectra import copy_bruker_spot


def read_report(path):
    document = html.parse(path).getroot().find(".//main")
    return document, " ".join(document.text_content().split())


def test_report_opens_with_a_broken_verdict_and_promises_nothing(data_directory, tmp_path):
    home, away = (
        ScoreFile(data_directory / "published-scores" / f"{name}.csv")
        for name in ("hong-kong-prospective", "taiwan-external")
    )
    calibrate_score_file(home, Policy(), tmp_path / "home.json")
    document, text = read_report(
        write_validation_report(evaluate_score_file(away, tmp_path / "home.json"), tmp_path / "report.html")
    )
    assert [element.find("b").text for element in document[1:3]] == ["broken", "met"]
    assert "At most 3%" not in text


def test_report_has_laboratory_measures_with_both_denominators_and_the_models_identity(table_site, tmp_path):
    save_file(table_site / "site.toml", 'reference_method = "Cefoxitin disc <EUCAST>"')
    validation = evaluate(table_site)
    _, text = read_report(write_validation_report(validation, tmp_path / "report.html"))
    labels, decisions = validation.rows.labels, validation.rows.decisions
    missed_count, found_count = np.sum(labels & (decisions == 0)), np.sum(labels & (decisions == 1))
    assert re.search(rf"Very major errorsall MRSA[\d.]+% \({missed_count}/{labels.sum()}\)", text)
    assert re.search(rf"Very major errorsMRSA with a call[\d.]+% \({missed_count}/{missed_count + found_count}\)", text)
    assert re.search(rf"Positive predictive valueMRSA calls[\d.]+% \({found_count}/{np.sum(decisions == 1)}\)", text)
    checksum = hashlib.sha256((table_site / "models/1/SHA256SUMS").read_bytes()).hexdigest()
    for expected in (
        checksum,
        "Cefoxitin disc <EUCAST>",
        "sitekit 0.",
        *validation.isolates.sample_ids[decisions == 1 - labels],
    ):
        assert expected in text
    assert (tmp_path / "report.html").stat().st_mode & 0o007 == 0


def test_prospective_report_has_specimen_types_months_and_replicate_agreement(
    unused_profile_site, clear_samples, tmp_path
):
    for sample_id, call, spot in (("a", "MRSA", "A1"), ("a", "MSSA", "A2"), ("b", "MSSA", "A3")):
        copy_bruker_spot(clear_samples[call], tmp_path / "run", sample_id, spot)
    predict(unused_profile_site, [tmp_path / "run"], species_confirmed=True)
    import_files(
        unused_profile_site, labels=save_file(tmp_path / "labels.csv", "id,Specimen type,label\na,Blood,R\nb,Wound,R\n")
    )
    run_sitekit("monitor", unused_profile_site, "--out", tmp_path / "report")
    _, text = read_report(tmp_path / "report" / "report.html")
    for expected in (
        "Prospective validation",
        "Blood0.0% (0/1)",
        "Wound100.0% (1/1)",
        "synthetic-150.0% (1/2)",
        "2026-01",
        "opposite calls in 100.0% (1/1)",
        "replicates contradict each other1",
    ):
        assert expected.replace(" ", "") in text.replace(" ", "")


def test_prospective_report_without_outcomes_assesses_no_limit(table_site, tmp_path):
    document, _ = read_report(write_validation_report(monitor_site(table_site)[1], tmp_path / "report.html"))
    assert [element.find("b").text for element in document[1:3]] == ["not assessed"] * 2
