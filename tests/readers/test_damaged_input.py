"""Whatever a reader is given, it returns something valid or a named refusal, and never raises anything else."""

import io
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sitekit.readers.identifications import IdentificationFile
from sitekit.readers.labels import LabelOptions, read_label_file
from sitekit.readers.records import AcceptedSpectrum
from sitekit.readers.score_file import ScoreFile
from sitekit.readers.sources import read_sources
from sitekit.site.settings import SETTINGS_TEMPLATE, read_settings
from sitekit_calibration.errors import InputError
from tests.support.files import save_file
from tests.support.spectra import create_spectrum, format_text_spectrum, write_bruker_spot

CORRUPTION_TOKENS = st.sampled_from(
    [token.encode() for token in [*'",;-.<>(#0²\n\r\0 ', "e999", "nan", "99999999999", "1.2.3", "##$TD="]]
)
# Each edit is an offset or a relative position, the number of bytes to remove, and the bytes to insert.
EDITS = st.lists(
    st.tuples(
        st.integers(0, 300) | st.floats(0, 1),
        st.sampled_from([0, 1, 5, 10**7]),
        CORRUPTION_TOKENS | st.binary(max_size=12),
    ),
    min_size=1,
    max_size=3,
)


def apply_edits(content, edits):
    for position, length, token in edits:
        offset = position if isinstance(position, int) else int(position * len(content))
        content = content[:offset] + token + content[offset + length :]
    return content


def assert_read_or_refused(source):
    try:
        results = list(read_sources([source]))
    except InputError as error:
        assert source.name in str(error)
        return
    for result in results:
        assert (
            np.isfinite(result.features).all()
            if isinstance(result, AcceptedSpectrum)
            else result.message.startswith(result.reason)
        )


def create_zip(name, content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def create_workbook():
    workbook = openpyxl.Workbook()
    for row in (["id", "label"], ["a", "R"]):
        workbook.active.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def read_all_labels(path):
    return list(read_label_file(path, LabelOptions()).read_labels())


TEXT = format_text_spectrum(create_spectrum()).encode()
SOURCES = {
    "text.txt": TEXT,
    "binned.txt": b"0.25\n" * 6000,
    "table.csv": b"id,date,P1,P2,label\na,2024-05-31,1,0.5,R\nb,2024-06-01,0,2,S\n",
    "packed.zip": create_zip("a.txt", TEXT[:3000]),
}
TABLES = {
    "labels": (b"SPEC_NUM|SPEC_DATE|ORGANISM|OXA_NM\na|31/05/2024|sau|>2\nb|1 June 2024|sau|0.5\n", read_all_labels),
    "long labels": (b"id,Antibiotic,MIC,Result\na,Oxacillin,>2,R\na,Vancomycin,1,S\n", read_all_labels),
    "workbook": (create_workbook(), read_all_labels),
    "identifications": (b"A1;;+++;Staphylococcus aureus;1;u;2.2;+;Staphylococcus aureus;1;u;2.1\n", IdentificationFile),
    "scores": (b"label,score\n1,0.9\n0,0.25\n", lambda path: ScoreFile(path).read_scores()),
    "settings": (SETTINGS_TEMPLATE.encode(), read_settings),
}


@pytest.mark.parametrize("name", SOURCES)
@given(edits=EDITS)
def test_damaged_source(name, edits):
    with tempfile.TemporaryDirectory() as directory:
        assert_read_or_refused(save_file(Path(directory, name), apply_edits(SOURCES[name], edits)))


@given(edits=EDITS, name=st.sampled_from(["acqu", "acqu", "fid", "../../../info"]))
@settings(max_examples=200)
def test_damaged_acquisition(edits, name):
    with tempfile.TemporaryDirectory() as directory:
        spot = write_bruker_spot(Path(directory), "x")
        save_file(spot / "../../../info", '{"AnalyteId": "y"}')
        save_file(spot / name, apply_edits((spot / name).read_bytes(), edits))
        assert_read_or_refused(spot)


@pytest.mark.parametrize("name", ["plain.mzML", "plain.mzXML"])
@given(edits=EDITS)
def test_damaged_xml(cases_directory, name, edits):
    with tempfile.TemporaryDirectory() as directory:
        assert_read_or_refused(
            save_file(Path(directory, name), apply_edits((cases_directory / "spectra" / name).read_bytes(), edits))
        )


@pytest.mark.parametrize("name", TABLES)
@given(edits=EDITS)
def test_damaged_table(name, edits):
    content, read_file = TABLES[name]
    with tempfile.TemporaryDirectory() as directory:
        try:
            read_file(save_file(Path(directory, "input"), apply_edits(content, edits)))
        except InputError as error:
            assert directory in str(error)
