"""The door to the solver: it pads a batch's settings, and returns what the solver found as it stands."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.fits import solve
from maxent_jax.core.run.separate import solve_separately
from maxent_jax.core.solver.state import Solution
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.mixed.effects import RandomEffects
from maxent_jax.fitting.mixed.solving import solve_mixed
from maxent_jax.fitting.priors import count_priors
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.observed import observed_tableaux


def count_settings(setting: Any) -> int:
    """The length of a batch of settings, in which a field may have one row for all."""
    return max(len(field) for field in setting if field is not None)


def some_settings(setting: Any, rows: np.ndarray) -> Any:
    """Index a batch of settings. The result has as many as `rows` picks, even if no field differs among them."""
    start = np.broadcast_to(setting.start, (count_settings(setting), setting.start.shape[1]))[rows]
    return setting._make(field if field is None or len(field) == 1 else field[rows] for field in setting)._replace(
        start=start
    )


class Engine(NamedTuple):
    """What stays the same over the rounds of one batch."""

    compiled: Compiled
    grammar: Grammar
    aim: float
    progress: Callable[[float], object]
    random: RandomEffects | None = None

    def quietly(self) -> "Engine":
        """For further work on fits that the progress bar has counted already."""
        return self._replace(progress=lambda _: self.progress(0))

    def solve(self, setting: Any, priors: Prior, *, is_cold: bool = False, entries: np.ndarray | None = None) -> Fits:
        """One descent for each setting under each prior. Any `entries` of `Fits` are held as given."""
        compiled, size = self.compiled, len(self.compiled.table.constraints)
        padded = setting._make(
            (*setting[:2], *(None if field is None else compiled.pad(field) for field in setting[2:]))
        )
        # The curvature of a sampled likelihood is an expectation, over unobserved outputs too.
        data = compiled.data if self.grammar.is_sampled(compiled.data) else compiled.observing(*setting[:2])
        options: Any = {"aim": self.aim, "size": size, "is_cold": is_cold, "progress": self.progress}
        if self.random is None:
            found: Any = self._solve_separately(padded, priors) or solve(self.grammar, data, padded, priors, **options)
            entries = np.zeros((*found.loglik.shape, 0))
        else:
            found, entries = solve_mixed(self.random, padded, priors, entries, **options)
        ones = np.ones((2, *found.loglik.shape), int)
        return Fits._make((*found[:5], np.zeros(found.weights.shape, bool), *ones, entries))

    def _solve_separately(self, setting: Any, priors: Prior) -> Solution | None:
        """Where each setting observes only a few of the tableaux, it is quicker to fit it to those alone."""
        is_plain = count_priors(priors) == 1 and priors.convex and not self.grammar.reads_tableaux
        is_own = len(setting.counts) == count_settings(setting) and not setting.held_out.any()
        if not (is_plain and is_own) or (observed := observed_tableaux(self.compiled, setting.counts)) is None:
            return None
        data, counts = observed
        setting, size = setting._replace(counts=counts, held_out=0 * counts[:1]), len(self.compiled.table.constraints)
        found = solve_separately(self.grammar, data, setting, priors, aim=self.aim, size=size)
        self.progress(len(counts))
        return found

    def evaluate(self, setting: Any, prior: Prior, weights: np.ndarray, entries: np.ndarray | None = None) -> Fits:
        """The likelihoods and the objective at weights (setting, constraint), under a batch of one prior.

        It is a fit with every weight fixed, so it compiles nothing new. The result has no axis of priors.
        """
        fixed = setting._replace(lower=weights, upper=weights, start=weights)
        return self.quietly().solve(fixed, prior, entries=entries).take(np.s_[:, 0])
