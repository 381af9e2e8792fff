"""MaxEnt's likelihood given the effects, and its derivatives, for one size class.

A candidate's *score* is minus its harmony: a general part, plus its *loadings* times its tableau's effects. Sums over
terms are written out, since XLA vectorises only along the last axis.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import gather, max_candidates, scatter_sum, sum_candidates


class SizeClass(NamedTuple):
    """Each is (candidate, tableau), and the first has a leading axis of terms."""

    loadings: Array
    general: Array
    counts: Array
    is_candidate: Array
    output: Array | None
    """With hidden structure, the place of each one's first parse in the flattened class."""


class _Spread(NamedTuple):
    """Tokens that are spread over the candidates of a tableau, or over the parses of an output."""

    mass: Array  # (candidate, tableau): negative for parses, since the likelihood's curvature subtracts theirs
    centre: Callable[[Array], Array]  # takes from (candidate, tableau) its mean under that mass
    centred: Array  # (term, candidate, tableau): the loadings


class Conditional(NamedTuple):
    """A size class at some effects."""

    loglik: Array
    residual: Array
    """(candidate, tableau): the observed less the expected counts, which is the derivative in the scores."""
    loadings: Array
    spreads: list[_Spread]

    def to_effects(self, values: Array) -> Array:
        """From a derivative in the scores to that in each (term, tableau)'s effect."""
        return sum_candidates(self.loadings * values[None])

    def curvature(self) -> Array:
        """(term, term, tableau): minus the Hessian in each tableau's effects."""
        return add_up(sum_candidates(each[:, None] * (each * mass[None])[None]) for mass, _, each in self.spreads)

    def volume_slopes(self, inverse: Array) -> tuple[Array, Array]:
        """The derivatives of ``sum(inverse * curvature) / 2`` in the scores and in the loadings."""
        by_score, by_loading = [], []
        for mass, centre, centred in self.spreads:
            solved = add_up(inverse[:, j, None] * term[None] for j, term in enumerate(centred))
            by_score.append(mass * centre(add_up(solved * centred)) / 2)
            by_loading.append(mass[None] * solved)
        return add_up(by_score), add_up(by_loading)

    def reaction(self, move: Array) -> Array:
        """How the expected less the observed counts change as the scores move by (candidate, tableau)."""
        return add_up(mass * centre(move) for mass, centre, _ in self.spreads)

    def response(self, move: Array) -> Array:
        """The same as the effects move by (term, tableau)."""
        return add_up(mass * add_up(centred * move[:, None]) for mass, _, centred in self.spreads)


def add_up(terms: Iterable[Array]) -> Array:
    """As `sum`, without adding a first 0."""
    return functools.reduce(jnp.add, terms)


def _among_parses(score: Array, own: SizeClass) -> tuple[Array, Array, Callable[[Array], Array]]:
    """Each output's pooled score on all its parses, its tokens shared among them, and how to centre within it."""
    output = own.output
    assert output is not None

    def total(values: Array) -> Array:
        return gather(scatter_sum(output.size, output, values), output)

    top = gather(jax.ops.segment_max(score.ravel(), output.ravel(), output.size), output)
    mass = jnp.exp(score - top)
    share = mass / (pooled := total(mass))
    return top + jnp.log(pooled), share * gather(own.counts.ravel(), output), lambda x: x - total(share * x)


def condition(own: SizeClass, effects: Array, is_exact: Array | bool = True) -> Conditional:
    """At the effects (term, tableau). Unless `is_exact`, the curvature is that of observed parses: never negative."""
    score, totals = own.general + add_up(own.loadings * effects[:, None]), sum_candidates(own.counts)
    top = max_candidates(jnp.where(own.is_candidate, score, -jnp.inf))
    mass = jnp.where(own.is_candidate, jnp.exp(jnp.minimum(score - top[None], 1)), 0)
    normaliser = sum_candidates(mass)
    p = mass * (1 / normaliser)[None]

    def centre(values: Array) -> Array:
        return values - sum_candidates(p * values)[None]

    expected, observed = p * totals[None], own.counts
    spreads = [_Spread(expected, centre, own.loadings - sum_candidates(own.loadings * p[None])[:, None])]
    if own.output is not None:
        score, observed, within = _among_parses(score, own)
        spreads.append(_Spread(-observed * is_exact, within, jax.vmap(within)(own.loadings)))
    loglik = jnp.sum(sum_candidates(own.counts * (score - top[None])) - totals * jnp.log(normaliser))
    return Conditional(loglik, observed - expected, own.loadings, spreads)
