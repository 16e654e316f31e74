from pathlib import Path

import numpy as np
import pytest

from sitekit.spectra.exclusions import ExclusionReason
from sitekit.workflows.preprocess_spectra import preprocess
from tests.support.files import save_file
from tests.support.spectra import create_spectrum, format_text_spectrum, read_single_features, read_single_result

SPECTRUM = create_spectrum()
PLAIN = format_text_spectrum(SPECTRUM)
FORMS = {
    "tabs and CRLF": PLAIN.replace(" ", "\t").replace("\n", "\r\n"),
    "comma with a header": "m/z,intensity\n" + PLAIN.replace(" ", ","),
    "semicolons and decimal commas": PLAIN.replace(" ", ";").replace(".", ","),
    "spaces and decimal commas": PLAIN.replace(".", ","),
    "aligned columns": format_text_spectrum(SPECTRUM, "  {:12.3f}   {:8.0f} "),
    "quoted": format_text_spectrum(SPECTRUM, '"{:.3f}","{:.0f}"'),
    "grouped thousands": format_text_spectrum(SPECTRUM, "{:,.3f}\t{:,.0f}"),
    "title, comments and blank rows": "Sample ID: 7\n2026\n\n# note\nmass\tcounts\n"
    + PLAIN.replace(" ", "\t")
    + "\t\n\n# end\n",
    "thousands grouped by spaces": format_text_spectrum(SPECTRUM, "{:,.3f};{:,.0f}")
    .replace(",", "\u00a0")
    .replace(".", ","),
    "intensity first": format_text_spectrum(SPECTRUM, "{1:.0f},{0:.3f}"),
    "UTF-16": PLAIN.encode("utf-16"),
    "a byte order mark": "\ufeff" + PLAIN,
    "descending": "\n".join(PLAIN.splitlines()[::-1]),
}
DEFECTS = {
    "empty": ("", ExclusionReason.EMPTY, "nothing"),
    "truncated line": (PLAIN + "20001.5", ExclusionReason.TRUNCATED, "line 21001"),
    "a word": (PLAIN + "20001.5 oops", ExclusionReason.NOT_A_NUMBER, "line 21001"),
    "NaN": (PLAIN + "20001.5 NaN", ExclusionReason.NOT_A_NUMBER, "point 21001"),
    "too long": ("1 2\n" * 2_100_000, ExclusionReason.TOO_LARGE, "limit"),
    "a letter": ("Dear colleague,\nthe plate is late.", ExclusionReason.UNREADABLE, "no rows"),
}


@pytest.mark.parametrize("name", FORMS)
def test_saved_form_gives_the_same_features(tmp_path, name):
    save_file(tmp_path / "saved" / "a.csv", FORMS[name])
    np.testing.assert_array_equal(
        read_single_features(tmp_path / "saved"), read_single_features(save_file(tmp_path / "b.txt", PLAIN))
    )


@pytest.mark.parametrize("name", DEFECTS)
def test_defect_is_refused_with_its_location(tmp_path, name):
    content, expected_reason, expected_detail = DEFECTS[name]
    result = read_single_result(save_file(tmp_path / "bad.txt", content))
    assert result.reason is expected_reason
    assert expected_detail in result.message


def test_directory_is_read_by_content_and_every_other_file_is_named(tmp_path):
    contents = {
        "00123.txt": PLAIN,
        "200064_0_G10_1_1SLin.export": PLAIN,
        "broken.txt": "",
        "._00123.txt": "junk",
        "README.txt": "sample notes",
        "labels.csv": "sample_id,label\n1,1\n2,0\n",
        "plate.pdf": "%PDF",
        "ragged.csv": "id,label\na,R,extra\n",
    }
    for name, content in contents.items():
        save_file(tmp_path / name, content)
    _, result = preprocess([tmp_path])
    assert result.ids == ["00123", "200064"]
    assert [Path(exclusion.source).name for exclusion in result.refused] == ["broken.txt", "ragged.csv"]
    assert [Path(exclusion.source).name for exclusion in result.skipped] == ["README.txt", "labels.csv", "plate.pdf"]
