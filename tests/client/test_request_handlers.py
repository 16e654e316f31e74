"""A site against a coordinator that does not follow the protocol."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
from flwr.app import Message

from sitekit.federation.codec import decode_response, encode_request
from sitekit.federation.identity import Identity
from sitekit.federation.requests import (
    AdaptRequest,
    Attempt,
    EvaluateForeignRequest,
    MaskingKeyRequest,
    RecipientKeyRequest,
    Request,
    RunConfig,
    ShareModelRequest,
    TrainRequest,
)
from sitekit.federation.responses import FailureCode, FailureResponse, Response, SignedPublicKey, UpdateResponse
from sitekit.federation.roster import Roster
from sitekit.federation.secure_aggregation import BadSumError, sum_masked_updates
from sitekit.site.audit_log import read_audit_log
from sitekit.site.directory import Site
from sitekit.site.federation_ledger import get_privacy_spending
from sitekit.training.local_trainer import LocalTrainer
from sitekit.training.settings import TrainingSettings
from sitekit_client.client_app import create_client_app, deliver_message
from sitekit_client.request_handlers import Participant
from sitekit_client.run_session import describe_site_data
from sitekit_server.in_process_grid import InProcessGrid
from tests.support.files import save_file
from tests.support.processes import run_sitekit
from tests.support.tables import create_table_site


@dataclass
class Federation:
    participants: list
    roster: Roster

    def deliver_content(self, index, content):
        return deliver_message(
            create_client_app(self.participants[index], "the test"), Message(content, 2, "train")
        ).content

    def send_request(self, index, body, **parts):
        return decode_response(self.deliver_content(index, encode_request(Request(body, **parts))))

    def create_attempt(self, number=1, run="0" * 16, **changes):
        config = RunConfig(
            run=run,
            roster=self.roster.compute_digest(),
            data=describe_site_data(self.participants[0].site),
            settings=TrainingSettings(rounds=2),
        )
        return Attempt(run_config=config.model_copy(update=changes), round=1, number=number)

    def collect_keys(self, attempt):
        return tuple(self.send_request(index, MaskingKeyRequest(attempt=attempt)).body for index in range(3))

    def request_training(self, attempt, keys=None, index=0, weights=None):
        weights = attempt.run_config.architecture.create_initial_weights(0) if weights is None else weights
        return self.send_request(
            index, TrainRequest(attempt=attempt, keys=keys or self.collect_keys(attempt)), weights=weights
        )

    def request_adaptation(self, attempt, index=0, seed=0):
        return self.send_request(
            index,
            AdaptRequest(run_config=attempt.run_config),
            weights=attempt.run_config.architecture.create_initial_weights(seed),
        ).body

    def write_settings(self, index, text):
        save_file(self.participants[index].site.settings_path, text)


@pytest.fixture
def federation(tmp_path):
    InProcessGrid({})
    identities = [Identity.generate_keys(name) for name in "abc"]
    roster = Roster(cards=tuple(identity.card for identity in identities))
    sites = [Site(create_table_site(tmp_path / name, 150, seed)) for seed, name in enumerate("abc")]
    return Federation(
        [Participant(site, identity, lambda: roster) for site, identity in zip(sites, identities, strict=True)], roster
    )


def test_replayed_round_is_refused_and_a_new_attempt_has_new_masks(federation):
    attempt = federation.create_attempt()
    keys = federation.collect_keys(attempt)
    first = federation.request_training(attempt, keys)
    assert federation.request_training(attempt, keys).body.code is FailureCode.STALE_KEY
    assert np.mean(federation.request_training(attempt).masked == first.masked) < 0.01


def test_tampered_keys_are_refused(federation):
    attempt = federation.create_attempt(2)
    old_keys = federation.collect_keys(federation.create_attempt(1))
    replacements = (
        lambda second, third: (second.model_copy(update={"key": "ab" * 32}), third),
        lambda second, third: (Identity.generate_keys("b").sign_statement(second, attempt), third),
        lambda second, third: (second.model_copy(update={"training_count": 1}), third),
        lambda second, third: (second,),
        lambda second, third: (second, second),
        lambda second, third: (old_keys[1], third),
    )
    for replace_keys in replacements:
        own_key, *others = federation.collect_keys(attempt)
        response = federation.request_training(attempt, (own_key, *replace_keys(*others)))
        assert (response.body.code, response.masked) == (FailureCode.BAD_KEYS, None)


@pytest.mark.parametrize(
    ("settings", "is_refused"),
    [("contribute = true", True), ("minimum_contributors = 2", False), ("epsilon = 8", False)],
)
def test_two_contributors_need_consent_or_epsilon(federation, settings, is_refused):
    federation.write_settings(0, settings)
    federation.write_settings(2, "minimum_training_samples = 500")
    response = federation.request_training(federation.create_attempt())
    assert (response.body == FailureResponse(code=FailureCode.TOO_FEW_CONTRIBUTORS), response.masked is None) == (
        is_refused,
        is_refused,
    )


def test_masks_do_not_cancel_if_sites_get_different_weights(federation):
    attempt = federation.create_attempt()
    keys = federation.collect_keys(attempt)
    weights = attempt.run_config.architecture.create_initial_weights(0)
    responses = [federation.request_training(attempt, keys, index, weights * (index > 0)) for index in range(3)]
    with pytest.raises(BadSumError):
        sum_masked_updates(response.masked for response in responses)


def test_other_roster_target_or_network_is_refused(federation):
    data = federation.create_attempt().run_config.data
    for changes, expected in (
        ({"roster": "f" * 64}, FailureCode.ROSTER),
        ({"data": data.model_copy(update={"drug": "clindamycin"})}, FailureCode.DATA),
        ({"settings": TrainingSettings(network="absent")}, FailureCode.UNKNOWN_EXTENSION),
    ):
        assert (
            federation.send_request(0, MaskingKeyRequest(attempt=federation.create_attempt(**changes))).body.code
            is expected
        )


@pytest.mark.parametrize(
    "setting", [{"rounds": 10**6}, {"minimum_training_samples": 1}, {"network": "os.system"}, {"epsilon": 100}]
)
def test_settings_out_of_bounds_are_refused(federation, setting):
    content = encode_request(Request(MaskingKeyRequest(attempt=federation.create_attempt())))
    document = json.loads(content["config"]["json"])
    document["attempt"]["plan"]["settings"] |= setting
    content["config"]["json"] = json.dumps(document)
    assert decode_response(federation.deliver_content(0, content)).body.code is FailureCode.BAD_REQUEST


def test_weights_of_the_wrong_shape_are_refused(federation):
    assert (
        federation.request_training(federation.create_attempt(), weights=np.zeros(1, np.float32)).body.code
        is FailureCode.BAD_REQUEST
    )


@pytest.mark.parametrize(
    ("compute_update", "expected"),
    [
        (lambda *_: np.array([np.nan], np.float32), FailureCode.BAD_UPDATE),
        (lambda *_: {}["patient S00001"], FailureCode.INTERNAL),
    ],
)
def test_failure_leaves_as_a_fixed_code(federation, monkeypatch, compute_update, expected):
    monkeypatch.setattr(LocalTrainer, "compute_update", compute_update)
    assert federation.request_training(federation.create_attempt()) == Response(FailureResponse(code=expected))


def test_nothing_leaves_unless_its_audit_entry_is_written(federation):
    (federation.participants[0].site.path / "audit.jsonl").mkdir()
    with pytest.raises(IsADirectoryError):
        federation.collect_keys(federation.create_attempt())


def test_site_evaluates_one_set_of_weights_for_a_run_that_it_followed(federation):
    attempt = federation.create_attempt()
    assert federation.request_adaptation(attempt).code is FailureCode.UNKNOWN_RUN
    federation.request_training(attempt)
    response = federation.request_adaptation(attempt)
    assert response.federated.metrics.log_loss == round(response.federated.metrics.log_loss, 2)
    federation.participants[0].release_memory()
    assert federation.request_adaptation(attempt) == response
    assert federation.request_adaptation(attempt, seed=1).code is FailureCode.UNKNOWN_RUN


def test_eleventh_run_in_a_day_is_refused_but_a_resumed_one_is_not(federation):
    def request_key(number):
        federation.participants[0].release_memory()
        return federation.send_request(
            0, MaskingKeyRequest(attempt=federation.create_attempt(run=f"{number:016}"))
        ).body

    assert all(isinstance(request_key(number), SignedPublicKey) for number in [*range(10), 9])
    assert request_key(10).code is FailureCode.TOO_MANY_RUNS


def test_retried_rounds_are_booked_and_a_spent_site_only_receives(federation):
    federation.write_settings(0, "epsilon = 4")
    site = federation.participants[0].site
    spent = []
    for number in range(1, 6):
        response = federation.request_training(federation.create_attempt(number))
        spent.append(get_privacy_spending(site).spent)
    assert spent[0] < spent[1] < spent[2] < spent[3] == spent[4] <= 4
    assert (isinstance(response.body, UpdateResponse), response.masked) == (True, None)
    assert federation.collect_keys(federation.create_attempt(run="1" * 16))[0].training_count == 0
    assert "Privacy spent: epsilon 4.00 of 4" in run_sitekit("audit", site.path).stdout


@pytest.fixture
def finished_run(federation):
    """Return the configuration of a run that every site has adapted, and the sites' keys for receiving models."""
    federation.write_settings(0, "share_local_model = true")
    attempt = federation.create_attempt()
    for index in range(3):
        federation.request_training(attempt, index=index)
        federation.request_adaptation(attempt, index)
    return attempt.run_config, tuple(
        federation.send_request(index, RecipientKeyRequest(run_config=attempt.run_config)).body for index in range(3)
    )


