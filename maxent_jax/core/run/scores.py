"""Score finished fits, and differentiate the scores with respect to their priors."""

from typing import Any

import jax
import numpy as np
from jax import Array

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run.dispatch import map_rows
from maxent_jax.core.run.placement import fit_work
from maxent_jax.core.solver.evidence import log_evidence
from maxent_jax.core.solver.implicit import Objective, loglik, optimum


def _score(grammar: Grammar, differentiates: bool, shared: Objective, row: Any) -> Any:
    def score(prior: Any, counts: Array, held_out: Array | None, weights: Array) -> Array:
        objective = shared._replace(prior=prior, counts=counts)
        weights = optimum(grammar, objective, weights)
        if held_out is None:
            return log_evidence(grammar, objective, weights)
        return loglik(grammar, shared.data, held_out, weights)

    return (jax.grad(score) if differentiates else score)(*row)


def score_fits(
    grammar: Grammar, objectives: Objective, held_out: np.ndarray | None, weights: np.ndarray, *, differentiates: bool
) -> Any:
    """For each prior, the sum of its fits' scores; or the gradient of that sum, as a batch of priors.

    The objectives' counts and `held_out` are (setting, slot), their priors have a leading axis, and the fitted
    `weights` are (setting, prior, constraint). The score is the log likelihood of `held_out`, or else the evidence.
    """
    settings, count, _ = weights.shape

    def rows(index: np.ndarray) -> Any:
        p, s = np.divmod(index, settings)
        priors = jax.tree.map(lambda leaf: leaf[p], objectives.prior)
        return priors, objectives.counts[s], None if held_out is None else held_out[s], weights[s, p]

    shared = objectives._replace(counts=None, prior=None)  # type: ignore[arg-type]
    work = fit_work(grammar, objectives.data)
    work = work._replace(seconds=4 * work.seconds)
    results = map_rows(_score, (grammar, differentiates), shared, rows, settings * count, work)
    totals = [result.reshape(count, settings, *result.shape[1:]).sum(1) for result in results]
    return jax.tree.unflatten(jax.tree.structure(objectives.prior), totals) if differentiates else totals[0]
