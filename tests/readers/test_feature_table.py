import pytest

from sitekit.workflows.preprocess_spectra import preprocess
from sitekit_calibration.errors import InputError
from tests.support.files import save_file
from tests.support.spectra import write_bruker_spot

CLEAN = "sample_id,P2030,P10000,Label\n007,0.5,1,R\nNA,1250.25,0,S\n"
FORMS = [
    "Peaks\n\n" + CLEAN.replace(",", ";").replace(".", ",").upper(),
    "Label,P10000,year,Sample ID,class,note,P2030\nR,1,2021,007,1,x,0.5\nS,0,2022,NA,0,y,1250.25\n",
    CLEAN.replace("1250.25", '"1,250.25"') + "Total,1250.75,1,\n",
    "sample_id,P2030,OXA_NM,P10000\n007,0.5,4,1\nNA,1250.25,0.5,0\n",
]


@pytest.mark.parametrize("content", FORMS)
def test_saved_form_gives_the_same_features_and_fingerprint(tmp_path, content):
    features, result = preprocess([save_file(tmp_path / "table.csv", content)])
    assert (features.tolist(), result.ids) == ([[0.5, 1], [1250.25, 0]], ["007", "NA"])
    assert result.space.fingerprint == preprocess([save_file(tmp_path / "clean.csv", CLEAN)])[1].space.fingerprint


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "high", '"1,250"'])
def test_bad_cell_refuses_only_its_row(tmp_path, cell):
    _, result = preprocess([save_file(tmp_path / "table.csv", CLEAN.replace("1250.25", cell))])
    assert result.ids == ["007"]
    assert "row 3" in result.refused[0].source
    assert "P2030" in result.refused[0].reason


def test_site_never_mixes_fingerprints(import_into_site, tmp_path):
    import_into_site(save_file(tmp_path / "a.csv", CLEAN))
    for other in (
        save_file(tmp_path / "b.csv", CLEAN.replace("P2030", "P2040").replace("007", "8")),
        write_bruker_spot(tmp_path, "x"),
    ):
        with pytest.raises(InputError, match="fingerprints differ"):
            import_into_site(other)
