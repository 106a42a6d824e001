"""Array type aliases, and conversions between probabilities and log-odds."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating]
type Ints = NDArray[np.integer]
type Records = Any
"""An array with a structured dtype, or a field of one.

This is not `NDArray[Any]`: for that type, mypy tries every numpy overload at each level of a nested
expression, which takes minutes per line.
"""

_MIN_PROBABILITY = 1e-300


def compute_logistic[T: (float, Floats)](log_odds: T) -> T:
    """Convert log-odds to probabilities. An array keeps its dtype."""
    probability: T = 1 / (1 + np.exp(-log_odds))
    return probability


def compute_log_odds(probability: float) -> float:
    """Convert a probability to log-odds. The result is finite for 0 and 1 too."""
    return math.log(max(probability, _MIN_PROBABILITY) / max(1 - probability, _MIN_PROBABILITY))
