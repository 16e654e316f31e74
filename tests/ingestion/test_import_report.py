from sitekit.ingestion.import_report import Funnel
from sitekit.workflows.delete_data import forget
from tests.support.files import hash_files, read_csv_rows, read_stored_labels, save_file
from tests.support.spectra import write_bruker_spot


def test_funnel_accounts_for_every_spectrum(import_into_site, tmp_path):
    run = tmp_path / "run"
    for seed, name in enumerate(["a", "b", "coli", "0042", "again", "BTS", "empty"]):
        directory = write_bruker_spot(run, name, seed)
    save_file(directory / "fid", "")
    write_bruker_spot(run, "a", 10, spot="A2")
    write_bruker_spot(run, "copy", 1)
    hashes = hash_files(run)
    report = import_into_site(
        run,
        labels="id,patient,label\na,p1,R\nb,p2,S\n42,p3,R\nagain,p1,R\nnowhere,p4,I\n",
        identifications="id,species\ncoli,E. coli\n"
        + "".join(f"{name},S. aureus\n" for name in ("a", "b", "0042", "again")),
    )
    assert report.funnel == Funnel(
        found=9,
        refused={"empty": 1},
        calibration_spots=1,
        other_species=1,
        duplicates=1,
        erased=0,
        replicates=1,
        unlabelled=1,
        same_episode=1,
        in_another_part=0,
        usable_positive_count=1,
        usable_negative_count=1,
        screening_isolates=0,
    )
    assert (report.added, report.labels_without_spectrum) == (4, 2)
    assert "Leading zeros" in report.near_misses[0].message_text
    assert "row 6" in report.label_problems[0].message_text
    assert sum(row["source"].startswith(str(run)) for row in read_csv_rows(tmp_path / "site" / "last-import.csv")) == 9
    assert hash_files(run) == hashes


def test_near_miss_does_not_pair_different_accessions(import_into_site, tmp_path):
    write_bruker_spot(tmp_path / "run", "26M000001-1")
    assert import_into_site(tmp_path / "run", labels="id,label\n26M000011,R\n").near_misses == []


def test_dry_run_gives_the_same_funnel_and_stores_nothing(import_into_site, tmp_path):
    run, site = tmp_path / "run", tmp_path / "site"
    write_bruker_spot(run, "a")
    assert import_into_site(run, dry_run=True).added == 1
    assert not site.exists()
    import_into_site(run, labels="id,patient,label\na,p,R\n")
    write_bruker_spot(run, "b", 1)
    hashes = hash_files(site)
    dry_report = import_into_site(run, labels="id,patient,label\nb,p,S\n", dry_run=True)
    assert hash_files(site) == hashes
    assert dry_report.funnel == import_into_site(run, labels="id,patient,label\nb,p,S\n").funnel


def test_ids_stay_text_in_the_full_list(import_into_site, tmp_path):
    for seed, name in enumerate(["=1+1", "a;=2+2", "00123"]):
        write_bruker_spot(tmp_path / "@run", name, seed)
    import_into_site(tmp_path / "@run")
    assert {row["sample_id"] for row in read_csv_rows(tmp_path / "site" / "last-import.csv")} == {
        "'=1+1",
        "a;'=2+2",
        "00123",
    }


def test_id_pattern_renames_spectra_that_were_imported_without_it(import_into_site, tmp_path):
    write_bruker_spot(tmp_path / "run", "blood_A17_x")
    assert import_into_site(tmp_path / "run", labels="id,label\nA17,R\n").samples_without_label == 1
    import_into_site(tmp_path / "run", id_pattern=r"_(A\d+)_")
    assert read_stored_labels(tmp_path / "site") == {"A17": 1}


def test_undone_import_keeps_the_labels_that_a_later_export_repeated(import_into_site, tmp_path):
    for seed, name in enumerate("abc"):
        write_bruker_spot(tmp_path / "run", name, seed)
    import_into_site(tmp_path / "run")
    import_into_site(labels="id,label\na,R\nb,S\n")
    import_into_site(labels="id,label\na,R\nc,S\n")
    forget(tmp_path / "site", import_number=2)
    assert read_stored_labels(tmp_path / "site") == {"a": 1, "b": None, "c": 0}
