"""The outputs of a classifier that may abstain."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from sitekit_calibration.arrays import BoolArray

type DecisionArray = NDArray[np.int8]


class Decision(IntEnum):
    """A predicted class, or an abstention. The two classes equal their boolean labels."""

    ABSTAIN = -1
    NEGATIVE = 0
    POSITIVE = 1


def find_errors(labels: BoolArray, decisions: DecisionArray) -> BoolArray:
    """Return a mask of the `decisions` that predict the opposite class of `labels`."""
    return np.asarray((decisions != Decision.ABSTAIN) & (decisions != labels))
