import hashlib
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects

from sitekit.federation.codec import decode_request, decode_response, get_payload
from sitekit.site.audit_log import read_audit_log
from sitekit.site.cohort_loader import load_training_cohort
from sitekit.site.directory import Site
from sitekit.site.model_registry import ModelRegistry
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import TrainingSettings
from sitekit.training.state import count_local_steps
from sitekit.workflows.import_data import import_files
from sitekit.workflows.train_model import train
from sitekit_calibration.errors import InputError
from sitekit_cli import simulation
from sitekit_cli.simulation import simulate
from sitekit_client.client_app import deliver_message
from tests.support.files import hash_files, query_store
from tests.support.processes import run_sitekit
from tests.support.tables import create_table_site, write_feature_table

SETTINGS = TrainingSettings(rounds=4, seed=3)


@pytest.fixture
def sites(tmp_path):
    return [
        create_table_site(tmp_path / name, row_count, row_count, prefix="MARKER")
        for name, row_count in {"a": 400, "b": 200, "<script>": 60}.items()
    ]


@pytest.fixture
def traffic(monkeypatch):
    """Return a list that gets every message with its reply, as the coordinator sees them."""
    exchanges = []

    def record_exchange(app, message):
        exchanges.append((message, deliver_message(app, message)))
        return exchanges[-1][1]

    monkeypatch.setattr(simulation, "deliver_message", record_exchange)
    return exchanges


def test_coordinator_receives_no_id_feature_row_mean_or_model_text(sites, traffic, tmp_path):
    results = simulate(sites, settings=SETTINGS).runs[0]
    received = b"".join(part.deflate() for _, reply in traffic for part in get_all_nested_objects(reply).values())
    forbidden = [b"MARKER", str(tmp_path).encode(), b"split_feature", b"trees.txt", b"sitekit model", b"PK\x03\x04\x14"]
    for site in sites:
        forbidden += [vector[:12] for (vector,) in query_store(site, "SELECT vector FROM features")]
        forbidden += [
            form
            for (patient,) in query_store(site, "SELECT patient FROM samples")
            for form in (patient, patient.hex().encode())
        ]
        forbidden.append(ModelRegistry(Site(site)).load_model().network.input_mean.tobytes()[:12])
    assert list(results.foreign["a"]) == ["<script>", "b"]
    assert [value for value in forbidden if value in received] == []


def test_every_reply_is_audited(sites, traffic):
    simulate(sites, settings=SETTINGS)
    audited = sorted(entry.sha256 for site in sites for entry in read_audit_log(Site(site)))
    assert audited == sorted(
        hashlib.sha256(b"".join(get_payload(reply.content).values())).hexdigest() for _, reply in traffic
    )


def test_round_is_the_weighted_mean_of_the_contributors(sites, traffic):
    simulate(sites, settings=SETTINGS)
    requests = [decode_request(message.content) for message, _ in traffic if message.metadata.message_type == "train"]
    first, second = (next(request for request in requests if request.body.attempt.round == number) for number in (1, 2))
    trainers = [LocalTrainer.from_cohort(load_training_cohort(Site(site)), SETTINGS, site.name) for site in sites[:2]]
    counts = [len(trainer.cohort) for trainer in trainers]
    updates = [trainer.compute_update(first.weights, 1, count_local_steps(counts))[:-1] for trainer in trainers]
    np.testing.assert_allclose(second.weights, np.average(updates, axis=0, weights=counts), atol=2e-7)


def test_small_site_sends_no_update_but_gets_a_model(sites, traffic, tmp_path):
    site = simulate(sites, tmp_path / "report", SETTINGS).runs[0].sites["<script>"]
    assert (site.contributed, site.adapted.metrics.auroc > 0.8) == (False, True)
    assert sum(decode_response(reply.content).masked is not None for _, reply in traffic) == 2 * SETTINGS.rounds
    assert "<script>" not in (tmp_path / "report" / "report.html").read_text()


def test_same_seed_gives_the_same_model(sites, tmp_path):
    copies = [shutil.copytree(site, tmp_path / "copy" / site.name) for site in sites]
    simulate(sites, settings=SETTINGS)
    simulate(copies[::-1], settings=SETTINGS)
    first, second = (ModelRegistry(Site(site)).load_model() for site in (sites[0], copies[0]))
    np.testing.assert_array_equal(first.network.weights, second.network.weights)
    assert (first.trees, first.calibration) == (second.trees, second.calibration)


def test_train_starts_only_from_a_federated_network_that_was_activated(sites):
    accepted_run = simulate(sites, settings=SETTINGS).runs[0].run_config.run
    simulate(sites, settings=replace(SETTINGS, seed=4))
    assert ModelRegistry(Site(sites[1])).get_active_version() == 1
    assert train(sites[1], SETTINGS).provenance.run == accepted_run
    assert train(sites[1], SETTINGS, from_scratch=True).provenance.run is None


def test_repeats_redraw_the_partitions_and_leave_the_sites_unchanged(sites, tmp_path):
    hashes = [hash_files(site) for site in sites]
    options = ["--rounds", 2, "--repeats", 3, "--strategy", "fedprox", "--epsilon", 8]
    output = run_sitekit("simulate", *sites[:2], "--out", tmp_path / "report", *options).stdout
    document = json.loads((tmp_path / "report" / "results.json").read_text())
    assert f"{document['means']['a']['auroc']['adapted']:.3f}" in output
    assert [hash_files(site) for site in sites] == hashes
    repeats = [repeat["sites"]["a"] for repeat in document["repeats"]]
    assert [repeat["settings"]["seed"] for repeat in document["repeats"]] == [0, 1, 2]
    assert all(repeat["private"] for repeat in repeats)
    assert len({repeat["local"]["auroc"] for repeat in repeats}) == 3
    assert document["means"]["a"]["auroc"]["difference"]["estimate"] == pytest.approx(
        np.mean([repeat["adapted"]["auroc"] - repeat["local"]["auroc"] for repeat in repeats])
    )


def test_federation_that_cannot_work_names_the_cause(sites, profile_site, tmp_path):
    import_files(
        other_target := tmp_path / "other", [write_feature_table(tmp_path / "other.csv", 100, 9)], drug="clindamycin"
    )
    import_files(overlapping := tmp_path / "overlapping", [sites[1].with_suffix(".csv")])
    for members, message in (
        (sites[1:], "two contributors.*<script>"),
        ([*sites, profile_site], "fingerprints differ.*north"),
        ([*sites, other_target], "targets differ.*clindamycin"),
        ([*sites, overlapping], "share 200 spectra"),
    ):
        with pytest.raises(InputError, match=message):
            simulate(members, settings=SETTINGS)
