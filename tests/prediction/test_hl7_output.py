from dataclasses import replace

import pytest

from sitekit.prediction.hl7_output import encode_message
from sitekit.site.settings import Hl7Settings
from sitekit.storage.results import ResultFilter
from sitekit.targets import MRSA_TARGET
from sitekit.workflows.list_results import list_results
from sitekit.workflows.predict_samples import predict
from tests.support.files import save_file
from tests.support.hl7_messages import parse_oru
from tests.support.processes import run_sitekit


def write_messages(site, directory, *options):
    run_sitekit("results", site, "--format", "hl7", "--out", directory, *options)
    return [path.read_bytes() for path in sorted(directory.iterdir())]


def test_call_is_a_preliminary_prediction_without_a_susceptibility_flag(profile_site, clear_samples, tmp_path):
    sample_id = clear_samples["MRSA"].name
    (content,) = write_messages(profile_site, tmp_path / "out", "--sample", sample_id)
    header, order, (call, probability) = parse_oru(content)
    assert (header.msh_9.value, header.msh_12.value) == ("ORU^R01^ORU_R01", "2.5.1")
    assert (order.obr_3.value, order.obr_25.value, call.obx_11.value) == (sample_id, "P", "P")
    assert call.obx_5.value == "PRED-R^Predicted MRSA, not confirmed by AST^L"
    assert not call.obx_8
    assert (
        float(probability.obx_5.value) == list_results(profile_site, ResultFilter(sample_id=sample_id))[0].probability
    )


def test_withdrawal_is_a_correction_with_its_own_control_id(profile_site, clear_samples, tmp_path):
    sample = clear_samples["MSSA"]
    predict(profile_site, [sample], save_file(tmp_path / "species.csv", f"id,species\n{sample.name},E. coli\n"))
    (first_header, _, _), (header, order, (call, _)) = map(
        parse_oru, write_messages(profile_site, tmp_path / "out", "--sample", sample.name)
    )
    assert (order.obr_25.value, call.obx_11.value, call.obx_5.value.split("^")[0]) == ("C", "C", "NO-PRED")
    assert header.msh_10.value != first_header.msh_10.value


def test_site_sets_its_own_codes(profile_site, clear_samples, tmp_path):
    save_file(
        profile_site / "site.toml",
        '[hl7]\nsending_facility = "QMH"\ntest_code = "9001"\nsusceptible_code = "X1"\ncoding_system = "99LAB"\n',
    )
    header, order, (call, _) = parse_oru(
        write_messages(profile_site, tmp_path / "out", "--sample", clear_samples["MSSA"].name)[0]
    )
    assert (header.msh_4.value, order.obr_4.ce_1.value, call.obx_5.value.split("^")[::2]) == (
        "QMH",
        "9001",
        ["X1", "99LAB"],
    )


@pytest.mark.parametrize(
    ("sample_id", "expected"),
    [
        ("00123", "00123"),
        ("a|b^c~d&e\\H\\", r"a\F\b\S\c\R\d\T\e\E\H\E" + "\\"),
        ("a\rOBX|9\nb", r"a\.br\OBX\F\9\X0a\b"),
        ("檢體é", "檢體é"),
    ],
)
def test_sample_id_stays_text(profile_site, sample_id, expected):
    result = replace(list_results(profile_site, ResultFilter(limit=1))[0], sample_id=sample_id)
    content = encode_message(result, MRSA_TARGET, Hl7Settings())
    assert content.decode().split("\r")[1].split("|")[3] == expected
    assert len(parse_oru(content)[2]) == 2
