"""Layouts from public bug reports and real instruments, through a whole import."""

import pytest

from sitekit.readers.identifications import Identification, IdentificationFile
from sitekit.readers.labels import LabelColumns
from sitekit.workflows.import_data import import_files
from sitekit_calibration.errors import InputError
from tests.support.files import query_store, read_stored_labels, save_file

CLASS_COUNTS = {
    "vitek.csv": (1, 2),
    "vitek-discordant.csv": (2, 1),
    "vitek-mic-of-one.csv": (0, 1),
    "swiss.csv": (1, 1),
    "spanish.csv": (1, 1),
    "german.csv": (1, 1),
    "sensititre.csv": (1, 1),
    "single-quoted.csv": (1, 1),
    "whonet-long-names.csv": (1, 1),
    "whonet-oxacillin-disc.txt": (0, 1),
    "decoy-done.csv": (1, 2),
}


@pytest.fixture
def import_case(cases_directory, tmp_path):
    def import_labels(name, features_name="features.csv", **columns):
        return import_files(
            tmp_path / "site",
            [cases_directory / features_name],
            labels=cases_directory / "labels" / name,
            columns=LabelColumns(**columns),
        )

    return import_labels


@pytest.mark.parametrize("name", CLASS_COUNTS)
def test_class_counts(import_case, name):
    report = import_case(name)
    assert (report.mrsa, report.mssa) == CLASS_COUNTS[name]


@pytest.mark.parametrize("name", ["long.csv", "zone-placeholder.csv"])
def test_only_two_isolates_are_labelled(import_case, tmp_path, name):
    import_case(name)
    assert read_stored_labels(tmp_path / "site") == {
        "L101": name == "long.csv",
        "L102": name != "long.csv",
        "L103": None,
        "L104": None,
    }


def test_vitek_id_is_the_lab_id(import_case):
    assert import_case("vitek.csv").label_columns["sample"] == "Lab ID"


def test_disagreeing_tests_are_listed(import_case):
    assert [remark.sample_id for remark in import_case("vitek-discordant.csv").discordant] == ["L103"]


@pytest.mark.parametrize(("exclusions", "expected"), [((), 1), (("Specimen Type=MRSA screen",), None)])
def test_accession_and_isolate_number_are_joined(import_case, tmp_path, exclusions, expected):
    import_case("accession-isolate.csv", "features-with-isolate-numbers.csv", exclude=exclusions)
    labels = {
        sample_id: label for sample_id, label in read_stored_labels(tmp_path / "site").items() if label is not None
    }
    assert labels == {"A1-1": 1, "A2-2": 0} | ({"A3-1": 1} if expected else {})


def test_oxacillin_disc_gets_its_reason(import_case):
    problems = import_case("whonet-oxacillin-disc.txt").label_problems
    assert ["oxacillin disc is not interpreted" in problem.message_text for problem in problems] == [True, True]


def test_decoy_column_is_named_as_unread(import_case):
    assert [column.column for column in import_case("decoy-done.csv").unread_columns] == ["Cefoxitin screen done"]


def test_negated_column_stops_the_import(import_case):
    with pytest.raises(InputError, match=r"Non-MRSA.*may mean MSSA.*--result-column"):
        import_case("decoy-negated.csv")


def test_hospital_id_is_not_the_patient(import_case, tmp_path):
    import_case("decoy-hospital.csv")
    assert query_store(tmp_path / "site", "SELECT count(DISTINCT patient) FROM samples") == [(3,)]


@pytest.mark.parametrize("name", ["big5-header.csv", "big5-bounds.csv"])
@pytest.mark.parametrize("encoding", [None, "big5"])
def test_big5_is_read_or_its_encoding_is_named(import_case, name, encoding):
    try:
        report = import_case(name, encoding=encoding)
    except InputError as error:
        assert encoding is None
        assert "--encoding" in str(error)
    else:
        assert (report.mrsa, report.mssa) == (1, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("score-column.csv", ["L102"]), ("qualified-names.csv", ["L103"]), ("overview.csv", ["L101"])],
)
@pytest.mark.parametrize("delimiter", [";", ","])
def test_confirmed_samples(cases_directory, tmp_path, name, expected, delimiter):
    file = IdentificationFile(
        save_file(tmp_path / name, (cases_directory / "identifications" / name).read_text().replace(";", delimiter))
    )
    assert [
        sample_id
        for sample_id in ("L101", "L102", "L103")
        if file.identify_spectrum(sample_id, "", "", "run") == Identification()
    ] == expected
