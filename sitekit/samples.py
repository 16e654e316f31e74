"""Grouping and averaging of replicate spectra."""

from collections.abc import Iterable
from datetime import date
from typing import Protocol

import numpy as np

from sitekit.spectra.feature_space import Features

MAX_SAMPLE_SPAN_DAYS = 7


class Replicate(Protocol):
    """The attributes by which spectra of one id are grouped."""

    @property
    def day(self) -> date | None:
        """The acquisition date."""

    @property
    def run_key(self) -> str:
        """The identity of the directory or table that holds the spectrum."""


def group_replicates[Item: Replicate](same_id_spectra: Iterable[Item]) -> list[list[Item]]:
    """Group spectra of one id into samples that span at most `MAX_SAMPLE_SPAN_DAYS`.

    Laboratories reuse ids, so undated spectra are one sample only if they have the same `run_key`.
    """
    samples: dict[date | str, list[Item]] = {}
    first_day: date | None = None
    for spectrum in sorted(same_id_spectra, key=lambda spectrum: spectrum.day or date.max):
        if spectrum.day and (first_day is None or (spectrum.day - first_day).days > MAX_SAMPLE_SPAN_DAYS):
            first_day = spectrum.day
        samples.setdefault(first_day if first_day and spectrum.day else spectrum.run_key, []).append(spectrum)
    return list(samples.values())


def average_replicates(replicates: Iterable[Features]) -> Features:
    """Return the mean of `replicates`, accumulated in double precision."""
    return np.asarray(np.mean(list(replicates), axis=0, dtype=np.float64), np.float32)
