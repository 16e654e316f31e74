import re

import pytest

from sitekit.spectra.preprocessing import preprocess_spectrum
from sitekit.workflows.split_dataset import split_dataset
from tests.support.files import query_store, read_stored_labels, save_file
from tests.support.spectra import create_spectrum, format_text_spectrum

AUREUS = "Staphylococcus aureus"


def write_driams(directory, form, rows_by_year):
    """Each row is a species, an oxacillin result and a workstation."""
    for year, rows in rows_by_year.items():
        lines = ["code,species,Penicillin,Oxacillin"]
        metadata_lines = ["code,patient_no,acquisition_date,workstation"]
        for index, (species, result, workstation) in enumerate(rows):
            spectrum = create_spectrum(year + index)
            code = f"c{year}-{index}_MALDI1"
            binned = "bin_index binned_intensity\n" + "".join(
                f"{number} {value}\n" for number, value in enumerate(1.4 * preprocess_spectrum(spectrum))
            )
            save_file(
                directory / form / str(year) / f"{code}.txt",
                binned if form == "binned_6000" else format_text_spectrum(spectrum),
            )
            lines.append(f'{code},{species},R,"{result}"')
            metadata_lines.append(f"{code},{index},{year}-03-14,{workstation}")
        save_file(directory / "id" / str(year) / f"{year}_clean.csv", "\n".join(lines))
        save_file(directory / "id" / str(year) / f"{year}_strat.csv", "\n".join(metadata_lines))
    return directory


@pytest.mark.parametrize("form", ["raw", "binned_6000"])
def test_driams_keeps_the_target_and_counts_intermediate_as_resistant(import_into_site, tmp_path, form):
    rows = [(AUREUS, result, "Blood") for result in ("R", "I", "S", "-", "R(1), S(1)")] + [
        ("MIX!" + AUREUS, "R", "Blood"),
        ("Escherichia coli", "S", "Urine"),
    ]
    funnel = import_into_site(write_driams(tmp_path / "DRIAMS-A", form, {2017: rows})).funnel
    assert (funnel.usable_positive_count, funnel.usable_negative_count, funnel.unlabelled, funnel.other_species) == (
        2,
        1,
        2,
        2,
    )
    assert query_store(tmp_path / "site", "SELECT DISTINCT day FROM samples") == [("2017-03-14",)]


def test_driams_hygiene_workstation_is_left_out_by_default(import_into_site, tmp_path):
    directory = write_driams(
        tmp_path / "DRIAMS-A", "raw", {2017: [(AUREUS, "R", "HospitalHygiene"), (AUREUS, "S", "Blood")]}
    )
    report = import_into_site(directory)
    assert (report.funnel.screening_isolates, report.mrsa, report.mssa) == (1, 0, 1)
    assert import_into_site(directory, include_hygiene=True).mrsa == 1


def test_driams_follows_the_sites_target(import_into_site, tmp_path):
    directory = write_driams(
        tmp_path / "DRIAMS-A", "raw", {2017: [(AUREUS, "S", "Blood"), ("Escherichia coli", "S", "Urine")]}
    )
    import_into_site(directory, organism="E. coli", drug="Penicillin")
    assert read_stored_labels(tmp_path / "site") == {"c2017-1_MALDI1": 1}


@pytest.mark.parametrize(("column", "expected"), [("year", ["2017", "2030"]), ("hospital", ["DRIAMS-A"])])
def test_driams_splits_by_its_directories(tmp_path, column, expected):
    write_driams(tmp_path / "set" / "DRIAMS-A", "raw", {year: [(AUREUS, "R", "Blood")] for year in (2017, 2030)})
    assert list(split_dataset(tmp_path / "set", tmp_path / "sites", by=column).sites) == expected


def test_driams_without_labels_for_the_drug_logs_that(import_into_site, tmp_path, caplog):
    assert import_into_site(write_driams(tmp_path / "DRIAMS-D", "raw", {2018: [(AUREUS, "-", "Blood")]})).mrsa == 0
    assert re.search("DRIAMS-D has no .* labels", caplog.text)


def test_hong_kong_layout_splits_by_any_column(tmp_path):
    for index in range(4):
        save_file(
            tmp_path / "set/spectra_processed" / f"0{index}.txt",
            "\n".join(map(str, preprocess_spectrum(create_spectrum(index)))),
        )
    save_file(
        tmp_path / "set/index.csv",
        "sample_id,is_mrsa,year,ward\n00,1,2021,../x\n01,0,2021,b\n02,1,2022,b\n03,1,2022,b\n04,1,2022,b\n",
    )
    result = split_dataset(tmp_path / "set", tmp_path / "out", by="Ward")
    assert {name: (site.positive_count, site.negative_count) for name, site in result.sites.items()} == {
        "b": (2, 1),
        "x": (1, 0),
    }
    assert "no spectrum file" in result.refused[0].reason
