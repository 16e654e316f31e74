import re

import numpy as np
import pytest

from sitekit.models.outlier_detector import fit_outlier_detector
from sitekit.readers.sources import read_spectrum
from sitekit.site.cohort_loader import Selection, load_test_cohort
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.spectra.spectrum import Spectrum
from sitekit.synthetic.hospitals import Hospital
from sitekit.synthetic.instrument import Instrument
from sitekit.synthetic.population import Population
from sitekit.targets import ClassCounts
from sitekit.workflows.calibrate_model import calibrate
from sitekit.workflows.import_data import import_files
from sitekit.workflows.predict_samples import predict
from sitekit.workflows.preprocess_spectra import preprocess
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from tests.support.files import save_file
from tests.support.spectra import copy_bruker_spot, format_text_spectrum, write_bruker_spot
from tests.support.tables import create_table_site, predict_new_rows


def predict_confirmed(site, *sources):
    return predict(site, sources, species_confirmed=True)


def test_every_real_spectrum_of_another_genus_is_invalid(profile_site, data_directory):
    predictions = predict_confirmed(profile_site, *(data_directory / name for name in ("bruker", "text", "mzml")))
    assert {(row.call, row.probability) for row in predictions} == {("invalid", None)}


def test_at_most_1_percent_of_held_out_isolates_are_outliers(demo_directory):
    for site in map(Site, (demo_directory / "sites").iterdir()):
        detector = ModelRegistry(site).load_model().outlier_detector
        assert (
            np.mean(
                detector.compute_similarities(load_test_cohort(site).features)[0] < detector.bounds.invalid_threshold
            )
            <= 0.01
        )


def test_detector_fitted_on_real_klebsiella_keeps_it_and_refuses_other_genera(data_directory):
    features = np.random.default_rng(0).permutation(preprocess([data_directory / "bruker" / "biotyper-run"])[0])
    detector = fit_outlier_detector(features[:47], features[:47].mean(axis=0), is_profile=True)
    others = preprocess([data_directory / "bruker" / "named", data_directory / "mzml"])[0]
    assert np.sum(detector.compute_similarities(features[47:])[0] < detector.bounds.invalid_threshold) <= 2
    assert detector.compute_similarities(others)[0].max() < detector.bounds.invalid_threshold


@pytest.mark.parametrize(("shift_ppm", "is_invalid"), [(0, False), (2200, True), (-2200, True), (6000, True)])
def test_large_mass_shift_is_invalid(profile_site, clear_samples, tmp_path, shift_ppm, is_invalid):
    spectrum = read_spectrum(clear_samples["MSSA"])
    (row,) = predict_confirmed(
        profile_site,
        save_file(
            tmp_path / "x.txt", format_text_spectrum(Spectrum(spectrum.mz * (1 + shift_ppm / 1e6), spectrum.intensity))
        ),
    )
    assert (row.call == "invalid", "shifted in mass" in row.reason) == (is_invalid, is_invalid)


def test_unconfirmed_species_gets_no_call(profile_site, clear_samples):
    (row,) = predict(profile_site, [clear_samples["MSSA"]])
    assert (row.call, "species unconfirmed" in row.reason) == ("await-ast", True)


def test_site_setting_confirms_the_species(profile_site, clear_samples):
    save_file(profile_site / "site.toml", "species_confirmed = true")
    assert predict(profile_site, [clear_samples["MSSA"]])[0].call == "MSSA"


def test_identifications_override_upstream_confirmation(profile_site, clear_samples, tmp_path):
    samples = [clear_samples[call] for call in ("MRSA", "await-ast", "MSSA")]
    species = save_file(
        tmp_path / "species.csv",
        f"id,species\n{samples[0].name},S. aureus\n{samples[1].name},Staphylococcus epidermidis\n",
    )
    predictions = predict(profile_site, samples, species, species_confirmed=True)
    assert [row.call for row in predictions] == ["MRSA", "invalid", "await-ast"]
    assert "epidermidis" in predictions[1].reason


def test_replicates_identified_as_different_species_get_no_call(profile_site, clear_samples, tmp_path):
    copy_bruker_spot(clear_samples["MSSA"], tmp_path / "run", "x")
    write_bruker_spot(tmp_path / "run", "x", spot="A2")
    (row,) = predict(
        profile_site,
        [tmp_path / "run"],
        save_file(tmp_path / "species.csv", "id,spot,species\nx,A1,S. aureus\nx,A2,E. coli\n"),
    )
    assert (row.call, "different species" in row.reason) == ("await-ast", True)


