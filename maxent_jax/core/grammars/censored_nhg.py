"""Censored Noisy Harmonic Grammar: standard normal noise on each weight, which is then clipped at 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar, Sampling
from maxent_jax.core.grammars.noise import censored_pair, sobol
from maxent_jax.core.grammars.noise.censored_count import count_wins, score
from maxent_jax.core.grammars.noise.censored_tail import must_clip, propose, sample_wins
from maxent_jax.core.grammars.noise.gaussian import log_cdf, mills
from maxent_jax.core.grammars.noise.plans import list_places, tells_apart, unbounded
from maxent_jax.core.grammars.noise.shared import (
    CANDIDATES_AT_ONCE,
    Mask,
    PerCandidate,
    Violations,
    Weights,
    find_twins,
    largest_divisor,
    map_candidates,
    mask_pair,
    matmul,
    prepare,
    with_derivatives,
)

# A count this low says little, and may be a fluke far above the true probability.
FEWEST_WINS = 8
SLOPE_ODDS = 16
"""About how many draws of an importance sample one counted win is worth to a gradient. To a probability it is one."""
BLOCK, TAIL_BLOCK = 8192, 64
"""Points come in blocks of this many that are counted, and this many that each candidate draws beside them."""
CHUNK = 1024
"""The points that are counted at once: few enough to stay in the processor's cache."""
FEW_RIVALS = 16
"""Up to this many, it saves little to leave out those that are bounded."""


