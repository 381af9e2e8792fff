"""The tolerances that a convex fit promises. Each is defined here and nowhere else."""

from typing import Any

import numpy as np

PRECISE = 1e-10
"""The share of `fit_tolerance` to aim at where users read the weights, whose error goes with its square root."""
SAME_OPTIMUM = 100
"""Starts whose objectives are within this many tolerances have found one optimum."""


def fit_tolerance(objective: Any) -> Any:
    """How far above its minimum the objective may end."""
    return 1e-6 + _relative(1e-10, objective) * abs(objective)


def score_tolerance(score: Any) -> Any:
    """How far the log likelihood of the training or the held-out data may be from its value at the true optimum."""
    return 1e-4 + _relative(1e-8, score) * abs(score)


def _relative(share: float, value: Any) -> float:
    """Single precision cannot keep the promise that double does."""
    return max(share, 100 * float(np.finfo(getattr(value, "dtype", float)).eps))
