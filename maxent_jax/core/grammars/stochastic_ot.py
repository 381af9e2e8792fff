"""Stochastic Optimality Theory: standard normal noise on each ranking value, and then strict domination."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, Likelihoods, weigh
from maxent_jax.core.grammars.noise.grammar import NoisyGrammar
from maxent_jax.core.grammars.noise.plans import list_places, tells_apart
from maxent_jax.core.grammars.noise.shared import (
    Mask,
    PerCandidate,
    Violations,
    Weights,
    find_twins,
    prepare,
    with_derivatives,
)
from maxent_jax.core.grammars.normal_maxent import BLOCK, integrate
from maxent_jax.core.grammars.ranking import integrals, survivors
from maxent_jax.core.grammars.ranking.integrals import NEVER
from maxent_jax.errors import InputError


@dataclass(frozen=True)
class StochasticOT(NoisyGrammar):
    """Stochastic OT (Boersma 1997; Boersma and Hayes 2001), by its exact likelihood.

    The weights are ranking values. With noise added, the highest constraint that tells the remaining candidates apart
    keeps those that violate it least, and so on down. Candidates with the same violations share their wins.

    Between two candidates the highest such constraint decides alone, which takes one integral for each. For more,
    see `ranking.integrals`.
    """

    keeps_jacobian: bool = False
    """Whether derivatives go through each tableau's whole Jacobian, which pays only if all of it is wanted."""

    name = "stochastic_ot"
    is_log_concave = False
    follows_harmony = False
    has_noisy_weights = True
    ranks_constraints = True

    def planned(self, data: Tableaux, names: Sequence[str], describe: Callable[[int], str]) -> Tableaux:
        plans: list[tuple[Any, ...]] = []
        first = 0
        for violations, is_candidate in data.host_blocks():
            if is_candidate.shape[1] == 2:
                plans.append((list_places(tells_apart(violations, is_candidate)),))
            else:
                plans.append(tuple(survivors.plan_class(violations, is_candidate, lambda t, n=first: describe(n + t))))  # type: ignore[misc]
            first += len(violations)
        return replace(data, plans=tuple(plans))

    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Any = 0, *plan: Array
    ) -> PerCandidate:
        """One tableau's log probabilities; -inf for padding and for sure losers. A pair can do without a plan."""
        weights, violations = prepare(weights, violations, is_candidate)
        is_present = jnp.any(violations != 0, axis=0)
        if plan:
            weights, is_present = weights[plan[0]], is_present[plan[0]] & (plan[0] >= 0)
        elif len(violations) > 2:
            raise InputError(
                "On bare arrays, stochastic_ot takes only tableaux of two candidates. For more, give a DataFrame to "
                "optimize_weights or predict_probabilities."
            )
        # Measured from the highest, the values give a likelihood that is exactly flat along a shift of them all.
        values = jnp.where(is_present, weights - weights[jnp.argmax(jnp.where(is_present, weights, -jnp.inf))], 0)
        if len(violations) == 2:
            log_p = _pair(values, violations[:, plan[0]] if plan else violations, is_present)
        else:
            larger = with_derivatives(_with_jacobian) if self.keeps_jacobian else _larger
            log_p = larger(values, is_present, *find_twins(violations, is_candidate), *plan)
        is_possible = is_candidate & (log_p > NEVER / 2)
        return jnp.where(is_possible, jax.nn.log_softmax(jnp.where(is_possible, log_p, NEVER)), -jnp.inf)

    def likelihoods(self, counts: Sequence[Array], data: Tableaux, context: Context) -> Likelihoods:
        def evaluate(weights: Array) -> list[tuple[Array, Array]]:
            log_p, pull_back = jax.vjp(lambda w: self.log_outputs(w, data, context), weights)

            # A gradient costs several times a value, and usually no counts are held out.
            def gradient(each: Array) -> Array:
                return lax.cond(each.any(), lambda: pull_back(each)[0], lambda: jnp.zeros_like(weights))

            gradients = lax.map(gradient, jnp.stack(counts))
            return [(weigh(each, log_p), own) for each, own in zip(counts, gradients, strict=True)]

        return evaluate

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        return Grammar.information(replace(self, keeps_jacobian=True), weights, counts, data, context)

    def has_hessian(self, data: Tableaux) -> bool:
        """Beyond pairs it would take a pass for each constraint, where the information takes one for each candidate."""
        return data.classes[-1][0] == 2

    def tableau_sampling(self, candidates: int) -> None:
        return None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """None is safe, since harmony decides nothing."""
        return np.full_like(log_p, np.inf)

    def can_win(self, violations: np.ndarray) -> np.ndarray:
        """Those that are not harmonically bounded, by one rival or by several together."""
        return survivors.possible_winners(violations[None], np.ones((1, len(violations)), bool))[0]

    def workspace(self, candidates: int, constraints: int, *plan: Array) -> int:
        columns = plan[0].shape[-1] if plan else constraints
        if candidates == 2 or not plan:
            return 4 * columns * (BLOCK + columns)
        whole = survivors.Plan(*plan)
        steps = (whole.inner_steps.size + whole.final_steps.size) // (3 * len(whole.columns))
        rows = 3 * columns + steps + 10 * whole.is_active.shape[1]
        return rows * integrals.count_panels(columns) * integrals.NODES


def _pair(values: Weights, violations: Violations, is_present: Array) -> PerCandidate:
    """Which constraint is highest is the question of normal MaxEnt, with constraints for candidates."""
    rivals = jnp.where(is_present.any(), is_present, jnp.arange(len(values)) == 0)
    log_highest = integrate(values, -jnp.eye(len(values), dtype=values.dtype), rivals)
    return jax.nn.logsumexp(
        jnp.where(rivals[None] & (~is_present[None] | (violations == 0)), log_highest[None], NEVER), axis=1
    )


def _larger(values: Weights, is_present: Array, first_twin: Array, twins: Array, *plan: Array) -> PerCandidate:
    """Whoever has the violations of a final set's members shares its win."""
    sets = survivors.Plan(*plan)
    is_member = first_twin[:, None] == first_twin[sets.member][None]
    log_endings = integrals.log_endings(values, is_present, sets)
    return jax.nn.logsumexp(jnp.where(is_member, log_endings[None], NEVER), axis=1) - jnp.log(twins)


def _with_jacobian(values: Weights, is_present: Array, first_twin: Array, *rest: Array) -> tuple[Array, Array]:
    differentiate = jax.jacrev if len(first_twin) < len(values) else jax.jacfwd
    return differentiate(lambda v: (_larger(v, is_present, first_twin, *rest),) * 2, has_aux=True)(values)[::-1]


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return StochasticOT()
