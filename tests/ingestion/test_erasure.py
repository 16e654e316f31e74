import pytest

from sitekit.workflows.delete_data import forget
from sitekit.workflows.import_data import import_files
from sitekit.workflows.predict_samples import predict
from tests.support.files import find_files_containing, query_store, read_stored_labels, save_file
from tests.support.processes import run_sitekit, run_sitekit_json
from tests.support.spectra import write_bruker_spot


@pytest.fixture
def patient_site(profile_site, tmp_path):
    """Return a site that has imported and predicted the sample `Erase7` of the patient `p1`."""
    write_bruker_spot(tmp_path / "run", "Erase7")
    write_bruker_spot(tmp_path / "run", "Keep8", 1, spot="A2")
    predict(profile_site, [tmp_path / "run"], species_confirmed=True)
    import_files(
        profile_site,
        [tmp_path / "run"],
        labels=save_file(tmp_path / "labels.csv", "id,patient,label\nERASE7,p1,R\nKeep8,p2,S\n"),
    )
    return profile_site


def test_erased_id_is_in_no_file_whatever_its_letter_case(patient_site):
    save_file(patient_site / ".scratch" / "killed-upload" / "Erase7.txt", "Erase7")
    result = forget(patient_site, patient="P1")
    assert (result.spectra, result.labels, result.predictions) == (1, 1, 1)
    assert find_files_containing(patient_site, "erase7") == []
    assert find_files_containing(patient_site, "keep8")


def test_erased_id_does_not_return_with_a_later_import_or_prediction(patient_site, tmp_path):
    forget(patient_site, patient="p1")
    assert import_files(patient_site, [tmp_path / "run"], labels=tmp_path / "labels.csv").funnel.erased == 1
    assert predict(patient_site, [tmp_path / "run"], species_confirmed=True)[0].call == "invalid"
    assert find_files_containing(patient_site, "erase7") == []


def test_forgetting_a_sample_keeps_another_with_different_letter_case(import_into_site, tmp_path):
    write_bruker_spot(tmp_path / "first", "ab1")
    write_bruker_spot(tmp_path / "second", "AB1", 1)
    import_into_site(tmp_path / "first", tmp_path / "second", labels="id,label\nab1,R\nAB1,S\n")
    forget(tmp_path / "site", sample="ab1")
    assert read_stored_labels(tmp_path / "site") == {"AB1": 0}


def test_forget_names_the_models_that_used_the_patient(table_site):
    ((sample_id,),) = query_store(table_site, "SELECT sample_id FROM samples WHERE fold = 0 LIMIT 1")
    assert run_sitekit_json("forget", table_site, "--patient", f"S-patient-{int(sample_id[1:])}")["models"] == [1]
    assert "nothing" in run_sitekit("forget", table_site, "--sample", sample_id, expected_status=1).stderr


def test_forgetting_an_import_undoes_its_corrections(import_into_site, tmp_path):
    run = tmp_path / "run"
    write_bruker_spot(run, "a")
    import_into_site(run, labels="id,label\na,R\n")
    write_bruker_spot(run, "b", 1)
    forget(tmp_path / "site", import_number=import_into_site(run, labels="id,label\na,S\nb,S\n").import_number)
    assert read_stored_labels(tmp_path / "site") == {"a": 1}
    assert import_into_site(run, labels="id,label\na,S\nb,S\n").mssa == 2
