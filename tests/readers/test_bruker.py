import json
import re

import numpy as np
import pytest

from sitekit.readers.sources import read_spectrum
from sitekit.spectra.exclusions import ExclusionReason
from sitekit.workflows.preprocess_spectra import preprocess
from tests.support.files import copy_writable, save_file
from tests.support.spectra import read_single_features, read_single_result, write_bruker_spot


@pytest.fixture
def real_spot(data_directory, tmp_path):
    return copy_writable(data_directory / "bruker/named/species1/0_F10/1/1SLin", tmp_path / "S1/0_F10/1/1SLin")


def edit_header(directory, pattern, replacement):
    header, count = re.subn(pattern, lambda match: match.expand(replacement), (directory / "acqu").read_bytes())
    assert count
    save_file(directory / "acqu", header)


def edit_file(path, transform):
    save_file(path, transform(path.read_bytes()))


def swap_byte_order(directory):
    np.fromfile(directory / "fid", "<i4").astype(">i4").tofile(directory / "fid")
    edit_header(directory, rb"BYTORDA= 0", b"BYTORDA= 1")


def add_comment(text, encoding):
    return lambda directory: edit_file(
        directory / "acqu", lambda header: header.replace(b"##$CMT1= <", b"##$CMT1= <" + text.encode(encoding))
    )


