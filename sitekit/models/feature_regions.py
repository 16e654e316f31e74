"""Runs of adjacent features that belong to one peak."""

import re
from dataclasses import dataclass

import numpy as np

from sitekit.spectra.feature_space import RECIPE, FeatureSpace
from sitekit_calibration.arrays import FloatArray

_MIN_SHARE_OF_PEAK = 0.2
_MAX_RELATIVE_HALF_WIDTH = 0.003  # of the mass


@dataclass(frozen=True)
class Region:
    """The features from `start` up to `stop`."""

    start: int
    stop: int

    @property
    def bins(self) -> slice:
        """The region as an index."""
        return slice(self.start, self.stop)


def get_feature_masses(space: FeatureSpace) -> FloatArray | None:
    """Return each feature's m/z. A table has them if every column is named for one, as in `P5000`."""
    if space.is_profile:
        return RECIPE.bin_centres
    matches = [re.search(r"\d{4,5}(\.\d+)?", name) for name in space.columns]
    return np.array([float(match[0]) for match in matches if match]) if all(matches) else None


def describe_region(region: Region, space: FeatureSpace) -> tuple[str, float | None, float | None]:
    """Return the name of `region`, and its lowest and highest m/z if they are known."""
    if space.is_profile:
        low, high = (RECIPE.first_mz + RECIPE.bin_width * edge for edge in (region.start, region.stop))
        return f"m/z {low}–{high}", low, high
    masses = get_feature_masses(space)
    mass = None if masses is None else float(masses[region.start])
    return space.columns[region.start], mass, mass


def find_top_regions(importances: FloatArray, space: FeatureSpace, count: int) -> list[Region]:
    """Return up to `count` regions around the largest `importances`. A table's region is one column."""
    remaining = importances.copy()
    regions: list[Region] = []
    while len(regions) < count and remaining.max() > 0:
        peak = int(remaining.argmax())
        half_width = (
            round(_MAX_RELATIVE_HALF_WIDTH * RECIPE.bin_centres[peak] / RECIPE.bin_width) if space.is_profile else 0
        )
        window = slice(max(peak - half_width, 0), min(peak + half_width + 1, len(remaining)))
        is_high = remaining >= _MIN_SHARE_OF_PEAK * remaining[peak]
        start, stop = peak, peak + 1
        while start > window.start and is_high[start - 1]:
            start -= 1
        while stop < window.stop and is_high[stop]:
            stop += 1
        remaining[window] = 0  # so that the peak's flanks do not become regions
        regions.append(Region(start, stop))
    return regions