def test_model_is_sent_only_with_consent_and_only_to_signed_keys(federation, finished_run):
    config, keys = finished_run
    swapped_keys = (*keys[:2], keys[2].model_copy(update={"key": "ab" * 32}))
    assert (
        federation.send_request(0, ShareModelRequest(run_config=config, keys=swapped_keys)).body.code
        is FailureCode.BAD_KEYS
    )
    assert federation.send_request(1, ShareModelRequest(run_config=config, keys=keys)).ciphertext is None
    assert list(federation.send_request(0, ShareModelRequest(run_config=config, keys=keys)).body.wrapped_keys) == [
        "b",
        "c",
    ]
    assert read_audit_log(federation.participants[0].site)[-1].to == "b, c, through the test"


def test_altered_or_unsigned_model_is_not_scored(federation, finished_run):
    config, keys = finished_run
    shared = federation.send_request(0, ShareModelRequest(run_config=config, keys=keys))

    def request_evaluation(envelope, ciphertext):
        return federation.send_request(
            1, EvaluateForeignRequest(run_config=config, envelope=envelope), ciphertext=ciphertext
        ).body

    assert (
        request_evaluation(shared.body.model_copy(update={"site": "c"}), shared.ciphertext).code is FailureCode.BAD_KEYS
    )
    assert request_evaluation(shared.body, shared.ciphertext[::-1]).code is FailureCode.STALE_KEY
    evaluation = request_evaluation(shared.body, shared.ciphertext)
    assert evaluation.unchanged.metrics.auroc > 0.7
    assert request_evaluation(shared.body, b"a second model") == evaluation
