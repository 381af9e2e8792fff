"""Draws from the posterior of a grammar's weights."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.posterior.density import LKJ_SHAPE
from maxent_jax.display.cells import phrase
from maxent_jax.display.headings import interval_heading, prior_words
from maxent_jax.errors import InputError, flag
from maxent_jax.files.posteriors import write_posterior
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.posterior.diagnostics import diagnose, find_trouble
from maxent_jax.fitting.posterior.draws import Draws
from maxent_jax.fitting.posterior.loo import SCORES
from maxent_jax.fitting.uncertainty import FIXED
from maxent_jax.results.frames import titled
from maxent_jax.results.model import Model, weight_series
from maxent_jax.results.offsets import chosen_column, offset_table
from maxent_jax.results.report import Report, Reported
from maxent_jax.results.saved_draws import draws_record
from maxent_jax.results.saved_priors import describe_prior

LOO_HEADINGS = {"elpd": "ELPD", "p_loo": "Effective parameters", "pareto_k": phrase("Pareto *k*")}


def interval_ends(level: float) -> list[float]:
    """The quantiles of a central interval."""
    if not isinstance(level, int | float | np.number) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as in 0.95, not be {level!r}.")
    return [(1 - level) / 2, (1 + level) / 2]


@dataclass(eq=False, repr=False)
class Posterior(Reported):
    """Draws from the posterior, from `sample_posterior` or `load_posterior`."""

    name: str
    mode: Model
    """The best fit, as `optimize_weights` gives it. It also holds the grammar, the prior and the bounds."""
    sample: Draws
    """The draws as plain arrays, with the sampler's settings and statistics."""
    _find_loo: Callable[[], pd.DataFrame] = field(kw_only=True)

    def _frame(self, values: np.ndarray, columns: Any) -> pd.DataFrame:
        plan = self.sample.plan
        index = pd.MultiIndex.from_product([range(plan.chains), range(plan.draws)], names=["chain", "draw"])
        return pd.DataFrame(values.reshape(len(index), len(columns)), index, columns, copy=True)

    @cached_property
    def draws(self) -> pd.DataFrame:
        """A row a draw, indexed by chain and draw, and a column a weight."""
        return self._frame(self.sample.weights, self.mode.fitted_weights.index)

    @property
    def weights(self) -> pd.Series:
        """The posterior mean of each weight."""
        return weight_series(self.sample.weights.mean(0), self.mode.fitted_weights.index)

    @property
    def random_sigmas(self) -> pd.DataFrame:
        """With `random`, the draws of the offsets' standard deviations: a column for each (column, constraint)."""
        sigmas = [own.sigmas for own in self.sample.random]
        return self._frame(np.hstack([self.sample.weights[:, :0], *sigmas]), self.mode.random_sigmas.index)

    @property
    def offsets(self) -> dict[str, pd.DataFrame]:
        """For each column of `random`, the draws of its offsets: a column for each (value, constraint)."""
        return {
            each.column: self._frame(
                own.offsets,
                pd.MultiIndex.from_product([each.values, each.constraints], names=[each.column, "constraint"]),
            )
            for each, own in zip(self.mode.random, self.sample.random, strict=True)
        }

    def parameters(self, *, offsets: bool = False) -> pd.DataFrame:
        """As `draws`, with a column too for each deviation and correlation of `random`, and if wanted each offset."""
        names, parts = list(self.mode.fitted_weights.index), [self.sample.weights]
        for each, own in zip(self.mode.random, self.sample.random, strict=True):
            names += [f"sd({name} | {each.column})" for name in each.constraints]
            parts.append(own.sigmas)
            for i, j in combinations(range(len(each.constraints)), 2) if each.is_correlated else ():
                names.append(f"cor({each.constraints[i]}, {each.constraints[j]} | {each.column})")
                parts.append(own.correlations[:, i, j])
        for column, own in self.offsets.items() if flag(offsets, "offsets") else ():
            names += [f"offset({name} | {column} {value})" for value, name in own.columns]
            parts.append(own.to_numpy())
        return self._frame(np.column_stack(parts), pd.Index(names, name="constraint"))

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """r_hat, ess and ess_tail for each of `parameters` that is not fixed, offsets included."""
        values = self.parameters(offsets=True)
        is_fixed = np.pad(self.mode.lower == self.mode.upper, (0, values.shape[1] - len(self.mode.lower)))
        return diagnose(values.loc[:, ~is_fixed], self.sample.plan.chains)

    @property
    def r_hat(self) -> pd.Series:
        """The rank-normalised R-hat of each free parameter. Above 1.01, the chains disagree."""
        return self.diagnostics["r_hat"]

    @property
    def ess(self) -> pd.Series:
        """The (bulk) effective sample size of each free parameter: how many independent draws these are worth."""
        return self.diagnostics["ess"]

    @property
    def divergences(self) -> int:
        """How many trajectories met a region too sharply curved to follow, which the draws may then miss."""
        return int(self.sample.statistics["diverging"].sum())

    @property
    def trouble(self) -> str:
        """Why the chains have not `converged`, and what to try; empty if they have."""
        return " ".join(find_trouble(self.diagnostics, self.sample)).strip()

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, every effective size at least 400, and no trajectory diverged."""
        return not self.trouble

    def outweighs(self, first: str, second: str) -> float:
        """The posterior probability that the first constraint's weight is greater than the second's."""
        names = self.mode.fitted_weights.index
        for name in (first, second):
            if not isinstance(name, str) or name not in names:
                raise InputError(f"There is no weight {name!r:.80}. Choose from {listed(names)}.")
        own, other = (self.sample.weights[:, names.get_loc(name)] for name in (first, second))
        return float(np.mean(own > other))

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each of `parameters`: mean, sd, the lower and upper ends of its central interval, r_hat and ess."""
        values = self.parameters()
        lower, upper = np.quantile(values, interval_ends(level), axis=0)
        table = pd.DataFrame(
            {"mean": values.mean(), "sd": (values - values.iloc[0]).std(), "lower": lower, "upper": upper}
        )
        table = table.join(self.diagnostics[["r_hat", "ess"]].round({"ess": 0}))
        return titled(table, f"Posterior of {self.name}", headings=interval_heading(level))

    def offset_intervals(self, column: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """A row a value and constraint: the mean offset, sd, lower and upper. By default, for the first column."""
        at = chosen_column(self.mode.random, column)
        draws = self.sample.random[at].offsets
        lower, upper = np.quantile(draws, interval_ends(level), axis=0)
        columns = {"offset": draws.mean(0), "sd": draws.std(0, ddof=1), "lower": lower, "upper": upper}
        return offset_table(self.mode.random[at], columns, level, ["Posterior means, with central intervals."])

    def plot_offsets(
        self, column: str | None = None, ax: Any = None, *, level: float = 0.95, width: float | None = None
    ) -> Any:
        """Plot `offset_intervals`, and return the axes."""
        from maxent_jax.display.plots.offsets import plot_offsets

        return plot_offsets(self.offset_intervals(column, level), ax, width=width)

    @cached_property
    def _loo(self) -> pd.DataFrame:
        return self._find_loo()

    def loo(self) -> pd.DataFrame:
        """How well each token is predicted by all the others: a row for each observed output.

        `elpd` is the log probability of one of its Freq tokens when that one is left out, and `p_loo` is how much
        leaving it out costs. Above a `pareto_k` of 0.7 they are unreliable.
        """
        if self.mode.is_fractional or not self.mode.n:
            raise InputError(
                f"{self.name} has no whole tokens to leave out: its frequencies are fractional, or all 0. Give counts."
            )
        title = "Each token's log probability when it is left out"
        return titled(self._loo.copy(), title, headings=LOO_HEADINGS, as_typed=self._loo.columns.difference(SCORES))

    def summary(self, level: float = 0.95) -> Report:
        """The means with their intervals and diagnostics, and whatever needs care in reading them."""
        table, plan, mode = self.intervals(level), self.sample.plan, self.mode
        notes = [
            f"{level * 100:g}% central intervals, from {plan.chains} chains of {plan.draws:,} draws after "
            f"{plan.warmup:,} of warm-up; {mode.n:,.10g} tokens."
        ]
        if plan.deviation_prior is not None:
            correlations = f", and correlations LKJ({LKJ_SHAPE})" * any(each.is_correlated for each in mode.random)
            prior = prior_words(describe_prior(plan.deviation_prior))
            notes.append(phrase("Deviations (sd) have the prior {} above 0{}.", prior, correlations))
        if mode.is_fractional:
            notes.append("The frequencies are fractional, but the posterior takes them for counts.")
        faults, cure = find_trouble(self.diagnostics, self.sample)
        name = "" if self.name == "model" else f" of {self.name}"
        return Report(
            f"{self.name}: {mode.grammar} posterior, {mode._priors()}",
            table,
            [*notes, faults or "The chains have converged, with no divergences.", *filter(None, [cure])],
            paper_title=phrase("Posterior {}s{} ({})", self._quantity.lower(), name, mode._paper_kind()),
            screen_only=[cure],
            headings=interval_heading(level) | {"constraint": "Parameter" if mode.random else "Constraint"},
        )

    def report(self) -> Report:
        return self.summary()

    @property
    def _quantity(self) -> str:
        return self.mode._headings()["weight"]

    def plot(self, ax: Any = None, *, kind: str = "intervals", level: float = 0.95, width: float | None = None) -> Any:
        """Plot each weight's mean and interval, and return the axes.

        The kind "densities" draws each one's shape too. `width` is that of a new figure, in inches.
        """
        from maxent_jax.display.plots import plot_weights
        from maxent_jax.display.plots.densities import plot_densities

        if kind not in ("intervals", "densities"):
            raise InputError(f"kind must be 'intervals' or 'densities', not {kind!r:.80}.")
        table = self.intervals(level).iloc[: len(self.mode.lower)].rename(columns={"mean": "weight"})
        table["note"] = np.where(self.mode.lower == self.mode.upper, FIXED, "")
        layout: Any = {"quantity": f"{self._quantity} (mean, {level * 100:g}%)", "width": width}
        if kind == "intervals":
            return plot_weights(table, ax, **layout)
        return plot_densities(table, self.sample.weights, ax, **layout)

    def to_arviz(self) -> Any:
        """The draws and the sampler's statistics for ArviZ, which must be installed.

        The variable `weights` has the dimension `constraint`. With `random`, a column such as Speaker adds
        `sd_Speaker`, `offsets_Speaker` and, if it is correlated, `cor_Speaker`.
        """
        from maxent_jax.results.arviz import to_arviz

        return to_arviz(self.mode, self.sample)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the draws as JSON, which `load_posterior` reads back. A failed write leaves an existing file whole."""
        has_tokens = self.mode.n and not self.mode.is_fractional
        record = {"name": self.name, "loo": self.loo().to_dict("list") if has_tokens else None}
        write_posterior(path, record | draws_record(self.sample), self.mode.to_record() | {"sketch": None})
