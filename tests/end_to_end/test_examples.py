import json
import re

import pandas as pd
from sklearn.metrics import roc_auc_score

from tests.support.files import read_csv_rows
from tests.support.processes import find_free_port, run_example
from tests.support.tables import create_table_site, write_feature_table


def test_chang_gung_example_predicts_unseen_rows(data_directory, tmp_path):
    unseen_rows = {}
    for name in "ab":
        table = pd.read_csv(data_directory / "chang-gung" / f"site-{name}.csv")
        unseen_rows[name] = table.sample(frac=0.25, random_state=0)
        table.drop(unseen_rows[name].index).to_csv(tmp_path / f"{name}.csv", index=False)
        unseen_rows[name].drop(columns="Label").to_csv(tmp_path / f"new-{name}.csv", index=False)
    run_example("chang_gung.sh", *(tmp_path / name for name in ("a.csv", "b.csv", "out", "new-a.csv", "new-b.csv")))
    for name, min_auroc in (("a", 0.85), ("b", 0.80)):
        calls = unseen_rows[name].merge(pd.read_csv(tmp_path / "out" / f"calls-{name}.csv"))
        assert len(calls) == len(unseen_rows[name])
        assert roc_auc_score(calls["Label"] == "R", calls["probability"]) >= min_auroc


def test_madrid_example_goes_from_import_to_calls(data_directory, tmp_path):
    run_example("madrid.py", data_directory / "madrid", tmp_path)
    site = json.loads((tmp_path / "results.json").read_text())["sites"]["maranon"]
    assert site["adapted"]["auroc"] > site["foreign"]["ramon-y-cajal"]["auroc"]
    assert [limit["limit"] for limit in site["limits"]] == [0.15, 0.15]
    assert {"resistant", "susceptible"} <= {row["call"] for row in read_csv_rows(tmp_path / "calls-maranon.csv")}


def test_hong_kong_and_taiwan_example_shows_the_published_accuracy(data_directory, tmp_path):
    assert "0.722" in run_example("hong_kong_taiwan.py", data_directory / "published-scores", tmp_path)
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_python_example_imports_without_tensorflow(demo_directory, tmp_path):
    output = run_example(
        "python_api.py", demo_directory / "plate", demo_directory / "labels" / "synthetic-plate.csv", tmp_path / "site"
    )
    assert "TensorFlow loaded: False" in output
    assert "96 predictions" in output


def test_custom_network_example_trains_its_own_network(tmp_path):
    output = run_example("custom_network.py", write_feature_table(tmp_path / "table.csv", 400), tmp_path / "out")
    assert float(re.search(r"two-layers with damped: AUROC (\S+)", output)[1]) > 0.9


def test_federation_example_gives_the_cross_site_matrix(tmp_path):
    sites = [create_table_site(tmp_path / name, 100, seed) for seed, name in enumerate("abc")]
    run_example("federation.sh", find_free_port(), tmp_path / "out", *sites)
    assert list(json.loads((tmp_path / "out/hub/runs/1/results.json").read_text())["sites"]["a"]["foreign"]) == [
        "b",
        "c",
    ]
