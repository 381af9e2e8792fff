"""The tolerance that every convex fit promises."""

from typing import Any

import numpy as np

PRECISE = 1e-4
"""The share of the tolerance to aim at where users read the weights, whose error goes with its root."""
SAME_OPTIMUM = 100
"""Starts whose objectives are within this many tolerances have found one optimum."""


def fit_tolerance(objective: Any) -> Any:
    """How far above its minimum a fit may end. Single precision cannot keep the promise that double does."""
    epsilon = float(np.finfo(getattr(objective, "dtype", float)).eps)
    return 1e-6 + max(1e-10, 100 * epsilon) * abs(objective)
