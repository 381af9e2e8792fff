"""The one policy for where fits start, and for when they start again.

| The fit | First round | Second round |
|---|---|---|
| convex | from the caller's start, or else from the fit before | if that failed: from 0 |
| not convex | the best of several starts | with hidden structure, or if few starts disagree: from more |

Under a prior that is not convex, the solver also hops from each start (`core.solver.basin_hopping`). Random
effects change none of this, except that their second round has the exact Hessian (`mixed.solving`).
"""

from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.placement import fit_work
from maxent_jax.core.solver.tolerance import SAME_OPTIMUM, fit_tolerance
from maxent_jax.fitting.engine import Engine, count_settings, some_settings
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.grammars import objective_tolerance, saturated_loglik
from maxent_jax.fitting.priors import pick, unpenalised

DEFAULT_STARTS = 16
MORE_STARTS = 128
"""For hidden structure on which the default starts do not all end at one optimum, and so may have missed others."""
FEW_STARTS = 4
"""For a likelihood that is sampled, or whose default starts would take `COSTLY_SECONDS` on one core. Without hidden
structure the poorer optima are plateaus that small starts avoid."""
COSTLY_SECONDS = 60


def is_perfect(fits: Fits, saturated: np.ndarray) -> np.ndarray:
    """(setting, prior): whether a fit has its setting's saturated log likelihood, which no weights can better."""
    return fits.converged & (fits.loglik >= (saturated - fit_tolerance(saturated))[:, None])


def _is_in_doubt(engine: Engine, setting: Any, priors: Prior, fits: Fits) -> np.ndarray:
    """(setting, prior): whether more starts might find a better optimum.

    That is so if the starts disagree. Without a prior, though, a perfect fit is surely the best; and categorical data
    can usually be fitted perfectly, so starts that agree on less may all have missed it.
    """
    disagree, is_flat = fits.starts_at_best < fits.starts, unpenalised(priors).all(1)
    saturated = saturated_loglik(setting.counts, engine.compiled.totals(setting.counts))
    return np.where(is_flat, ~is_perfect(fits, saturated) & (disagree | (saturated == 0)[:, None]), disagree)


class Starts(NamedTuple):
    """What the user's options say about starts."""

    names: np.ndarray
    number: int | None
    seed: int
    may_be_negative: np.ndarray

    def fit(self, engine: Engine, setting: Any, priors: Prior) -> Fits:
        """Fit every setting under every prior."""
        grammar, data = engine.grammar, engine.compiled.data
        if grammar.is_convex(data) and priors.convex:
            fits = engine.solve(setting, priors)
            # Weights that diverge in one fit can be a hopeless start for the next. No start helps an impossible datum.
            is_cold = fits.error.size == 1 and np.isnan(setting.start).all() and engine.random is None
            if not is_cold and (failed := ~fits.converged & (fits.loglik != -np.inf)).any():
                rows, points = np.flatnonzero(failed.any(1)), np.flatnonzero(failed.any(0))
                zero = some_settings(setting._replace(start=np.zeros_like(setting.start)), rows)
                again = engine.quietly().solve(zero, pick(priors, points), is_cold=True)
                s, p = np.nonzero(failed[np.ix_(rows, points)] & (again.error < fits.error[np.ix_(rows, points)]))
                fits.put((rows[s], points[p]), again.take((s, p)))
            return fits

        is_hidden, is_sampled = data.parses is not None, grammar.is_sampled(data)
        is_costly = priors.convex and DEFAULT_STARTS * fit_work(grammar, data).seconds > COSTLY_SECONDS
        count = self.number or (FEW_STARTS if (is_sampled or is_costly) and not is_hidden else DEFAULT_STARTS)
        fits = self._best_of(count, engine, setting, priors)
        if self.number is None and priors.convex and not is_sampled and (is_hidden or is_costly):
            is_in_doubt = _is_in_doubt(engine, setting, priors, fits) if is_hidden else fits.starts_at_best < count
            if len(rows := np.flatnonzero(is_in_doubt.any(1))):
                more = MORE_STARTS if is_hidden else DEFAULT_STARTS
                fits.put(rows, self._best_of(more, engine.quietly(), some_settings(setting, rows), priors))
        return fits

    def _best_of(self, count: int, engine: Engine, setting: Any, priors: Prior) -> Fits:
        grammar, settings, size = engine.grammar, count_settings(setting), len(self.names)
        points, seeds = self.draw(count, grammar, engine.compiled.data)
        start = np.tile(points, (settings, 1, 1))
        if grammar.ranks_constraints:  # Any fixed values set the origin, and far from them lies a plateau.
            is_value = ~engine.compiled.data.is_slope[:size]
            is_fixed = (setting.lower == setting.upper) & setting.present & is_value
            start += (np.where(is_fixed, setting.lower, 0).sum(1) / np.maximum(is_fixed.sum(1), 1))[
                :, None, None
            ] * is_value
        start[:, 0] = np.where(np.isnan(setting.start), start[:, 0], setting.start)
        setting = setting._replace(
            start=start.reshape(settings * count, size), seeds=None if priors.convex else np.tile(seeds, (settings, 1))
        )
        found = engine._replace(progress=lambda fits: engine.progress(fits / count)).solve(setting, priors)

        every = Fits(*(field.reshape(settings, count, *field.shape[1:]) for field in found))
        objective = np.nan_to_num(every.objective, nan=np.inf, posinf=np.inf)
        least = objective.min(1, keepdims=True)
        tolerance = objective_tolerance(grammar, engine.compiled, least)
        # Among equals the first that converged wins, so that rounding errors do not choose.
        rank = ~every.converged * 1.0
        if not grammar.follows_harmony:  # Yet one that strayed onto a plateau must not pass for a divergent optimum.
            rank += 0.5 - 0.5 / (1 + np.floor(np.abs(every.weights).max(-1, initial=0) / 2))
        # Half the tolerance is left for the error of the start that is chosen.
        rank = np.where(objective <= least + tolerance / 2, rank, 2)
        best = every.take((np.arange(settings)[:, None], rank.argmin(1), np.arange(rank.shape[2])))
        reached = (objective <= least + SAME_OPTIMUM * tolerance).sum(1)
        return best._replace(starts=np.full_like(reached, count), starts_at_best=reached)

    def draw(self, count: int, grammar: Grammar, data: Tableaux) -> tuple[np.ndarray, np.ndarray]:
        """Starting weights and seeds for hops, each (start, constraint): zero, then random weights of several sizes.

        They follow the constraints' names, not their order, and more starts include fewer.
        """
        shape, by_name = (count, len(self.names)), np.argsort(np.argsort(self.names))
        sizes, spans, signs, hops = (np.random.default_rng([self.seed, stream]) for stream in range(4))
        points = sizes.exponential(size=shape) * np.resize([0.0, 1, 3, 0.3], count)[:, None]
        points[4::4] = spans.uniform(0, 10, points[4::4].shape)
        # Other parses win under negative weights, but clipping would only leave such a start on a plateau.
        is_signed = self.may_be_negative & (data.parses is not None and grammar.follows_harmony)
        points = points[:, by_name] * np.where(is_signed, np.sign(signs.random(shape) - 0.5)[:, by_name], 1)
        if not grammar.is_convex(data):  # Otherwise the optima are the prior's, whose scale is not the violations'.
            # The starts of a column of thousandths would all be as good as 0, and find the same optimum.
            scale = np.asarray(grammar.scale(data), float)[: shape[1]]
            points *= np.where(scale < 1, 3, np.minimum(scale, 10)) / scale
        return points, np.floor(hops.random(shape) * 2**32)[:, by_name]