EQUIVALENT_EDITS = {
    "acqus alone": lambda directory: (directory / "acqu").rename(directory / "acqus"),
    "an empty acqu beside acqus": lambda directory: (
        (directory / "acqu").rename(directory / "acqus"),
        save_file(directory / "acqu", ""),
    ),
    "upper case": lambda directory: [(directory / name).rename(directory / name.upper()) for name in ("acqu", "fid")],
    "big-endian": swap_byte_order,
    "padding": lambda directory: edit_file(directory / "fid", lambda data: data + bytes(400)),
    "decimal commas": lambda directory: edit_header(directory, rb"(\d)\.(\d+ \r?\n)", rb"\1,\2"),
    "an unclosed comment": lambda directory: edit_file(directory / "acqu", lambda header: header + b"##$CMT9= <cut"),
    **{
        encoding: add_comment(text, encoding)
        for encoding, text in {"cp1252": "Müller µ", "cp950": "許功蓋", "cp932": "表示能", "cp1251": "Ѓђ"}.items()
    },
}
DEFECTS = {
    "empty fid": (lambda directory: save_file(directory / "fid", ""), ExclusionReason.EMPTY),
    "zero fid": (lambda directory: edit_file(directory / "fid", lambda data: bytes(len(data))), ExclusionReason.EMPTY),
    "truncated fid": (
        lambda directory: edit_file(directory / "fid", lambda data: data[:-40]),
        ExclusionReason.TRUNCATED,
    ),
    "no fid": (lambda directory: (directory / "fid").unlink(), ExclusionReason.TRUNCATED),
    "no header": (lambda directory: (directory / "acqu").unlink(), ExclusionReason.CALIBRATION),
    "truncated header": (
        lambda directory: edit_file(directory / "acqu", lambda header: header[:900]),
        ExclusionReason.CALIBRATION,
    ),
    "ML1 of 0": (lambda directory: edit_header(directory, rb"\$ML1= \S+", b"$ML1= 0"), ExclusionReason.CALIBRATION),
    "impossible ML3": (
        lambda directory: edit_header(directory, rb"\$ML3= \S+", b"$ML3= -900"),
        ExclusionReason.CALIBRATION,
    ),
    "wrong byte order": (
        lambda directory: edit_header(directory, rb"BYTORDA= 0", b"BYTORDA= 1"),
        ExclusionReason.PROCESSED,
    ),
    "too many points": (
        lambda directory: edit_header(directory, rb"\$TD= \d+", b"$TD= 2000000000"),
        ExclusionReason.TOO_LARGE,
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_EDITS)
def test_equivalent_form_gives_the_same_features(real_spot, name):
    expected = read_single_features(real_spot)
    EQUIVALENT_EDITS[name](real_spot)
    np.testing.assert_array_equal(read_single_features(real_spot), expected)


@pytest.mark.parametrize("name", DEFECTS)
def test_defect_is_refused_with_its_reason(real_spot, name):
    damage, expected = DEFECTS[name]
    damage(real_spot)
    assert read_single_result(real_spot).reason is expected


def test_fractional_delay_moves_the_axis(real_spot):
    original = read_spectrum(real_spot).mz
    edit_header(real_spot, rb"(\$DELAY= \d+)", rb"\1.5")
    np.testing.assert_allclose(read_spectrum(real_spot).mz[:-1], original[:-1] + np.diff(original) / 4, atol=1e-4)


def test_cubic_constants_are_used_but_not_those_of_ntbcalr(data_directory, tmp_path):
    directory = copy_writable(data_directory / "bruker/cubic-edited/sample/0_G10/1/1SLin", tmp_path / "cubic")
    expected = np.load(data_directory / "golden/mz.npz")["cubic-edited"]
    edit_header(directory, rb"(\d)\.(\d{6})", rb"\1,\2")
    np.testing.assert_allclose(read_spectrum(directory).mz, expected, atol=1e-6, rtol=0)
    edit_header(directory, rb"\$NTBCal=", b"$NTBCalr=")
    assert np.abs(read_spectrum(directory).mz - expected).max() > 1


def test_unused_high_precision_flag_is_accepted(cases_directory):
    assert read_single_features(cases_directory / "spectra/hpc-flag-unused").sum() == pytest.approx(1)


def test_high_precision_calibration_in_use_is_refused(cases_directory, tmp_path):
    directory = copy_writable(cases_directory / "spectra/hpc-flag-unused", tmp_path / "sample")
    for name, value in ((b"HPClOrd", b"3"), (b"HPClBLo", b"2000"), (b"HPClBHi", b"9000")):
        edit_header(directory, name + rb"= \S+", name + b"= " + value)
    assert read_single_result(directory).reason is ExclusionReason.CALIBRATION


def test_biotyper_run_gives_94_analytes_and_2_refusals(data_directory):
    _, result = preprocess([data_directory / "bruker" / "biotyper-run"])
    assert set(result.ids) == {f"KPN{number}" for number in range(289, 385)} - {"KPN329", "KPN330"}
    assert sorted(re.search(r"0_(D\d)", exclusion.source)[1] for exclusion in result.refused) == ["D5", "D6"]


def test_every_good_real_spectrum_passes(data_directory):
    features, result = preprocess([data_directory / name for name in ("bruker", "text", "mzml")])
    assert len(features) == 48 + 94 + 1 + 11 + 3
    assert sorted(exclusion.reason.split(":")[0] for exclusion in result.refused) == [
        "empty",
        "empty",
        "mass range",
        "mass range",
    ]


@pytest.mark.parametrize("sample_id", ["00123", "1E5", "NA", "7"])
def test_id_stays_text(tmp_path, sample_id):
    assert read_single_result(write_bruker_spot(tmp_path, sample_id)).acquisition.sample_id == sample_id


def test_analyte_files_give_the_id_despite_a_byte_order_mark(tmp_path):
    directory = write_bruker_spot(tmp_path, "uid")
    save_file(tmp_path / "uid/info", "\ufeff" + json.dumps({"AnalyteId": "0289"}))
    assert read_single_result(directory).acquisition.sample_id == "0289"
    save_file(
        tmp_path / "runInfo.json", "\ufeff" + json.dumps({"Analytes": [{"AnalyteUid": "uid", "AnalyteId": "K289"}]})
    )
    acquisition = read_single_result(directory).acquisition
    assert (acquisition.sample_id, acquisition.alias) == ("K289", "0289")


@pytest.mark.parametrize(("path", "expected"), [("isolate-9", ("isolate-9", "A1")), ("S7/0_H1_1SLin", ("S7", "H1"))])
def test_id_in_other_directory_layouts(tmp_path, path, expected):
    (tmp_path / path).parent.mkdir(exist_ok=True)
    acquisition = read_single_result(
        write_bruker_spot(tmp_path, "x", spot=expected[1]).rename(tmp_path / path)
    ).acquisition
    assert (acquisition.sample_id, acquisition.spot) == expected


@pytest.mark.parametrize("name", ["BTS", "bts_2", "Autocalibration"])
def test_calibration_spot_is_not_a_sample(tmp_path, name):
    assert read_single_result(write_bruker_spot(tmp_path, name)).reason is ExclusionReason.CALIBRANT
