"""Simulated S. aureus: a shared core of peaks, and lineages that differ by region.

Resistance itself leaves no peak. As in real spectra it shows only through the lineage, and every lineage holds both
classes, so no model can be near perfect.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from sitekit_calibration.arrays import FloatArray

MARKER_MASSES = (5003.0, 5520.5, 6581.0)
# Rounded peak positions of the mean S. aureus spectrum in DRIAMS-A (Weis et al. 2022). Their heights are invented.
_STRONG_MASSES = (
    "2067 2151 2650 3007 3055 3177 3211 3423 3444 3784 4047 4308 4447 4591 4815 5034 5242 5305 5527 6355 6426 6846 "
    "6891 7569 8893 9630"
)
_WEAK_MASSES = (
    "2035 2083 2137 2166 2244 2280 2295 2304 2407 2515 2634 2761 2806 2937 2965 2979 3024 3276 3307 3369 3495 3585 "
    "3876 4077 4345 4939 5055 5770 5875 5934 6553 6615 6930 7021 7171 7246 7803 8094 8152 9181 10107 10482 11539 13099"
)
_ACCESSORY_COUNT = 90  # the markers included
_LINEAGE_COUNT = 24
_PEAKS_PER_LINEAGE = 5
_MIXING_RATE = 0.05  # the share of a class's isolates that belong to the other class's lineages
_ISOLATE_LOG_DEVIATION = 0.45


@dataclass(frozen=True)
class Species:
    """Peaks, and each lineage's probability of each. Even lineages are mostly MSSA, and odd ones mostly MRSA."""

    masses: FloatArray
    heights: FloatArray
    peak_probabilities: FloatArray


@cache
def get_species() -> Species:
    """Return the simulated species, which is always the same."""
    rng = np.random.default_rng(2026)
    strong_masses, weak_masses = (np.array(text.split(), float) for text in (_STRONG_MASSES, _WEAK_MASSES))
    core_count = len(strong_masses) + len(weak_masses)
    lineage_peak_count = _ACCESSORY_COUNT - len(MARKER_MASSES)
    masses = np.r_[
        strong_masses, weak_masses, np.exp(rng.uniform(np.log(2100), np.log(13000), lineage_peak_count)), MARKER_MASSES
    ]
    heights = np.r_[
        rng.lognormal(8, 0.25, len(strong_masses)),
        rng.lognormal(6.9, 0.3, len(weak_masses)),
        rng.lognormal(5.2, 0.6, lineage_peak_count),
        [500] * len(MARKER_MASSES),
    ]
    probabilities = np.ones((_LINEAGE_COUNT, len(masses)))
    probabilities[:, core_count:] = np.r_[rng.uniform(0.02, 0.3, lineage_peak_count), [0.03] * len(MARKER_MASSES)]
    for lineage_probabilities in probabilities:
        lineage_probabilities[core_count + rng.choice(lineage_peak_count, _PEAKS_PER_LINEAGE, replace=False)] = 0.85
    # As in the paper, two markers each make an MRSA cluster, and the third an MSSA cluster.
    probabilities[[1, 0, 3], [-3, -2, -1]] = 0.95
    return Species(masses, heights, probabilities)


@dataclass(frozen=True)
class Population:
    """The isolates of one region. In region 0 the paper's markers lead, and each further one favours other lineages."""

    region: float
    prevalence: float

    def draw_isolate(self, rng: np.random.Generator) -> tuple[bool, FloatArray]:
        """Return whether one isolate is MRSA, and the heights of its peaks."""
        pair_count = _LINEAGE_COUNT // 2
        is_resistant = bool(rng.random() < self.prevalence)
        distances = np.abs(
            (np.arange(pair_count) - 0.5 - 2 * self.region + pair_count / 2) % pair_count - pair_count / 2
        )
        weights = np.exp(-distances) + 0.015
        lineage = 2 * rng.choice(pair_count, p=weights / weights.sum()) + (
            is_resistant != (rng.random() < _MIXING_RATE)
        )
        species = get_species()
        is_present = rng.random(len(species.masses)) < species.peak_probabilities[lineage]
        return is_resistant, is_present * species.heights * rng.lognormal(0, _ISOLATE_LOG_DEVIATION, len(is_present))
