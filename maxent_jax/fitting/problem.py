"""Tableaux, a grammar and bounds, ready to be fitted many times: the one route from any analysis to the solver."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.priors.split import Split
from maxent_jax.core.run.cluster import is_cluster, share_out
from maxent_jax.core.run.fits import path_order
from maxent_jax.core.run.memory import require_memory
from maxent_jax.core.run.placement import fit_bytes, fit_work
from maxent_jax.core.solver.state import Setting
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import InputError
from maxent_jax.files import load_table
from maxent_jax.fitting.engine import Engine, count_settings, some_settings
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.grammars import choose_grammar, compile_for
from maxent_jax.fitting.identification.choice import choose_optima
from maxent_jax.fitting.mixed.effects import RandomEffects, read_random
from maxent_jax.fitting.names import is_named, per_constraint
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind, count_priors, pick, unpenalised
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.starts import Starts
from maxent_jax.fitting.terms import choose_terms
from maxent_jax.fitting.winners import refuse_impossible
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.terms import with_terms


def read_table(tableaux: Any, options: FitOptions, *, labels: Iterable[str] = (), within: str | None = None) -> Table:
    """The checked table that `Problem.of` takes. Rows compete only `within` one value of that label column."""
    labels = list(dict.fromkeys([*options.label_columns, *labels, *filter(None, [within])]))
    any_sign = options.allows_negative
    return load_table(tableaux, constraints=options.constraints, labels=labels, any_sign=any_sign, within=within)


@dataclass(frozen=True)
class Problem:
    """What the fits of one analysis share. A fixed weight has equal bounds."""

    compiled: Compiled
    grammar: Grammar
    lower: np.ndarray
    upper: np.ndarray
    options: FitOptions
    random: RandomEffects | None = None

    @classmethod
    def read(cls, tableaux: Any, options: FitOptions, *, labels: Iterable[str] = ()) -> "Problem":
        """From a DataFrame or a path. `labels` are columns that are not to be fitted."""
        return cls.of(read_table(tableaux, options, labels=labels), options)

    @classmethod
    def of(cls, table: Table, options: FitOptions, *, may_be_empty: bool = False, is_coarse: bool = False) -> "Problem":
        """From a checked table. One that `may_be_empty` needs no observations, since a prior alone can be fitted.

        One of many `is_coarse`: it gets more padding, so that they share their compilations.
        """
        grammar = choose_grammar(options.grammar, options.points)
        if not may_be_empty and not table.frequencies.any():
            raise InputError(
                "There are no observations: every frequency is 0. Fitting needs at least one. "
                "With a Praat OTGrammar, read its PairDistribution too, as `frequencies`."
            )
        if "Predicted" in table.constraints and options.constraints is None:
            raise InputError(
                "These are predictions, and Predicted is not a constraint. "
                "Give the tableaux themselves, or list the constraints in `constraints`."
            )
        if (options.slopes or options.indexed) and not table.terms:
            table = with_terms(table, choose_terms(table, options))
        lower, upper = options.bounds(table)
        if options.fixed is not None:
            if not is_named(options.fixed, table):
                raise InputError("fixed must give weights by name, as in fixed={'Max': 0}.")
            fixed = per_constraint(replace(table, left_out=frozenset()), options.fixed, "fixed", default=np.nan)
            if np.isinf(fixed).any():
                raise InputError("fixed holds an infinite weight. Give a large finite one.")
            lower, upper = (np.where(np.isnan(fixed), bound, fixed) for bound in (lower, upper))
        random = read_random(table, grammar, options) if options.random else None
        compiled = random.compiled if random else compile_for(table, grammar, observed_only=True, is_coarse=is_coarse)
        what = f"Fitting {len(lower):,} constraints to {len(table.tableau):,} candidates under {grammar.name}"
        cure = "Use fewer of either" + ", or fewer `points`" * grammar.is_sampled(compiled.data) + "."
        require_memory(fit_work(grammar, compiled.data).bytes, what, cure)
        refuse_impossible(compiled, grammar)
        return cls(compiled, grammar, lower, upper, options, random)

    @property
    def table(self) -> Table:
        return self.compiled.table

    @cached_property
    def names(self) -> np.ndarray:
        return np.array(self.table.constraints, dtype=object)

    @cached_property
    def indexed_prior(self) -> Prior | None:
        """The prior of the copies, bound, if they have their own."""
        if (prior := self.options.indexed_prior) is None:
            return None
        bound = bind(self.table, prior, self.options)
        if not bound.separable:
            raise InputError(
                f"indexed_prior must treat each copy by itself, as Gaussian and Laplace do, not be {prior!r:.80}."
            )
        return bound

    def whole_priors(self, priors: Prior) -> Prior:
        """A batch of general priors, joined with any `indexed_prior`."""
        if self.indexed_prior is None:
            return priors
        is_copy = np.arange(len(self.lower)) >= self.table.slopes.stop
        indexed, is_copy = jax.tree.map(
            lambda leaf: np.broadcast_to(leaf, (count_priors(priors), *leaf.shape)), (self.indexed_prior, 1.0 * is_copy)
        )
        return Split(priors, indexed, is_copy)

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
        is_shared: bool = False,
        progress: Callable[[float], object] | None = None,
    ) -> Fits:
        """Fit every setting under every prior of a batch.

        A setting is one row of `counts` and `held_out` (setting, slot), and of `lower`, `upper`, `present` and `start`
        (setting, constraint). Each may be left out, or have one row for all. An absent constraint has weight 0.
        `aim` is the share of the objective's tolerance to end at.
        `likelihood_only` skips the choice among equally good weights and the search for divergent ones.
        `is_shared` deals the batch out to the processes of a cluster, each of which must then make the same call.
        """
        compiled, size, priors = self.compiled, len(self.lower), self.whole_priors(priors)
        counts = compiled.counts[None] if counts is None else counts
        present = np.ones((1, size), bool) if present is None else present
        lower = np.where(present, self.lower if lower is None else lower, 0)
        upper = np.where(present, self.upper if upper is None else upper, 0)
        start = np.full((1, size), np.nan) if start is None else start
        held_out = np.zeros_like(counts[:1]) if held_out is None else held_out
        setting: Any = Setting._make((counts, held_out, lower, upper, present, start, None))
        with Progress(count_settings(setting) * count_priors(priors)) as own_bar:
            engine = Engine(compiled, self.grammar, aim, progress or own_bar, self.random)
            fit = partial(self._fit, engine, likelihood_only)
            return _share(fit, setting, priors) if is_shared and is_cluster() else fit(setting, priors)

    def _fit(self, engine: Engine, likelihood_only: bool, setting: Any, priors: Prior) -> Fits:
        is_flat, is_scored = unpenalised(priors), setting.held_out.any()
        lacks_prior = is_flat.any(1)
        starts = Starts(self.names, self.options.starts, self.options.seed, self.lower < 0)
        if not lacks_prior.any() or (likelihood_only and not is_scored):
            return starts.fit(engine, setting, priors)
        if not lacks_prior.all():
            parts = [self._fit(engine, likelihood_only, setting, pick(priors, p)) for p in (lacks_prior, ~lacks_prior)]
            joined = Fits(*(np.concatenate(pair, axis=1) for pair in zip(*parts, strict=True)))
            return joined.take(np.s_[:, np.argsort(np.argsort(~lacks_prior, kind="stable"))])

        cure = "Give a prior, such as sigma=10."
        require_memory(
            fit_bytes(Cost(0, 0, 0), len(self.lower)),
            f"Choosing among {len(self.lower):,} weights without a prior",
            cure,
        )
        # Without a prior many weights may fit equally well, so held-out data are scored only once one is chosen.
        unscored = setting._replace(held_out=np.zeros_like(setting.held_out[:1]))
        fits = starts.fit(engine._replace(aim=PRECISE), unscored, priors)
        for p, flat in enumerate(is_flat):
            fits.put(np.s_[:, p], choose_optima(engine, setting, pick(priors, [p]), flat, fits.take(np.s_[:, p])))
        return fits


def _share(fit: Callable[[Any, Prior], Fits], setting: Any, priors: Prior) -> Fits:
    """Give each process some of the settings or, if they are fewer, a stretch of the priors."""
    if count_settings(setting) >= count_priors(priors):
        return Fits(*share_out(count_settings(setting), lambda rows: fit(some_settings(setting, rows), priors)))
    order = path_order(priors)
    parts = share_out(len(order), lambda p: [field.swapaxes(0, 1) for field in fit(setting, pick(priors, order[p]))])
    return Fits(*(field[np.argsort(order)].swapaxes(0, 1) for field in parts))
