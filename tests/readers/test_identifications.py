import pytest

from sitekit.readers.identifications import IdentificationFile
from sitekit_calibration.errors import InputError
from tests.support.files import save_file

AUREUS = "Staphylococcus aureus"


def test_real_biotyper_exports_are_read(data_directory):
    spots, named, empty = (
        IdentificationFile(data_directory / "identifications" / f"{name}.csv")
        for name in ("spot-names", "three-spots", "empty-spot")
    )
    assert "Enterococcus faecalis" in spots.identify_spectrum("x", "", "E1", "run").problem
    assert "Escherichia coli" in named.identify_spectrum("targetB", "", "", "run").problem
    assert "no peaks found" in empty.identify_spectrum("targetEmpty", "", "", "run").problem
    assert spots.identify_spectrum("x", "", "H9", "run") is None


def test_file_of_spots_belongs_to_one_run(tmp_path):
    file = IdentificationFile(save_file(tmp_path / "species.csv", "spot,species\nA1,S. aureus\n"))
    file.identify_spectrum("x", "", "A1", "run")
    with pytest.raises(InputError, match="more than one run"):
        file.identify_spectrum("y", "", "A1", "another run")


def test_sample_named_like_a_spot_does_not_take_its_species(tmp_path):
    file = IdentificationFile(save_file(tmp_path / "species.csv", "spot,species\nB2,S. aureus\nA1,E. coli\n"))
    assert "E. coli" in file.identify_spectrum("B2", "", "A1", "run").problem
    assert file.identify_spectrum("B2", "", "", "run") is None


@pytest.mark.parametrize("is_biotyper", [True, False])
def test_filter_needs_the_score_and_two_agreeing_hits(tmp_path, is_biotyper):
    other = "Staphylococcus argenteus"
    rows = [(AUREUS, "2.00", f"1_{AUREUS}"), (AUREUS, "1,99", AUREUS), (AUREUS, "2.4", other), (other, "2.4", AUREUS)]
    row_format = "A{0};s{0};+++;{1};1;uuid;{2};+++;{3};1;uuid;1.9\n" if is_biotyper else "s{0};{1};{2};{3}\n"
    content = "" if is_biotyper else "Sample ID;Species;Score;Second species\n"
    file = IdentificationFile(
        save_file(
            tmp_path / "species.csv",
            content + "".join(row_format.format(number, *row) for number, row in enumerate(rows, 1)),
        )
    )
    assert [not file.identify_spectrum(f"s{number}", "", "", "").problem for number in range(1, 5)] == [
        True,
        False,
        False,
        False,
    ]


@pytest.mark.parametrize("delimiter", [";", "; ", ", "])
def test_hit_without_a_readable_score_fails_the_filter(tmp_path, delimiter):
    rows = [("A1", "", "+++", AUREUS, "1280", "u", "2.3"), ("A2", "", "+++", AUREUS, "1280", "u", "n/a")]
    file = IdentificationFile(save_file(tmp_path / "species.csv", "\n".join(map(delimiter.join, rows))))
    assert [file.identify_spectrum("x", "", spot, "run").problem for spot in ("A1", "A2")] == [
        "",
        "S. aureus, but with a score of 0, below 2.0",
    ]


def test_unrecognised_score_column_is_an_error(tmp_path):
    with pytest.raises(InputError, match="looks like the score"):
        IdentificationFile(save_file(tmp_path / "species.csv", "id,species,Quality\na,S. aureus,1.41\n"))
