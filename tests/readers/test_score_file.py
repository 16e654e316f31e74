from datetime import date

import pytest

from sitekit.readers.score_file import ScoreFile
from sitekit_calibration.errors import InputError
from tests.support.files import save_file


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,1.2", "outside 0 to 1"),
        ("1,-0.1", "outside 0 to 1"),
        ("1,NaN", "NaN"),
        ("1,", "NaN"),
        ("1,85%", "percentages"),
        ("1,85", "percentages"),
        ("maybe,0.5", "'maybe' is unknown"),
    ],
)
def test_bad_cell_is_named_with_its_row(tmp_path, row, message):
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        ScoreFile(save_file(tmp_path / "scores.csv", f"label,score\n0,0.1\n{row}\n")).read_scores()


@pytest.mark.parametrize(("patients", "expected"), [("p P q", ([0.9, 0], True)), ("NA NA q", ([0.9, 0.8, 0], False))])
def test_calibration_takes_one_isolate_for_each_known_patient(tmp_path, patients, expected):
    content = "Patient;Label;Score\n{};MRSA;0,9\n{};MRSA;0,8\n{};MSSA;0\n".format(*patients.split())
    data, is_independent = ScoreFile(save_file(tmp_path / "scores.csv", content)).read_scores(one_per_patient=True)
    assert (data.scores.tolist(), is_independent) == expected


def test_rows_are_selected_by_date_and_instrument(tmp_path):
    content = "label,score,date,instrument\n1,0.1,2024-01-31,x\n1,0.2,2024-02-01,x\n0,0.3,2024-02-02,y\n0,0.4,,x\n"
    scores, _ = ScoreFile(save_file(tmp_path / "s.csv", content), since=date(2024, 2, 1), instrument="x").read_scores()
    assert scores.scores.tolist() == [0.2]
