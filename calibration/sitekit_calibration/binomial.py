"""Binomial tail probabilities, from which error limits and exact intervals follow."""

import bisect
import math


def compute_binomial_cdf(successes: int, trials: int, rate: float) -> float:
    """Return the probability of at most `successes` in `trials` draws with success probability `rate`."""
    from scipy.special import bdtr

    return float(bdtr(successes, trials, rate))


def compute_exact_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the 95% Clopper-Pearson interval, which keeps its coverage at counts near zero."""
    from scipy.special import betaincinv

    low = betaincinv(successes, trials - successes + 1, 0.025) if successes else 0
    high = betaincinv(successes + 1, trials - successes, 0.975) if successes < trials else 1
    return float(low), float(high)


def compute_min_sample_size(limit: float, confidence: float) -> int:
    """Return the smallest class size that can support `limit` at `confidence`: 99 for 3% at 95%."""
    return math.ceil(math.log(1 - confidence) / math.log(1 - limit))


def compute_threshold_rank(sample_size: int, limit: float, confidence: float) -> int:
    """Return the largest k such that at most `limit` of a class lies below the k-th lowest of `sample_size` draws.

    The claim fails only if fewer than k draws fall in the lowest `limit` of the class, which is a binomial tail
    (the Neyman-Pearson umbrella algorithm: Tong, Feng and Li 2018). The result is 0 if no rank has `confidence`.
    """
    return bisect.bisect_right(
        range(sample_size), 1 - confidence, key=lambda count: compute_binomial_cdf(count, sample_size, limit)
    )
