"""One fit, for a likelihood that is exact or sampled."""

import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.arrays import Tableaux
from maxent_jax.core.grammars import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver import Effort, Memory, Setting, Solution, blank_memory, minimise

MAX_ANCHORS = 40


def fit(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """One fit. A sampled likelihood is anchored afresh at each solution until that gains nothing it could detect."""
    start = memory.point.weights
    if not grammar.is_sampled(data):
        return minimise(grammar, data, setting, prior, effort, memory, start)

    def anchor_again(carry: tuple[Solution, Array]) -> tuple[Solution, Array]:
        last, rounds = carry
        anchor = last.weights
        lower = jnp.maximum(setting.lower, anchor - grammar.reach)
        upper = jnp.minimum(setting.upper, anchor + grammar.reach)
        near = setting._replace(lower=lower, upper=upper)
        new, _ = minimise(grammar, data, near, prior, effort, blank_memory(prior, anchor), anchor)
        moved = jnp.max(grammar.spread(data) * jnp.abs(new.weights - anchor))
        shortfall = jnp.maximum(new.shortfall, moved / 0.02)
        return new._replace(shortfall=shortfall, evaluations=last.evaluations + new.evaluations), rounds + 1

    zero = jnp.zeros((), start.dtype)
    first = Solution(start, zero, zero, zero, zero + jnp.inf, zero), jnp.zeros((), jnp.int32)
    solution, _ = lax.while_loop(lambda c: (c[0].shortfall > 1) & (c[1] < MAX_ANCHORS), anchor_again, first)
    return solution, blank_memory(prior, solution.weights)
