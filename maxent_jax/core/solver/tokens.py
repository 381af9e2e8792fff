"""The data as a gradual learner meets them: tokens drawn at random, and the likelihood of a few of them."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.kernels import product
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.solver.implicit import loglik, widen


class AliasTable(NamedTuple):
    """Walker's (1977) alias method, by which a draw costs the same however many outcomes there are."""

    threshold: Array  # (outcome,)
    outcomes: Array  # (outcome, 2, ...): each outcome, and the one that stands in for it above the threshold

    @classmethod
    def of(cls, counts: np.ndarray, outcomes: np.ndarray) -> "AliasTable":
        """In NumPy arrays. An outcome with no count is never drawn."""
        threshold = (counts * (len(counts) / counts.sum())).tolist()
        alias = list(range(len(counts)))
        small, large = ([index for index in alias if (threshold[index] < 1) == wanted] for wanted in (True, False))
        while small and large:
            poor, rich = small.pop(), large[-1]
            alias[poor] = rich
            threshold[rich] -= 1 - threshold[poor]
            if threshold[rich] < 1:
                small.append(large.pop())
        return cls._make((np.array(threshold), np.stack([outcomes, outcomes[alias]], 1).astype(np.int32)))

    def draw(self, uniform: Array) -> Array:
        scaled = uniform * len(self.threshold)
        index = scaled.astype(jnp.int32)
        return self.outcomes[index, (scaled - index >= self.threshold[index]).astype(jnp.int32)]


class Rows(NamedTuple):
    """Violations a row a candidate, the layout in which one tableau is cheap to fetch. It gives only harmonies."""

    values: Array  # (row, constraint), or (row, entry)
    constraints: Array | None
    """(row, entry): whose violations the values are, if only those that are not 0 are listed."""

    def harmony(self, weights: Array, data: Tableaux) -> Array:
        if self.constraints is None:
            return product(self.values, weights)
        violated = weights.at[self.constraints].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return functools.reduce(jnp.add, jnp.unstack(self.values * violated, axis=1))  # This fuses; a sum would not.


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ByToken:
    """For small batches: each token fetches its own tableau."""

    table: AliasTable
    """Of a tableau's first row, its size, and the observed position within it."""
    violations: Rows  # with room for a window to overrun the last tableau
    first_parse: Array | None  # (row,): a position within the tableau
    candidates: int = field(metadata={"static": True})

    def floats(self, grammar: Grammar, batch_size: int) -> int:
        """About how many numbers a learner's likelihood works through."""
        if not grammar.reads_tableaux:
            return batch_size * self.candidates * self.violations.values.shape[1]
        values = self.violations.values
        tableau = self._tableau(
            grammar, Rows(values[: self.candidates], None), np.ones(self.candidates, bool), values[0]
        )
        return batch_size * grammar.cost(tableau).floats // 3

    def _tableau(self, grammar: Grammar, rows: Rows, is_candidate: Any, ones: Array) -> Tableaux:
        violations: Any = Dense(rows.values.T) if grammar.reads_tableaux else rows
        return Tableaux(violations, is_candidate, ones, ones[0], None, ((self.candidates, 1),))

    def loglik(self, grammar: Grammar, weights: Array, uniforms: Array) -> Array:
        """That of the tokens that some uniform numbers pick."""
        return jnp.sum(jax.vmap(lambda uniform: self._log_probability(grammar, weights, uniform))(uniforms))

    def _log_probability(self, grammar: Grammar, weights: Array, uniform: Array) -> Array:
        first, size, observed = self.table.draw(uniform)

        def window(rows: Array) -> Array:
            return lax.dynamic_slice_in_dim(rows, first, self.candidates, allow_negative_indices=False)

        position, ones = jnp.arange(self.candidates), jnp.ones_like(weights)
        tableau = self._tableau(grammar, jax.tree.map(window, self.violations), position < size, ones)
        log_p = grammar.log_probabilities(weights, tableau, widen(weights, tableau)[1])
        if self.first_parse is None:
            return jnp.sum(jnp.where(position == observed, log_p, 0))
        is_parse = (window(self.first_parse) == observed) & (position < size)
        return jax.nn.logsumexp(jnp.where(is_parse, log_p, -jnp.inf))


class ByCount(NamedTuple):
    """For batches that reach many of the tableaux: the tokens are counted, and all learners share matrix products."""

    table: AliasTable
    """Of slots."""
    data: Tableaux

    def floats(self, grammar: Grammar, batch_size: int) -> int:
        """As for `ByToken`."""
        return batch_size + (
            grammar.cost(self.data).floats if grammar.reads_tableaux else 4 * len(self.data.is_candidate)
        )

    def loglik(self, grammar: Grammar, weights: Array, uniforms: Array) -> Array:
        """As for `ByToken`."""
        counts = jnp.zeros(len(self.data.is_candidate), weights.dtype)
        counts = counts.at[jax.vmap(self.table.draw)(uniforms)].add(
            1, mode="promise_in_bounds", wrap_negative_indices=False
        )
        return loglik(grammar, self.data, counts, weights)


TokenSource = ByToken | ByCount