def test_contradicting_replicates_get_no_call(profile_site, clear_samples, tmp_path):
    for call, spot in (("MRSA", "A1"), ("MSSA", "A2")):
        copy_bruker_spot(clear_samples[call], tmp_path / "run", "x", spot)
    (row,) = predict_confirmed(profile_site, tmp_path / "run")
    assert (row.call, row.spot, "contradict" in row.reason) == ("await-ast", "A1 A2", True)


def test_empty_replicate_is_left_out(profile_site, clear_samples, tmp_path):
    copy_bruker_spot(clear_samples["MRSA"], tmp_path / "run", "x")
    save_file(write_bruker_spot(tmp_path / "run", "x", spot="A2") / "fid", "")
    (row,) = predict_confirmed(profile_site, tmp_path / "run")
    assert (row.call, row.probability) == (
        "MRSA",
        predict_confirmed(profile_site, clear_samples["MRSA"])[0].probability,
    )
    assert "1 of 2 spectra left out" in row.reason


def test_sample_never_spans_runs(profile_site, clear_samples, tmp_path):
    copy_bruker_spot(clear_samples["MRSA"], tmp_path / "plates" / "monday", "1")
    copy_bruker_spot(clear_samples["MSSA"], tmp_path / "plates" / "thursday", "1", day=3)
    assert [(row.run, row.call) for row in predict_confirmed(profile_site, tmp_path / "plates")] == [
        ("monday", "MRSA"),
        ("thursday", "MSSA"),
    ]


def test_file_without_an_instrument_needs_the_site_setting(profile_site, clear_samples, tmp_path):
    path = save_file(tmp_path / "y.txt", format_text_spectrum(read_spectrum(clear_samples["MSSA"])))
    assert predict_confirmed(profile_site, path)[0].call == "await-ast"
    save_file(profile_site / "site.toml", 'instrument = "synthetic-1"')
    assert predict_confirmed(profile_site, path)[0].call == "MSSA"


def test_new_instrument_needs_its_own_isolates_and_the_other_keeps_its_calls(profile_site, clear_samples, tmp_path):
    hospital = Hospital("other", Population(0, 0.5), Instrument(2))
    hospital.write_runs(tmp_path / "plate", tmp_path / "plate.csv", 40, seed=1, first_run_index=50)
    hospital.write_runs(tmp_path / "few", tmp_path / "few.csv", 10, seed=2, first_run_index=30)
    import_files(profile_site, [tmp_path / "few"], labels=tmp_path / "few.csv")
    calibrate(profile_site, activate=True)
    predictions = predict_confirmed(profile_site, tmp_path / "plate")
    assert {row.call for row in predictions} <= {"await-ast", "invalid"}
    assert any(re.search(r"synthetic-2: it needs \d+ more MRSA", row.reason) for row in predictions)

    hospital.write_runs(tmp_path / "many", tmp_path / "many.csv", 330, seed=3, first_run_index=40)
    import_files(profile_site, [tmp_path / "many"], labels=tmp_path / "many.csv")
    result = calibrate(profile_site, selection=Selection(instrument="synthetic-2"), activate=True)
    assert result.labels_needed == ClassCounts(0, 0)
    assert not any(
        "instrument" in row.reason
        for row in predict_confirmed(profile_site, tmp_path / "plate")
        if row.call != "invalid"
    )
    assert predict_confirmed(profile_site, clear_samples["MSSA"])[0].call == "MSSA"


def test_features_of_another_kind_are_refused(table_site, clear_samples):
    with pytest.raises(InputError, match="fingerprints differ"):
        predict(table_site, [clear_samples["MRSA"]])


@pytest.mark.parametrize(("value", "reason"), [(0, "every feature is zero"), (1e9, "on another scale")])
def test_implausible_table_row_is_invalid(tmp_path, value, reason):
    header = "sample_id," + ",".join(f"P{index}" for index in range(200))
    values = np.random.default_rng(0).random((120, 200))
    rows = [f"s{index}," + ",".join(map(str, row)) + f",{int(row[0] > 0.5)}" for index, row in enumerate(values)]
    import_files(tmp_path / "site", [save_file(tmp_path / "rows.csv", "\n".join([header + ",label", *rows]))])
    train(tmp_path / "site")
    (row,) = predict(tmp_path / "site", [save_file(tmp_path / "new.csv", f"{header}\nnew" + f",{value}" * 200)])
    assert (row.call, reason in row.reason) == ("invalid", True)


def test_site_with_too_few_labels_makes_no_call_and_says_how_many_it_lacks(tmp_path):
    site = create_table_site(tmp_path / "site", 150)
    train(site)
    _, predictions = predict_new_rows(site, 20)
    assert {row.call for row in predictions} == {"await-ast"}
    assert all(re.search(r"calls need \d+ more M[RS]SA isolates", row.reason) for row in predictions)