@dataclass(frozen=True, kw_only=True)
class CensoredNHG(sobol.SampledGrammar):
    """Censored Noisy Harmonic Grammar (Flemming 2021): the noisy weights are ``max(0, weights + z)``.

    Candidates tie when every constraint that separates them is clipped, and then share the win evenly. Two
    candidates have exact probabilities, from a one-dimensional integral (see `censored_pair`). For more, winners
    are counted over Sobol points (see `censored_count`). Each candidate also gets a smaller importance sample of its
    own wins (see `censored_tail`), which takes over where the count is low. The result moves in tiny steps, so its
    derivatives are estimated too, from the same points. Probabilities sum to 1.

    Parameters
    ----------
    points
        Sobol points for each tableau, a power of two. Each candidate's own sample has 1/128 as many.
    """

    points: int = 65536

    name = "censored_nhg"
    is_log_concave = False
    follows_harmony = False
    has_noisy_weights = True
    ranks_constraints = False

    def planned(self, data: Tableaux, names: Sequence[str], describe: Callable[[int], str]) -> Tableaux:
        plans, by_name = [], np.r_[np.argsort(names), len(names) : len(data.scale)].astype(np.int32)
        for violations, is_candidate in data.host_blocks():
            columns = list_places(tells_apart(violations, is_candidate)[:, by_name], least=8)
            columns = np.where(columns < 0, columns, by_name[columns])
            rivals = unbounded(violations, is_candidate) if is_candidate.shape[1] > FEW_RIVALS else is_candidate
            plans.append((columns, list_places(rivals, least=FEW_RIVALS), np.full(len(columns), self._blocks)))
        return replace(data, plans=tuple(plans))

    def prepared(self, data: Tableaux, present: Array) -> Tableaux:
        if data.plans is None:
            return data
        assert isinstance(data.violations, Dense)

        def find(tableau: tuple[Array, ...]) -> Array:
            violations, is_candidate, columns, rivals = tableau
            _, violations = prepare(present, _pick(violations.T, columns).T, is_candidate)
            return map_candidates(lambda own: must_clip(_differences(violations, rivals, own)), violations)

        blocks = data.blocks(data.violations.matrix * present[:, None]), data.blocks(data.is_candidate), data.plans
        plans = []
        for violations, mask, plan in zip(*blocks, strict=True):
            candidates, tableaux = mask.shape
            if candidates > 2:
                batch = largest_divisor(tableaux, 2**14 // (candidates * plan[0].shape[1] ** 2))
                plan = *plan, lax.map(find, (violations.T, mask.T, *plan[:2]), batch_size=batch)
            plans.append(plan)
        return replace(data, plans=tuple(plans))

    def thinned(self, data: Tableaux, is_rough: Array) -> Tableaux | None:
        if data.plans is None or self._blocks == 1:
            return None
        blocks = jnp.where(is_rough, max(1, self._blocks // 8), self._blocks)
        return replace(data, plans=tuple((a, b, jnp.full_like(c, blocks), *rest) for a, b, c, *rest in data.plans))

    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Any = 0, *plan: Array
    ) -> PerCandidate:
        """One tableau's log probabilities, differentiable in the weights; padding gets -inf. Ignores the anchor.

        A plan lists the columns that matter, in the order of their names; the rivals that are not bounded; how many
        blocks of points to use; and, once `prepared`, the result of `must_clip`.
        """
        weights, violations = prepare(weights, violations, is_candidate)
        rivals, blocks, forced = jnp.where(is_candidate, jnp.arange(len(violations)), -1), jnp.array(self._blocks), []
        if plan:
            columns, rivals, blocks, *forced = plan
            weights, violations = _pick(weights, columns), _pick(violations.T, columns).T
        if len(violations) == 2:
            return mask_pair(censored_pair.log_probabilities(weights, violations[1] - violations[0]), is_candidate)
        weights = jnp.where(jnp.any(violations != 0, axis=0), weights, 0)
        # Columns that changed places from one step to the next would make the estimate jump, and stall a fit.
        order = _column_order(violations, jnp.arange(len(weights)) if plan else -lax.stop_gradient(weights))
        constants = violations[:, order], is_candidate, jnp.asarray(seed), blocks, rivals
        log_p = with_derivatives(self._estimate)(weights[order], *constants, *(mask[:, order] for mask in forced))
        first_twin, _ = find_twins(violations, is_candidate)
        log_p = jax.nn.log_softmax(jnp.where(is_candidate, log_p[first_twin], -jnp.inf))
        return jnp.where(is_candidate, log_p, -jnp.inf)

    def _estimate(self, weights: Weights, *constants: Array) -> tuple[PerCandidate, Array]:
        """Log probabilities and their Jacobian. Counting and sampling each contribute in proportion to precision."""
        (wins, slopes, points), sums = self._count(weights, *constants[:4]), self._sample(weights, *constants)
        odds = lax.stop_gradient(jnp.maximum(wins - FEWEST_WINS, 0) * jnp.exp(sums.log_squares - 2 * sums.log_p))
        wins, slope_odds = jnp.maximum(wins, 1), SLOPE_ODDS * odds[:, None]
        log_p = jnp.logaddexp(jnp.log(odds * wins / points), sums.log_p) - jnp.log1p(odds)
        return log_p, (slope_odds * slopes / wins[:, None] + sums.gradient) / (slope_odds + 1)

    def _count(
        self, weights: Weights, violations: Violations, is_candidate: Mask, seed: Array, blocks: Array
    ) -> tuple[PerCandidate, Array, Array]:
        """Each candidate's wins, their Jacobian, and the number of points."""
        length, points = min(self.points, CHUNK), blocks * min(self.points, BLOCK)

        def add(chunk: Array, total: tuple[Array, Array]) -> tuple[Array, Array]:
            noise = sobol.normals(len(weights), self.points, seed, weights.dtype, chunk, length)
            values = jnp.maximum(lax.stop_gradient(weights)[None] + noise, 0)
            wins, slopes = count_wins(weights, violations, is_candidate, values)
            return total[0] + wins, total[1] + slopes

        zeros = jnp.zeros_like(violations)
        wins, slopes = lax.fori_loop(jnp.zeros_like(blocks), points // length, add, (zeros[:, 0], zeros))
        return wins, slopes, points

    def _sample(self, weights: Weights, violations: Violations, is_candidate: Mask, *constants: Array) -> "_Sums":
        """Each candidate's importance sample."""
        (seed, blocks, rivals, *forced), dtype, frozen = constants, weights.dtype, lax.stop_gradient(weights)
        points, count = max(self.points // 128, TAIL_BLOCK), is_candidate.sum().astype(dtype)
        # The event that every weight is clipped has an exact share, so no sum is ever 0.
        log_share = jnp.sum(log_cdf(-weights), where=violations.any(axis=0)) - jnp.log(count)
        first = _Sums(log_share, 2 * log_share, -mills(-weights))

        def sample(row: tuple[Array, ...]) -> _Sums:
            own, differences = row[0], _differences(violations, rivals, row[0])
            proposal = propose(differences, row[1] if forced else must_clip(differences), frozen)

            def add(block: Array, sums: _Sums) -> _Sums:
                uniforms = sobol.uniforms(len(weights), points, seed, dtype, block, TAIL_BLOCK)
                values, log_weight = sample_wins(proposal, frozen, uniforms)
                # A rival ties when every constraint on which it differs is clipped.
                unclipped = matmul((violations != own[None]).astype(dtype), (values > 0).astype(dtype))
                tied = matmul(is_candidate.astype(dtype), (unclipped == 0).astype(dtype))
                log_share = jnp.where(tied < count, log_weight - jnp.log(tied * TAIL_BLOCK * blocks), -jnp.inf)
                return sums.add(log_share, *score(weights, values.T))

            return lax.fori_loop(jnp.zeros_like(blocks), blocks, add, first)

        return map_candidates(sample, (jnp.where(is_candidate[:, None], violations, violations[:1]), *forced))

    def tableau_sampling(self, candidates: int) -> Sampling | None:
        return Sampling(precision=0.4 / self.points**0.5, rarest=0.01, trust_radius=0.5) if candidates > 2 else None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """None is safe, since the constraints that make up the margin may all be clipped."""
        return np.full_like(log_p, np.inf)

    @property
    def _blocks(self) -> int:
        return max(self.points // BLOCK, 1)

    def workspace(self, candidates: int, constraints: int, *plan: Array) -> int:
        constraints, rivals = (plan[0].shape[1], plan[1].shape[1]) if plan else (constraints, candidates)
        if candidates == 2:
            return 8 * censored_pair.BLOCK * constraints
        tails = TAIL_BLOCK * min(candidates, CANDIDATES_AT_ONCE) * (candidates + 2 * rivals + 2 * constraints)
        return min(self.points, BLOCK) * (2 * candidates + 3 * constraints) + tails + candidates * rivals * constraints

    def cost(self, data: Tableaux) -> Cost:
        cost = super().cost(data)
        if not self.is_sampled(data):
            return cost
        # The points are used a block at a time, but all of them are made, and kept.
        floats = max(cost.floats, 2 * self.points * len(data.scale))
        return cost._replace(evaluation=cost.evaluation * self._blocks, floats=floats)

    def can_win(self, violations: np.ndarray) -> None:
        """All can, since all tie when every weight is clipped."""
        return None


def _column_order(violations: Violations, tie_break: Array) -> Array:
    """Columns from largest to smallest, by keys that ignore the given order of both rows and columns.

    The largest get the best Sobol dimensions and padding the last, so neither order nor padding changes a result.
    """
    squares = violations**2
    return jnp.lexsort((tie_break, matmul(squares.sum(axis=1), violations), -squares.sum(axis=0)))


def _pick(rows: Array, places: Array) -> Array:
    """Some rows, and zeros for a place of -1."""
    return jnp.where(jnp.expand_dims(places >= 0, range(1, rows.ndim)), rows[places], 0)


def _differences(violations: Violations, rivals: Array, own: Weights) -> Array:
    return jnp.where(rivals[:, None] >= 0, violations[rivals] - own[None], 0)


class _Sums(NamedTuple):
    """One candidate's importance sample so far. The first two give its effective size."""

    log_p: Array
    log_squares: Array
    gradient: Weights

    def add(self, log_share: Array, scores: Array, log_ratio: Array) -> "_Sums":
        before, terms = jnp.stack(self[:2]), jnp.stack([log_share + log_ratio, 2 * log_share])
        top = jnp.maximum(before, terms.max(axis=1))
        old, new = jnp.exp(before - top), jnp.exp(terms - top[:, None])
        total = old + new.sum(axis=1)
        log_p, log_squares = top + jnp.log(total)
        return _Sums(log_p, log_squares, (old[0] * self.gradient + matmul(new[0], scores)) / total[0])


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return CensoredNHG() if points is None else CensoredNHG(points=points)
