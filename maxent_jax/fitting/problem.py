"""Tableaux, a grammar and bounds, ready to be fitted many times: the one route from any analysis to the solver."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.noise.grammar import Noisy
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.fits import solve
from maxent_jax.core.solver.state import Setting, Solution
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import ConvergenceWarning, InputError, warn
from maxent_jax.files import load_table
from maxent_jax.fitting.grammars import choose_grammar, log_probabilities
from maxent_jax.fitting.identification.choice import settle
from maxent_jax.fitting.names import is_named, listed, per_constraint
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import pick, unpenalised
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.starts import (
    RUGGED_STARTS,
    best_of_starts,
    default_starts,
    is_rugged,
    starting_points,
    weight_units,
)
from maxent_jax.fitting.winners import refuse_impossible
from maxent_jax.tableaux.compile import Compiled, compile_tableaux
from maxent_jax.tableaux.table import Table


class Fits(NamedTuple):
    """A batch of fits. Each array has the leading axes (setting, prior)."""

    weights: np.ndarray
    loglik: np.ndarray
    held_out: np.ndarray
    shortfall: np.ndarray
    """The estimated error, as a multiple of the promised tolerance."""
    divergent: np.ndarray
    """Which weights have no finite optimum."""
    starts: int
    starts_at_best: np.ndarray

    @property
    def converged(self) -> np.ndarray:
        return self.shortfall <= 1


def warn_unconverged(shortfall: np.ndarray, describe: Callable[..., str]) -> None:
    """One warning for all the fits that fell short. `describe` names a fit from its index in `shortfall`."""
    failed = np.argwhere(~(shortfall <= 1))
    if not len(failed):
        return
    worst = shortfall[~(shortfall <= 1)].max()
    why = (
        f"the error left may be {worst:.3g} times the tolerance"
        if np.isfinite(worst)
        else "the solver found no step that it could trust"
    )
    which = listed(describe(*index) for index in failed[:5]) + (", ..." if len(failed) > 5 else "")
    count = "The fit" if shortfall.size == 1 else f"{len(failed)} of {shortfall.size} fits"
    warn(f"{count} did not converge ({which}): {why}. A narrower prior usually cures this.", ConvergenceWarning)


@dataclass(frozen=True)
class Problem:
    """What the fits of one analysis share. A fixed weight has equal bounds."""

    compiled: Compiled
    grammar: Grammar
    lower: np.ndarray
    upper: np.ndarray
    options: FitOptions

    @classmethod
    def read(cls, tableaux: Any, options: FitOptions, *, labels: Iterable[str] = ()) -> "Problem":
        """From a DataFrame or a path. `labels` are columns that are not to be fitted."""
        return cls.of(load_table(tableaux, constraints=options.constraints, labels=labels), options)

    @classmethod
    def of(cls, table: Table, options: FitOptions) -> "Problem":
        """From a checked table."""
        grammar = choose_grammar(options.grammar, options.points)
        if not table.frequencies.any():
            raise InputError(
                "There are no observations: every frequency is 0. Fitting needs at least one. "
                "With a Praat OTGrammar, read its PairDistribution too, as `frequencies`."
            )
        if {"Predicted", "Observed", "Error"} <= {*table.constraints}:
            raise InputError(
                "These are predictions, and Predicted, Observed and Error are not constraints. "
                "Give the tableaux themselves, or list the constraints in `constraints`."
            )
        lower, upper = options.bounds(table)
        if options.fixed is not None:
            if not is_named(options.fixed, table):
                raise InputError("fixed must give weights by name, as in fixed={'Max': 0}.")
            fixed = per_constraint(replace(table, left_out=frozenset()), options.fixed, "fixed", default=np.nan)
            if np.isinf(fixed).any():
                raise InputError("fixed holds an infinite weight. Give a large finite one.")
            lower, upper = (np.where(np.isnan(fixed), bound, fixed) for bound in (lower, upper))
        compiled = compile_tableaux(table, noisy=isinstance(grammar, Noisy), observed_only=True)
        refuse_impossible(compiled, grammar)
        return cls(compiled, grammar, lower, upper, options)

    @property
    def table(self) -> Table:
        return self.compiled.table

    @property
    def names(self) -> np.ndarray:
        return np.array(self.table.constraints, dtype=object)

    def fit(
        self,
        priors: Prior,
        *,
        counts: np.ndarray | None = None,
        held_out: np.ndarray | None = None,
        lower: np.ndarray | None = None,
        upper: np.ndarray | None = None,
        present: np.ndarray | None = None,
        start: np.ndarray | None = None,
        aim: float = 1,
        likelihood_only: bool = False,
        progress: Callable[[int], object] | None = None,
    ) -> Fits:
        """Fit every setting under every prior of a batch.

        A setting is one row of `counts` and `held_out` (setting, slot), and of `lower`, `upper`, `present` and `start`
        (setting, constraint). Each may be left out, or have one row for all. An absent constraint has weight 0.
        `aim` is the multiple of the promised tolerance to end at.
        `likelihood_only` skips the choice among equally good weights and the search for divergent ones.
        """
        compiled, size = self.compiled, len(self.lower)
        counts = compiled.counts[None] if counts is None else counts
        present = np.ones((1, size), bool) if present is None else present
        lower = np.where(present, self.lower if lower is None else lower, 0)
        upper = np.where(present, self.upper if upper is None else upper, 0)
        start = np.full((1, size), np.nan) if start is None else start
        held_out = np.zeros_like(counts[:1]) if held_out is None else held_out
        setting: Any = Setting._make((counts, held_out, lower, upper, present, start))
        is_flat = unpenalised(priors)
        with Progress(max(map(len, setting)) * len(is_flat)) as own_bar:
            return self._fit(setting, priors, is_flat, aim, likelihood_only, progress or own_bar)

    def _fit(
        self, setting: Any, priors: Prior, is_flat: np.ndarray, aim: float, likelihood_only: bool, progress: Any
    ) -> Fits:
        lacks_prior = is_flat.any(1)
        if not lacks_prior.any():
            return self._best_of_starts(setting, priors, aim, progress)
        if not lacks_prior.all():
            parts = [
                self._fit(setting, pick(priors, which), is_flat[which], aim, likelihood_only, progress)
                for which in (lacks_prior, ~lacks_prior)
            ]
            back = np.argsort(np.argsort(~lacks_prior, kind="stable"))
            pairs = zip(*parts, strict=True)
            return Fits._make(a if np.ndim(a) == 0 else np.concatenate([a, b], 1)[:, back] for a, b in pairs)

        # Without a prior the weights are settled afterwards, so scoring waits until then.
        unscored = setting._replace(held_out=np.zeros_like(setting.held_out[:1]))
        fits = self._best_of_starts(unscored, priors, PRECISE if setting.held_out.any() else aim, progress)
        if likelihood_only and not setting.held_out.any():
            return fits
        for p, flat in enumerate(is_flat):
            weights, fits.divergent[:, p] = settle(
                self.compiled, self.grammar, setting, flat, fits.weights[:, p], fits.loglik[:, p]
            )
            # Only an exact likelihood that follows harmony is sure to be as it was.
            is_stale = self.grammar.is_sampled(self.compiled.data) or not self.grammar.follows_harmony
            is_stale = is_stale and not np.array_equal(weights, fits.weights[:, p])
            fits.weights[:, p] = weights
            if is_stale or setting.held_out.any():
                for rows, _, log_p in log_probabilities(self.compiled, self.grammar, weights, setting.present):
                    for scores, counts in ((fits.held_out, setting.held_out), (fits.loglik, setting.counts)):
                        counts = np.broadcast_to(counts, (len(weights), counts.shape[1]))[rows]
                        scores[rows, p] = (counts * np.where(counts > 0, log_p, 0)).sum(1)
        return fits

    def _best_of_starts(self, setting: Any, priors: Prior, aim: float, progress: Any) -> Fits:
        grammar, data = self.grammar, self.compiled.data
        is_convex = grammar.is_convex(data) and priors.convex
        starts = 1 if is_convex else self.options.starts or default_starts(grammar, data)
        found = self._solve(setting, priors, None if is_convex else starts, aim, progress)
        best: Any
        best, reached = best_of_starts(grammar, data, found, starts)
        may_add = self.options.starts is None and data.parses is not None and priors.convex
        if may_add and not grammar.is_sampled(data) and (rows := is_rugged(grammar, data, found, starts)).any():
            starts = RUGGED_STARTS
            rugged = setting._make(field if len(field) == 1 else field[rows] for field in setting)
            found = self._solve(rugged, priors, starts, aim, lambda _: progress(0))
            better, reached[rows] = best_of_starts(grammar, data, found, starts)
            for field, values in zip(best, better, strict=True):
                field[rows] = values
        never = np.zeros(best.weights.shape, bool)
        return Fits(best.weights, best.loglik, best.held_out, best.shortfall, never, starts, reached)

    def _solve(self, setting: Any, priors: Prior, starts: int | None, aim: float, progress: Any) -> Solution:
        """With leading axes (setting and start, prior). Without `starts`, each fit starts from the one before."""
        compiled, grammar, count, size = self.compiled, self.grammar, max(map(len, setting)), len(self.lower)
        start = setting.start
        if starts is not None:
            # Other parses win under negative weights, but clipping would only leave such a start on a plateau.
            is_signed = (self.lower < 0) & (compiled.data.parses is not None and grammar.follows_harmony)
            points = starting_points(self.names, starts, self.options.seed, is_signed)
            start = np.tile(points * weight_units(grammar, compiled.data)[:size], (count, 1, 1))
            start[:, 0] = np.where(np.isnan(setting.start), start[:, 0], setting.start)
            start, count = start.reshape(count * starts, size), count * starts
        by_constraint = {name: compiled.pad(getattr(setting, name)) for name in ("lower", "upper", "present")}
        padded = setting._replace(start=compiled.pad(np.broadcast_to(start, (count, size))), **by_constraint)
        # The curvature of a sampled likelihood is an expectation, over unobserved outputs too.
        data = compiled.data if grammar.is_sampled(compiled.data) else compiled.observing(*setting[:2])
        report = progress if starts is None else lambda fits: progress(fits / starts)
        # Elsewhere equal optima are not alike: on a plateau, the least weights win.
        rivals = starts if data.parses is not None and priors.convex and grammar.follows_harmony else None
        return solve(grammar, data, padded, priors, aim=aim, size=size, rivals=rivals, progress=report)
