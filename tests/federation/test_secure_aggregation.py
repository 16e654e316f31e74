import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from flwr.app import ArrayRecord, MetricRecord, RecordDict
from flwr.serverapp.strategy.strategy_utils import aggregate_arrayrecords
from scipy.stats import kstest

from sitekit.federation.secure_aggregation import (
    BadSumError,
    OutOfRangeError,
    mask_update,
    quantize_update,
    sum_masked_updates,
)

COUNTS = {"a": 5000, "b": 300, "c": 50}


def mask_all(updates, request_digests=(b"x",) * 3):
    keys = {name: X25519PrivateKey.generate() for name in COUNTS}
    public_keys = {name: key.public_key().public_bytes_raw() for name, key in keys.items()}
    return [
        mask_update(quantize_update(update, count / sum(COUNTS.values())), name, keys[name], public_keys, digest)
        for (name, count), update, digest in zip(COUNTS.items(), updates, request_digests, strict=True)
    ]


@pytest.fixture
def updates():
    return np.random.default_rng(0).normal(0, 0.1, (3, 100_000)).astype(np.float32)


def test_sum_matches_flowers_fedavg(updates):
    records = [
        RecordDict({"arrays": ArrayRecord([update]), "metrics": MetricRecord({"count": count})})
        for update, count in zip(updates, COUNTS.values(), strict=True)
    ]
    np.testing.assert_allclose(
        sum_masked_updates(mask_all(updates)),
        aggregate_arrayrecords(records, "count").to_numpy_ndarrays()[0],
        atol=2e-7,
    )


def test_masked_update_and_partial_sum_are_uniform_noise(updates):
    first, second, _ = mask_all(updates)
    for words in (first, first + second):
        assert abs(np.corrcoef(words[:-1].view(np.int32), updates[0])[0, 1]) < 0.02
        assert kstest(words / 2**32, "uniform").statistic < 0.012


@pytest.mark.parametrize("value", [99.999, -99.999])
def test_value_at_the_limit_does_not_overflow(value):
    np.testing.assert_allclose(sum_masked_updates(mask_all(np.full((3, 4), value, np.float32))), value, rtol=1e-6)


@pytest.mark.parametrize("value", [np.nan, np.inf, 100, -1e9])
def test_out_of_range_value_is_refused(value):
    with pytest.raises(OutOfRangeError):
        quantize_update(np.array([0, value], np.float32), 0.001)


def test_missing_site_other_request_or_flipped_bit_gives_a_bad_sum(updates):
    flipped = mask_all(updates)
    flipped[1][7] ^= 1
    for masked in (mask_all(updates)[:2], mask_all(updates, (b"x", b"x", b"y")), flipped):
        with pytest.raises(BadSumError):
            sum_masked_updates(masked)
