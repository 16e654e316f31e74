"""Valid label files with decoy columns, in any order and layout, give the true labels or a message."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from sitekit.readers.labels import LabelOptions, read_label_file
from sitekit.readers.records import Susceptibility
from sitekit_calibration.errors import InputError
from tests.support.files import save_file

ID_NAMES = ["Sample ID", "Lab ID", "Accession", "Auftragsnummer", "SPEC_NUM"]
# A name, and its resistant and susceptible cell.
RESULT_COLUMNS = [
    ("Oxacillin", "R", "S"),
    ("Cefoxitin screen", "POS", "NEG"),
    ("Oxacillin MIC", ">=4", "1"),
    ("Céfoxitine", "R", "S"),
    ("Oxacilina CMI", ">2", "0.5"),
    ("FOX_ED30", "12", "27"),
    ("MRSA", "yes", "no"),
]
DECOY_COLUMNS = {
    "Cefoxitin screen done": ["yes", "no"],
    "Known MRSA carrier": ["yes", "no"],
    "Non-MRSA": ["1", "0"],
    "Previous MRSA": ["Y", "N"],
    "MRSA screening requested": ["1", "0"],
    "Oxacillin lot": ["0.5", "1"],
    "Oxacillin tested": ["true", "false"],
    "Hospital ID": ["H1"],
    "Isolate Number": ["1"],
    "Penicillin": ["R", "S"],
    "Cefotaxime": ["R", "S"],
    "Ofloxacin": ["R", "S"],
    "Vancomycin MIC": ["1", "4"],
    "Culture result": ["positive"],
    "Label printed": ["yes", "no"],
    "Ward": ["ICU", "S"],
}


@given(
    truth=st.lists(st.booleans(), min_size=2, max_size=6),
    id_name=st.sampled_from(ID_NAMES),
    result_column=st.sampled_from(RESULT_COLUMNS),
    decoy_names=st.lists(st.sampled_from(list(DECOY_COLUMNS)), unique=True, max_size=5),
    is_long=st.booleans(),
    delimiter=st.sampled_from(",;\t|"),
    rng=st.randoms(use_true_random=True),
)
@settings(max_examples=500)
def test_decoys_and_reshaping_never_change_a_label(truth, id_name, result_column, decoy_names, is_long, delimiter, rng):
    name, resistant_cell, susceptible_cell = result_column
    rows = []
    for index, is_resistant in enumerate(truth):
        row = {id_name: f"L{index + 101}", **{decoy: rng.choice(DECOY_COLUMNS[decoy]) for decoy in decoy_names}}
        cell = resistant_cell if is_resistant else susceptible_cell
        tests = [(name, cell), ("Clindamycin", rng.choice("RS")), ("Penicillin G", "R")]
        rows += (
            [row | {"Antibiotic": drug, "Result": value} for drug, value in tests] if is_long else [row | dict(tests)]
        )
    header = rng.sample(list(rows[0]), len(rows[0]))
    rng.shuffle(rows)
    content = "".join(
        delimiter.join(cells) + "\n" for cells in [header, *([row[column] for column in header] for row in rows)]
    )
    with tempfile.TemporaryDirectory() as directory:
        try:
            labels = list(
                read_label_file(save_file(Path(directory, "labels.csv"), content), LabelOptions()).read_labels()
            )
        except InputError as error:
            assert decoy_names, error
            return
    actual = {label.sample_id: label.result for label in labels if label.result is not None}
    assert actual == {f"L{index + 101}": Susceptibility(is_resistant) for index, is_resistant in enumerate(truth)}, (
        content
    )
