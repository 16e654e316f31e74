import base64
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest
from pyteomics import mzml

from sitekit.readers.sources import read_spectrum
from sitekit.spectra.exclusions import ExclusionReason
from tests.support.files import save_file
from tests.support.spectra import read_single_features, read_single_result

REAL_NAME = "mzml/200064_0_G10_1_1SLin.mzml"


@pytest.fixture
def real_content(data_directory):
    return (data_directory / REAL_NAME).read_bytes()


def test_real_file_is_read_without_any_connection(data_directory):
    script = (
        "import os, sys, sitekit\n"
        "sys.addaudithook(lambda event, _: os._exit(7) if event in ('socket.connect', "
        "'socket.getaddrinfo') else None)\n"
        "print(sitekit.preprocess([sys.argv[1]])[1].ids)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, data_directory / "mzml"], capture_output=True, text=True, check=True
    )
    assert (process.stdout.strip(), process.stderr) == (str(["200064"] * 3), "")


def test_arrays_match_pyteomics(data_directory):
    from psims.controlled_vocabulary import ControlledVocabulary, vendor

    with mzml.MzML(
        str(data_directory / REAL_NAME), cv=ControlledVocabulary.from_obo(vendor._use_vendored_psims_obo())
    ) as reader:
        (expected,) = reader
    actual = read_spectrum(data_directory / REAL_NAME)
    np.testing.assert_array_equal(actual.mz, expected["m/z array"])
    np.testing.assert_array_equal(actual.intensity, expected["intensity array"])


@pytest.mark.parametrize("name", ["plain.mzXML", "zstd.mzML"])
def test_other_encoding_gives_the_features_of_plain_mzml(cases_directory, name):
    np.testing.assert_allclose(
        read_single_features(cases_directory / "spectra" / name),
        read_single_features(cases_directory / "spectra/plain.mzML"),
        atol=1e-5,
    )


@pytest.mark.parametrize(("name", "expected"), [("numpress.mzML", "numpress"), ("wrong-type.mzML", "integers")])
def test_unsupported_encoding_is_refused_by_name(cases_directory, name, expected):
    assert expected in read_single_result(cases_directory / "spectra" / name).message.lower()


@pytest.mark.parametrize("term", ['"MS:1000592" name="smoothing"', '"MS:1000593" name="baseline reduction"'])
def test_declared_processing_is_refused(real_content, tmp_path, term):
    content, count = re.subn(
        rb"(<processingMethod[^>]*>)", rb"\1" + f"<cvParam accession={term}/>".encode(), real_content
    )
    assert count
    assert read_single_result(save_file(tmp_path / "x.mzML", content)).reason is ExclusionReason.PROCESSED


def test_centroided_truncated_and_oversized_files_are_refused(real_content, tmp_path):
    oversized = re.sub(
        rb"<binary>[^<]*", b"<binary>" + base64.b64encode(zlib.compress(bytes(50_000_000))), real_content
    )
    centroided = real_content.replace(b'"MS:1000128" name="profile spectrum"', b'"MS:1000127" name="centroid spectrum"')
    reasons = [
        read_single_result(save_file(tmp_path / "x.mzML", content)).reason
        for content in (centroided, real_content[:60_000], oversized)
    ]
    assert reasons == [ExclusionReason.CENTROIDED, ExclusionReason.TRUNCATED, ExclusionReason.TOO_LARGE]
