from contextlib import nullcontext

import numpy as np
import pytest

from sitekit.readers.labels import LabelColumns
from sitekit.site.cohort_loader import load_training_cohort
from sitekit.site.directory import Site
from sitekit.workflows.get_status import get_status
from sitekit_calibration.errors import InputError
from tests.support.files import query_store, read_stored_labels, save_file
from tests.support.spectra import create_spectrum, format_text_spectrum, read_single_features, write_bruker_spot


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def list_labels(tmp_path):
    return lambda: [
        result for (result,) in query_store(tmp_path / "site", "SELECT result FROM samples ORDER BY sample_id, day")
    ]


def format_labels(count, flipped_count=0):
    return "id,label\n" + "".join(f"s{index},{'S' if index < flipped_count else 'R'}\n" for index in range(count))


def test_labels_may_precede_their_spectra(import_into_site, run):
    write_bruker_spot(run, "a")
    assert import_into_site(labels="id,label\na,R\n").labels_without_spectrum == 1
    assert import_into_site(run).mrsa == 1


def test_new_file_corrects_a_label_but_an_old_or_empty_one_does_not(import_into_site, run, list_labels):
    write_bruker_spot(run, "a")
    import_into_site(run, labels="id,label\na,R\n")
    assert import_into_site(labels="id,label\na,S\n").corrections[0].message_text == "was MRSA, now MSSA"
    import_into_site(labels="id,label\na,R\n")
    import_into_site(labels="id,label\na,\n")
    assert list_labels() == [0]


def test_disagreeing_rows_give_no_label(import_into_site, run, list_labels):
    write_bruker_spot(run, "a")
    assert "disagree" in import_into_site(run, labels="id,label\na,R\na,S\n").label_problems[0].message_text
    assert list_labels() == [None]


def test_feature_tables_own_labels_are_corrected_in_the_same_way(import_into_site, tmp_path, list_labels):
    for label, expected in (("R", 1), ("S", 0), ("R", 0)):
        import_into_site(save_file(tmp_path / "table.csv", f"id,P1,P2,label\na,1,0,{label}\n"))
        assert list_labels() == [expected]


def test_corrected_organism_withdraws_the_label(import_into_site, run, list_labels):
    write_bruker_spot(run, "a")
    import_into_site(run, labels="id,organism,oxacillin\na,S. aureus,R\n")
    import_into_site(labels="id,organism,oxacillin\na,S. epidermidis,R\n")
    assert list_labels() == [None]


@pytest.mark.parametrize(("flipped_count", "is_stopped"), [(5, False), (20, True)])
def test_many_flipped_labels_stop_the_import(import_into_site, tmp_path, flipped_count, is_stopped):
    import_into_site(
        save_file(tmp_path / "table.csv", "id,P1,P2\n" + "".join(f"s{index},{index},1\n" for index in range(100))),
        labels=format_labels(100),
    )
    with pytest.raises(InputError, match="--accept-corrections") if is_stopped else nullcontext():
        import_into_site(labels=format_labels(100, flipped_count))
    assert get_status(tmp_path / "site").negative_count == (0 if is_stopped else flipped_count)
    assert import_into_site(labels=format_labels(100, flipped_count), accept_corrections=True).mssa == flipped_count


def test_cumulative_export_stores_each_row_once(import_into_site, tmp_path):
    for count in range(10, 31):
        import_into_site(labels=format_labels(count))
    assert query_store(tmp_path / "site", "SELECT count(*) FROM labels") == [(30,)]


def test_column_options_are_remembered_for_their_header(import_into_site, run, list_labels):
    write_bruker_spot(run, "a")
    write_bruker_spot(run, "b", 1)
    import_into_site(run, labels="Ref,Outcome\na,R\n", columns=LabelColumns(sample="Ref", result="Outcome"))
    import_into_site(labels="Ref,Outcome\nb,S\n")
    assert list_labels() == [1, 0]


def test_id_pattern_takes_the_id_from_a_longer_name(import_into_site, run, tmp_path):
    write_bruker_spot(run, "2026-01-01_L101_blood")
    import_into_site(run, labels="id,label\nL101,R\n", id_pattern=r"_(L\d+)_")
    assert read_stored_labels(tmp_path / "site") == {"L101": 1}


def test_replicates_within_a_week_are_one_isolate_with_both_spectra(import_into_site, run, tmp_path):
    directories = [write_bruker_spot(run, "a", 1), write_bruker_spot(run, "a", 2, day=7, spot="B1")]
    import_into_site(run, labels="id,label\na,R\n")
    cohort = load_training_cohort(Site(tmp_path / "site"))
    assert cohort.replicate_counts.tolist() == [2]
    np.testing.assert_array_equal(cohort.features, [read_single_features(directory) for directory in directories])


def test_reused_id_matches_by_date_or_not_at_all(import_into_site, run, list_labels):
    write_bruker_spot(run / "january", "a", 1)
    write_bruker_spot(run / "march", "a", 2, day=60)
    assert "reused" in import_into_site(run, labels="id,label\na,R\n").label_problems[0].message_text
    assert list_labels() == [None, None]
    import_into_site(labels="id,date,label\na,2025-12-31,S\na,2026-03-03,R\n")
    assert list_labels() == [0, 1]


def test_one_id_with_different_patients_is_never_merged(import_into_site, run, tmp_path):
    write_bruker_spot(run / "monday", "17", 1)
    write_bruker_spot(run / "thursday", "17", 2, day=3)
    import_into_site(run, labels="id,patient,date,label\n17,p1,2026-01-01,R\n17,p2,2026-01-04,S\n")
    rows = query_store(
        tmp_path / "site",
        "SELECT result, count(*) FROM samples JOIN sample_spectra ON sample = id GROUP BY id ORDER BY day",
    )
    assert rows == [(1, 1), (0, 1)]


def test_id_with_several_organisms_needs_identifications(import_into_site, run, list_labels):
    write_bruker_spot(run, "a", 1)
    write_bruker_spot(run, "a", 2, spot="A2")
    labels = "id,organism,oxacillin\na,S. aureus,R\na,Klebsiella pneumoniae,\n"
    assert "several organisms" in import_into_site(run, labels=labels).label_problems[0].message_text
    assert list_labels() == [None]
    report = import_into_site(run, identifications="id,spot,species\na,A1,S. aureus\na,A2,Klebsiella pneumoniae\n")
    assert (report.mrsa, report.funnel.other_species, report.funnel.replicates) == (1, 1, 0)


def test_label_from_another_year_is_not_used(import_into_site, run, list_labels):
    write_bruker_spot(run, "a")
    import_into_site(run, labels="id,date,label\na,2024-01-01,R\n")
    assert list_labels() == [None]


def test_undated_files_of_one_name_in_two_directories_are_two_samples(import_into_site, run):
    for seed in (1, 2):
        save_file(run / str(seed) / "a.txt", format_text_spectrum(create_spectrum(seed)))
    assert import_into_site(run, labels="id,label\na,R\n").funnel.unlabelled == 2


def test_biotyper_alias_matches_only_if_no_other_sample_has_it(import_into_site, data_directory, run, tmp_path):
    assert (
        import_into_site(data_directory / "bruker/biotyper-run", labels="id,label\n289,R\n290,S\nKPN291,S\n").mssa == 2
    )
    write_bruker_spot(run, "289")
    import_into_site(run)
    assert query_store(tmp_path / "site", "SELECT sample_id FROM samples WHERE result = 1") == [("289",)]
