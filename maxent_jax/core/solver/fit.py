"""The one fit function. Folds, grid points, resamples and subsets are batch axes over it."""

import jax.numpy as jnp

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.solver.basin_hopping import descend
from maxent_jax.core.solver.fisher_scoring import fisher_scoring
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution

TIE_BREAK = 4e-9
"""The curvature added to a convex prior with kinks. Under a lasso, redundant constraints can share their work in many
equally good ways, and this picks the least weights. It changes the objective by far less than its tolerance."""


def fit(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """Minimise ``-loglik + penalty`` within the setting's bounds, from the point in `memory`.

    Every route ends in `newton.minimise`: directly, through hops if the prior is not convex, and through Fisher scoring
    if the likelihood is sampled.
    """
    method = fisher_scoring if grammar.is_sampled(data) else descend
    prior = prior.prepared(setting.present)
    if prior.convex and prior.kinks():
        prior += Gaussian(0.0, TIE_BREAK**-0.5 / jnp.minimum(grammar.scale(data), 1))
    return method(grammar, data, setting, prior, effort, memory)
