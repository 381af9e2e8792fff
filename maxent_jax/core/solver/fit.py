"""The one fit function. Folds, grid points, resamples and subsets are batch axes over it."""

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.basin_hopping import descend
from maxent_jax.core.solver.fisher_scoring import fisher_scoring
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution


def fit(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """Minimise ``-loglik + penalty`` within the setting's bounds, from the point in `memory`.

    Every route ends in `newton.minimise`: directly, through hops if the prior is not convex, and through Fisher scoring
    if the likelihood is sampled.
    """
    method = fisher_scoring if grammar.is_sampled(data) else descend
    return method(grammar, data, setting, prior.prepared(setting.present), effort, memory)
