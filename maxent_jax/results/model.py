"""A fitted grammar."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.grammars import grammar_named
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.display.cells import phrase
from maxent_jax.display.grid import Page
from maxent_jax.display.headings import grammar_name, interval_heading, prior_words
from maxent_jax.errors import InputError
from maxent_jax.files.models import write_model
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.provenance import SPARE_PROBES, Provenance
from maxent_jax.fitting.sampling_error import Sampled, SamplingError
from maxent_jax.fitting.uncertainty import NEEDS_PRIOR, Uncertainty
from maxent_jax.results.frames import titled, weight_frame
from maxent_jax.results.offsets import WithOffsets
from maxent_jax.results.report import Report, Reported
from maxent_jax.results.saved_offsets import offsets_record
from maxent_jax.results.saved_priors import describe_prior, prior_record
from maxent_jax.tableaux.table import Term

MAX_SAVED_SKETCH = 128
"""With more constraints than this a sketch would make the file large, so a saved model is nested only by name."""
_PLAIN = ("name", "grammar", "loglik", "n", "deviance", "is_fractional", "converged", "starts", "starts_at_best")


@dataclass(eq=False, repr=False)
class Model(Reported, Sampled, WithOffsets):
    """A fitted grammar, from `optimize_weights` or `load_model`. `to_latex` and the like export its `summary`."""

    name: str
    """Its name in tables and comparisons."""
    grammar: str
    """The framework, such as "maxent" or "nhg"."""
    weights: pd.Series
    """The weight of each constraint, by name."""
    loglik: float
    """The log likelihood, without the prior's penalty. With `random`, the offsets are integrated out."""
    n: float
    """The number of tokens."""
    is_fractional: bool
    """Whether any frequency is not a whole number."""
    deviance: float
    """Twice the log likelihood that a perfect fit would add."""
    converged: bool
    """Whether the fit was shown to have reached its optimum."""
    starts: int
    """How many starting points were tried. Above 1, the optimum may be local."""
    starts_at_best: int
    """How many starting points reached the best optimum. If few did, raise `starts`."""
    points: int | None
    prior: Prior | None
    """The prior that it was fitted under, if any, with each parameter in the order of `fitted_weights`."""
    lower: np.ndarray
    """The least value that each weight could take."""
    upper: np.ndarray
    """The greatest value that each weight could take. It equals `lower` if the weight was fixed."""
    divergent: list[str]
    """The constraints whose weights have no finite optimum."""
    terms: tuple[Term, ...] = field(default=(), kw_only=True)
    """Its slopes and indexed constraints, whose weights follow those of the others."""
    indexed_prior: Prior | None = field(default=None, kw_only=True)
    random: tuple[Offsets, ...] = field(default=(), kw_only=True)
    """Its random effects, which `random_sigmas` and `offsets` give as tables."""
    _find_uncertainty: Callable[[], Uncertainty] = field(kw_only=True)
    _find_provenance: Callable[[], Provenance] = field(kw_only=True)
    _find_sampling_error: Callable[[], SamplingError] = field(kw_only=True)
    sketch: Callable[[int], np.ndarray | None] = field(kw_only=True)
    """Its violations in brief, for nesting: see `fitting.provenance.find_sketch`."""

    def __post_init__(self) -> None:
        self._constraints = self.weights.index

    @property
    def fitted_weights(self) -> pd.Series:
        """`weights` in the order of the fit, which the bounds and the prior follow, even if they have been sorted."""
        is_reordered = self.weights.index is not self._constraints and {*self.weights.index} == {*self._constraints}
        return self.weights.reindex(self._constraints) if is_reordered else self.weights

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self._find_uncertainty()

    @cached_property
    def provenance(self) -> Provenance:
        return self._find_provenance()

    @property
    def constraints(self) -> list[str]:
        """The columns of violations that it needs: the names of its weights, less those of its slopes and copies."""
        added = {name for term in self.terms for name in term.names}
        return [name for name in self.weights.index if name not in added]

    @property
    def k(self) -> int:
        """The number of constraints that were free to vary; one less for ranking values, unless one is fixed.

        Deviations and correlations count too.
        """
        is_free, is_slope = self.lower < self.upper, self._constraints.isin(self._slope_names)
        return int(grammar_named(self.grammar).count_parameters(is_free, is_free | ~is_slope)) + self.random_k

    @property
    def _slope_names(self) -> list[str]:
        return [term.names[0] for term in self.terms if term.values is None]

    @property
    def rank(self) -> int:
        """How many combinations of those weights the data determine. Below `k`, some constraints are redundant."""
        return self.uncertainty.rank + self.random_k

    @property
    def bias_params(self) -> pd.DataFrame | None:
        """Constraint, Mu and Sigma of a Gaussian prior. For any other, see `prior`."""
        if not isinstance(self.prior, Gaussian):
            return None
        columns = {"Constraint": self.fitted_weights.index, "Mu": self.prior.mu, "Sigma": self.prior.sigma}
        return titled(pd.DataFrame(columns), "Gaussian prior", headings={"Mu": phrase("μ"), "Sigma": phrase("σ")})

    @property
    def std_errors(self) -> pd.Series:
        """Standard errors: NaN for a weight that is fixed, on a bound, divergent or not identified."""
        return pd.Series(self.uncertainty.std_errors, self.fitted_weights.index, float, "std_error")

    def intervals(self, level: float = 0.95) -> pd.DataFrame:
        """A row a constraint: weight, std_error, the lower and upper ends of its Wald interval, and a note."""
        from statistics import NormalDist

        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as in 0.95, not be {level}.")
        weights, margin = self.fitted_weights, NormalDist().inv_cdf((1 + level) / 2) * self.std_errors
        columns = {"weight": weights, "std_error": self.std_errors}
        columns["lower"] = np.maximum(weights - margin, self.lower)
        columns["upper"] = np.minimum(weights + margin, self.upper)
        table = pd.DataFrame(columns | {"note": self.uncertainty.notes})
        return titled(table, self._paper_title(), headings=self._headings() | interval_heading(level))

    def outranking(self) -> pd.DataFrame:
        """Under Stochastic OT, the probability that each row's constraint outranks each column's in an evaluation."""
        from scipy.special import ndtr

        if not grammar_named(self.grammar).ranks_constraints:
            raise InputError(f"{self.grammar} weighs constraints, and ranks none. Fit with grammar='stochastic_ot'.")
        ranked = self.weights.drop(self._slope_names)
        values, names = ranked.to_numpy(), ranked.index
        p = np.where(np.eye(len(values)), np.nan, ndtr((values[:, None] - values) / np.sqrt(2)))
        title = "Probability that the row's constraint outranks the column's"
        return weight_frame(pd.DataFrame(p, names, names.rename("outranks")), title)

    def summary(self, level: float = 0.95) -> Report:
        """The weights with standard errors and intervals, the fit, and whatever needs care in reading them."""
        fit = f"Deviance {self.deviance:.4f}; rank {self.rank} of k = {self.k}; {level * 100:g}% intervals."
        random, notes = self._random_notes(), self._ridge_notes()
        if self.is_fractional:
            notes.append("The frequencies are fractional, but standard errors and tests take them for counts.")
        notes += self._sampling_error.notes() + self._cautions()
        return Report(
            self._title(),
            self.intervals(level),
            [fit, *random, *notes],
            paper_title=self._paper_title(),
            paper_notes=self._paper_fit(f", rank {self.rank}" * (self.rank < self.k)),
            screen_only=[fit, *random],
            headings=self._headings() | interval_heading(level),
        )

    def _ridge_notes(self) -> list[str]:
        """What the data leave open, and what the prior has to do with the standard errors."""
        notes = []
        idle = [group[0] for group in self.uncertainty.ridges if len(group) == 1]
        if idle:
            notes.append(f"These constraints never tell candidates apart in the observed tableaux: {listed(idle, 60)}.")
        remarks = dict(zip(self.fitted_weights.index, self.uncertainty.notes, strict=True))
        is_flat = dict(zip(remarks, _has_infinite_sigma(self.prior, len(remarks)), strict=True))
        for term in self.terms if self.indexed_prior is not None else ():
            is_flat |= {} if term.values is None else dict.fromkeys(term.names, False)
        for group in self.uncertainty.ridges:
            if len(group) > 1 and grammar_named(self.grammar).ranks_constraints:
                notes.append(f"Only differences among {listed(group, 60)} matter: errors are measured from their mean.")
            elif len(group) > 1:
                flat = [name for name in group if is_flat[name]]
                choice = "of the weights that fit equally well, these are the least" if flat else "the prior decides"
                if flat and len(flat) < len(group):
                    choice = f"the prior decides, as far as it can with none on {listed(flat, 60)}"
                notes.append(f"The data cannot tell apart {listed(group, 60)}: {choice}.")
        in_ridges = {name for group in self.uncertainty.ridges for name in group}
        if vague := [name for name, note in remarks.items() if note == NEEDS_PRIOR and name not in in_ridges]:
            notes.append(f"The data say next to nothing about the size of {listed(vague, 60)}: the prior decides.")
        if not all(is_flat.values()):
            notes.append("Standard errors include the prior, so they describe the posterior.")
        return notes

    def plot(self, ax: Any = None, *, level: float = 0.95, width: float | None = None) -> Any:
        """Plot the weights with their intervals, and return the axes. `width` is that of a new figure, in inches."""
        from maxent_jax.display.plots import plot_weights

        quantity = f"{self._headings()['weight']} ({level * 100:g}% interval)"
        return plot_weights(self.intervals(level), ax, quantity=quantity, width=width)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load_model` reads back. A failed write leaves an existing file whole."""
        sketch = self.sketch(MAX_SAVED_SKETCH + SPARE_PROBES) if len(self.lower) <= MAX_SAVED_SKETCH else None
        write_model(path, self.to_record() | {"sketch": None if sketch is None else sketch.tolist()})

    def to_record(self) -> dict[str, Any]:
        """The model as plain dicts and lists. Each list with an entry a constraint follows the list `constraints`."""
        return {name: getattr(self, name) for name in _PLAIN} | {
            "constraints": self.fitted_weights.index.tolist(),
            "weights": self.fitted_weights.to_dict(),
            "points": self.points,
            "prior": None if self.prior is None else prior_record(self.prior),
            "terms": [term._asdict() for term in self.terms],
            "indexed_prior": None if self.indexed_prior is None else prior_record(self.indexed_prior),
            "lower": self.lower.tolist(),
            "upper": self.upper.tolist(),
            "divergent": self.divergent,
            "random": offsets_record(self.random),
            "uncertainty": asdict(self.uncertainty),
            "provenance": asdict(self.provenance),
            "sampling_error": self.sampling_error,
            "loglik_error": self.loglik_error,
        }

    def _title(self) -> str:
        fit = f"loglik {self.loglik:z.4f}, k = {self.k}, n = {self.n:.10g}"
        return f"{self.name}: {self.grammar}, {self._priors()}; {fit}"

    def _priors(self) -> str:
        copies = "" if self.indexed_prior is None else f", copies {describe_prior(self.indexed_prior)}"
        return describe_prior(self.prior) + copies

    def _paper_kind(self) -> str:
        priors = self._priors()
        kind = "{}, {}" if priors.startswith("no prior") else "{}, prior {}"
        return phrase(kind, grammar_name(self.grammar), prior_words(priors))

    def _paper_title(self) -> str:
        name = "" if self.name == "model" else f" of {self.name}"
        return phrase("{}s{} ({})", self._headings()["weight"], name, self._paper_kind())

    def _paper_fit(self, rank: str = "") -> list[str]:
        values = float(self.loglik), float(self.deviance), self.k, rank, f"{self.n:,.10g}"
        return [
            phrase("Log likelihood {}; deviance {}; *k* = {}{}; *n* = {}.", *values),
            *self._random_notes(for_paper=True),
        ]

    def _headings(self) -> dict[str, str]:
        return {"weight": "Ranking value" if grammar_named(self.grammar).ranks_constraints else "Weight"}

    def _cautions(self) -> list[str]:
        cautions = [] if self.converged else ["The fit did not converge."]
        if self.divergent:
            cautions.append(f"These weights have no finite optimum: {listed(self.divergent, 60)}.")
        if self.starts > 1:
            cautions.append(f"The optimum may be local: {self.starts_at_best} of {self.starts} starts reached it.")
        return cautions

    def report(self) -> Report:
        return Report(
            self._title(),
            self.weights.to_frame(),
            self._random_notes() + self._cautions(),
            paper_title=self._paper_title(),
            paper_notes=self._paper_fit(),
            screen_only=self._random_notes(),
            headings=self._headings(),
        )

    def _page(self, digits: int) -> Page:
        return self.summary()._page(digits)


def _has_infinite_sigma(prior: Prior | None, size: int) -> np.ndarray:
    """(constraint,): which weights plainly have no prior. It runs no code, so it is the same for a saved model."""
    parts = [] if prior is None else prior.parts
    return np.all([np.isinf(p.sigma) if isinstance(p, Gaussian) else np.zeros(size) for p in parts] or [[1] * size], 0)


@lru_cache(maxsize=16)
def _constraint_index(names: tuple[str, ...]) -> pd.Index:
    """Making this takes pandas a twentieth of a small fit's time."""
    return pd.Index(list(names), name="constraint")


def weight_series(values: Any, names: Any) -> pd.Series:
    """Weights indexed by constraint."""
    return pd.Series(np.asarray(values, float), _constraint_index(tuple(names)).copy(), name="weight")
