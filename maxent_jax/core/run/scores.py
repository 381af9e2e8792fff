"""Score finished fits, and differentiate the scores with respect to their priors, in float64 from NumPy to NumPy."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run.placement import CALL_SECONDS, estimate_costs, local_device
from maxent_jax.core.run.programs import compile_for
from maxent_jax.core.solver.evidence import log_evidence
from maxent_jax.core.solver.implicit import Objective, loglik, optimum

MAX_CHUNK = 32
CHUNK_FLOATS = 2**18


@functools.lru_cache(maxsize=64)
def _program(grammar: Grammar, device: Any, differentiates: bool) -> Callable[..., Any]:
    def chunk(shared: Objective, rows: Any, count: Array) -> Any:
        def score(prior: Any, counts: Array, held_out: Array | None, weights: Array) -> Array:
            objective = shared._replace(prior=prior, counts=counts)
            weights = optimum(grammar, objective, weights)
            if held_out is None:
                return log_evidence(grammar, objective, weights)
            return loglik(grammar, shared.data, held_out, weights)

        def one(index: Array, results: Any) -> Any:
            result = (jax.grad(score) if differentiates else score)(*jax.tree.map(lambda leaf: leaf[index], rows))
            return jax.tree.map(lambda whole, part: whole.at[index].set(part), results, result)

        return lax.fori_loop(0, count, one, jax.tree.map(jnp.zeros_like, rows[0] if differentiates else rows[3][:, 0]))

    return compile_for(device, chunk)


def score_fits(
    grammar: Grammar, objectives: Objective, held_out: np.ndarray | None, weights: np.ndarray, *, differentiates: bool
) -> Any:
    """For each prior, the sum of its fits' scores; or the gradient of that sum, as a batch of priors.

    The objectives' counts and `held_out` are (setting, slot), their priors have a leading axis, and the fitted
    `weights` are (setting, prior, constraint). The score is the log likelihood of `held_out`, or else the evidence.
    """
    settings, count, _ = weights.shape
    costs = estimate_costs(grammar, objectives.data)
    seconds = 4 * costs.fit
    floats = max(objectives.counts.shape[1], *(leaf[0].size for leaf in jax.tree.leaves(objectives.prior)))
    room = int(np.clip(min(CALL_SECONDS / seconds, CHUNK_FLOATS / floats), 1, MAX_CHUNK))
    device = local_device(seconds * settings * count)
    shared = objectives._replace(counts=None, prior=None)  # type: ignore[arg-type]
    if not costs.is_light:  # A call moves small arrays by itself, and faster.
        with jax.enable_x64(True):
            shared = jax.device_put(shared, device)
    totals = jax.tree.map(np.zeros_like, objectives.prior) if differentiates else np.zeros(count)
    for first in range(0, settings * count, room):
        used = min(room, settings * count - first)
        p, s = np.divmod(first + np.arange(room) % used, settings)
        priors = jax.tree.map(lambda leaf, p=p: leaf[p], objectives.prior)
        rows = priors, objectives.counts[s], None if held_out is None else held_out[s], weights[s, p]
        with jax.enable_x64(True), jax.default_device(device):
            results = _program(grammar, device, differentiates)(shared, rows, used)
            for total, result in zip(jax.tree.leaves(totals), jax.tree.leaves(results), strict=True):
                np.add.at(total, p[:used], np.asarray(result)[:used])
    return totals
