"""Give a fit without a prior one answer: choose among equal optima, evaluate the choice, and name what diverges."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.fitting.engine import Engine, some_settings
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.grammars import log_probabilities, objective_tolerance
from maxent_jax.fitting.identification.divergence import find_lost
from maxent_jax.fitting.identification.equal_optima import EqualOptima
from maxent_jax.fitting.identification.plateaus import Plateaus
from maxent_jax.fitting.identification.projection import least_norm
from maxent_jax.fitting.identification.rankings import find_conflicts, find_endless_gaps
from maxent_jax.fitting.identification.redundancy import grammar_ridges, shift_ridges, spanning, surely_no_ridges


def _alike(*arrays: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of rows on which all the arrays agree."""
    if len(arrays[0]) == 1:
        return iter([np.zeros(1, int)])
    groups: dict[bytes, list[int]] = {}
    packed = [np.packbits(array, axis=1) if array.dtype == bool else array for array in arrays]
    for row, parts in enumerate(zip(*packed, strict=True)):
        groups.setdefault(b"".join(part.tobytes() for part in parts), []).append(row)
    return map(np.array, groups.values())


def choose_optima(engine: Engine, setting: Any, prior: Prior, is_flat: np.ndarray, fits: Fits) -> Fits:
    """For fits of every setting under one prior, which leaves the weights `is_flat` to the data.

    Every number in the result is computed at the weights in it. The solver has judged only its own weights, so a choice
    that costs more than the tolerance has left is given up.
    """
    tolerance = objective_tolerance(engine.grammar, engine.compiled, fits.objective)
    weights, divergent = _choose(engine, setting, is_flat, fits.weights, tolerance)
    fits = fits._replace(divergent=divergent)
    if np.array_equal(weights, fits.weights) and not setting.held_out.any():
        return fits
    chosen = engine.evaluate(setting, prior, weights, fits.entries)
    cost = np.where(chosen.objective <= fits.objective, 0, (chosen.objective - fits.objective) / tolerance)
    if len(rows := np.flatnonzero(~(cost <= np.where(fits.converged, 1 - fits.error, 1)))):
        chosen.put(rows, engine.evaluate(some_settings(setting, rows), prior, fits.weights[rows], fits.entries[rows]))
        cost[rows] = 0
    return chosen._replace(
        error=fits.error + cost, divergent=divergent, starts=fits.starts, starts_at_best=fits.starts_at_best
    )


def _choose(
    engine: Engine, setting: Any, is_flat: np.ndarray, weights: np.ndarray, tolerance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chosen weights (setting, constraint), and which of them diverge."""
    compiled, grammar = engine.compiled, engine.grammar
    counts, present = (np.broadcast_to(x, (len(weights), x.shape[1])) for x in (setting.counts, setting.present))
    lower, upper = (np.where(is_flat, bound, weights) for bound in (setting.lower, setting.upper))
    is_sound = np.isfinite(weights).all(1) & np.isfinite(tolerance)
    weights, divergent = weights.copy(), np.zeros(weights.shape, bool)
    totals = compiled.totals(counts)
    if grammar.ranks_constraints:
        for rows in _alike(totals > 0, present, lower, upper):
            bounds = lower[rows[0]], upper[rows[0]]
            conflicts = find_conflicts(compiled, np.flatnonzero(totals[rows[0]]), present[rows[0]])
            shifts = spanning(shift_ridges(compiled, conflicts, np.flatnonzero(np.less(*bounds))), weights.shape[1])
            for row in rows[is_sound[rows]]:
                weights[row] = least_norm(weights[row], shifts, *bounds)
                fit = weights[row], counts[row], present[row]
                divergent[row] = find_endless_gaps(compiled, grammar, *fit, bounds, conflicts)
        return weights, divergent
    if not grammar.follows_harmony:
        plateaus = Plateaus(compiled, grammar)
        for row in np.flatnonzero(is_sound):
            weights[row], divergent[row] = plateaus.follow(
                weights[row], counts[row], present[row], lower[row], upper[row]
            )
            # Clipping tells apart all the weights that ever matter, so only idle ones are left to choose.
            idle = grammar_ridges(
                compiled, grammar, np.flatnonzero(totals[row]), np.flatnonzero(lower[row] < upper[row])
            )
            weights[row] = least_norm(weights[row], spanning(idle, weights.shape[1]), lower[row], upper[row])
        return weights, divergent

    # An observed output may still lose all but one of its parses.
    required = counts * (compiled.data.parses is None)
    is_lost = np.zeros(counts.shape, bool)
    if ((totals > 0) & (counts == 0)).any():

        def lost(rows: np.ndarray, log_p: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
            return [find_lost(log_p, required[rows], totals[rows], tolerance[rows, None])]

        [is_lost] = log_probabilities(compiled, grammar, weights, present, reduce=lost)
    is_unique = ~is_lost.any(1) & surely_no_ridges(compiled, grammar, counts)
    for rows in _alike(totals > 0, lower, upper):
        if is_unique[rows].all():
            continue
        optima = EqualOptima(compiled, grammar, totals[rows[0]] > 0, lower[rows[0]], upper[rows[0]])
        for row in rows[is_sound[rows]] if optima.has_ridges or is_lost[rows].any() else ():
            weights[row] = optima.choose(weights[row], totals[row], is_lost[row], tolerance[row])
            divergent[row] = optima.divergent(weights[row], is_lost[row])
    return weights, divergent
