"""What chains are asked for, and what they return."""

from typing import NamedTuple

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.fitting.posterior.offsets import OffsetDraws

LEAST_CHAINS = 2
"""R-hat compares chains."""
LEAST_DRAWS = 20


class Plan(NamedTuple):
    """The options of `sample_posterior` that a fit does not have."""

    chains: int
    draws: int
    warmup: int
    target_acceptance: float
    deviation_prior: Prior | None


class Draws(NamedTuple):
    """The draws of all the chains, one chain after another."""

    plan: Plan
    weights: np.ndarray
    """(draw, weight)."""
    random: tuple[OffsetDraws, ...]
    statistics: dict[str, np.ndarray]
    """The sampler's own, each (chain, draw)."""
    modes: int
    """At how many different modes the chains began."""
