import shutil
import tempfile
import zipfile

import numpy as np

from sitekit.spectra.exclusions import ExclusionReason
from sitekit.system.zip_files import read_central_directory_size
from sitekit.workflows.preprocess_spectra import preprocess
from tests.support.files import list_files, save_file
from tests.support.spectra import create_spectrum, format_text_spectrum, read_single_result, write_bruker_spot


def test_zip_gives_what_its_directory_gives(tmp_path):
    write_bruker_spot(tmp_path / "run", "007")
    save_file(tmp_path / "run" / "text.txt", format_text_spectrum(create_spectrum(1)))
    actual, result = preprocess([shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "run")])
    np.testing.assert_array_equal(actual, preprocess([tmp_path / "run"])[0])
    assert result.ids == ["007", "text"]


def test_zip_never_writes_outside_its_directory(tmp_path, monkeypatch):
    scratch_directory = tmp_path / "a" / "scratch"
    scratch_directory.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch_directory))
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        for name in ("../../../../out.txt", f"{tmp_path}/absolute.txt", "..\\..\\..\\..\\back.txt", "run\\good.txt"):
            archive.writestr(name, format_text_spectrum(create_spectrum()))
    _, result = preprocess([tmp_path / "bad.zip"])
    assert (result.ids, len(result.refused)) == (["good"], 3)
    assert [path.name for path in list_files(tmp_path)] == ["bad.zip"]


def test_zip_past_its_limit_or_truncated_is_refused(tmp_path):
    path = tmp_path / "large.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.txt", bytes(120_000_000))
    assert read_single_result(path).reason is ExclusionReason.TOO_LARGE
    assert (
        read_single_result(save_file(tmp_path / "cut.zip", path.read_bytes()[:5000])).reason
        is ExclusionReason.TRUNCATED
    )


def test_private_zipfile_function_still_gives_the_member_count(tmp_path):
    with zipfile.ZipFile(tmp_path / "three.zip", "w") as archive:
        for name in "abc":
            archive.writestr(name, "")
    assert read_central_directory_size(tmp_path / "three.zip") == (3, 3 * (46 + 1))
