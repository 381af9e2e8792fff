"""A fitted grammar."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.errors import InputError
from maxent_jax.files.models import read_model, write_model
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.sampling_error import Sampled, SamplingError
from maxent_jax.fitting.uncertainty import Provenance, Uncertainty
from maxent_jax.results.report import Report, Reported
from maxent_jax.results.saved_priors import describe_prior, prior_from_record, prior_record

_PLAIN = {
    "name": str,
    "grammar": str,
    "loglik": float,
    "n": float,
    "deviance": float,
    "is_fractional": bool,
    "converged": bool,
    "starts": int,
    "starts_at_best": int,
}


@dataclass(eq=False, repr=False)
class Model(Reported, Sampled):
    """A fitted grammar, from `optimize_weights` or `load_model`."""

    name: str
    grammar: str
    weights: pd.Series
    loglik: float
    """The log likelihood, without the prior's penalty."""
    n: float
    """The number of tokens."""
    is_fractional: bool
    """Whether any frequency is not a whole number."""
    deviance: float
    """Twice the log likelihood that a perfect fit would add."""
    converged: bool
    starts: int
    """How many starting points were tried. Above 1, the optimum may be local."""
    starts_at_best: int
    points: int | None
    prior: Prior | None
    """With each parameter in the order of `fitted_weights`."""
    lower: np.ndarray
    upper: np.ndarray
    """The bounds of each weight, which are equal if it was fixed."""
    divergent: list[str]
    """The constraints whose weights have no finite optimum."""
    _find_uncertainty: Callable[[], Uncertainty] = field(kw_only=True)
    _find_provenance: Callable[[], Provenance] = field(kw_only=True)
    _find_sampling_error: Callable[[], SamplingError] = field(kw_only=True)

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
    def k(self) -> int:
        """The number of constraints that were free to vary."""
        return int(np.sum(self.lower < self.upper))

    @property
    def rank(self) -> int:
        """How many combinations of those weights the data determine. Below `k`, some constraints are redundant."""
        return self.uncertainty.rank

    @property
    def bias_params(self) -> pd.DataFrame | None:
        """Constraint, Mu and Sigma of a Gaussian prior. For any other, see `prior`."""
        if not isinstance(self.prior, Gaussian):
            return None
        return pd.DataFrame({"Constraint": self.fitted_weights.index, "Mu": self.prior.mu, "Sigma": self.prior.sigma})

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
        return pd.DataFrame(columns | {"note": self.uncertainty.notes})

    def summary(self, level: float = 0.95) -> Report:
        """The weights with standard errors and intervals, the fit, and whatever needs care in reading them."""
        notes = [f"Deviance {self.deviance:.4f}; rank {self.rank} of k = {self.k}; {level * 100:g}% intervals."]
        idle = [group[0] for group in self.uncertainty.ridges if len(group) == 1]
        if idle:
            notes.append(f"These constraints never tell candidates apart in the observed tableaux: {listed(idle, 60)}.")
        for group in self.uncertainty.ridges:
            if len(group) > 1:
                choice = (
                    "of the weights that fit equally well, these are the least"
                    if self.prior is None
                    else "the prior decides"
                )
                notes.append(f"The data cannot tell apart {listed(group, 60)}: {choice}.")
        if self.prior is not None:
            notes.append("Standard errors include the prior, so they describe the posterior.")
        if self.is_fractional:
            notes.append("The frequencies are fractional, but standard errors and tests take them for counts.")
        return Report(self._title(), self.intervals(level), notes + self._sampling_error.notes() + self._cautions())

    def plot(self, ax: Any = None, *, level: float = 0.95) -> Any:
        """Plot the weights with their intervals, and return the axes."""
        from maxent_jax.display.plots import plot_weights

        return plot_weights(self.intervals(level), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, which `load_model` reads back. A failed write leaves an existing file whole."""
        write_model(path, self.to_record())

    def to_record(self) -> dict[str, Any]:
        """Everything that `save` stores, as plain dicts and lists."""
        return {name: getattr(self, name) for name in _PLAIN} | {
            "weights": self.fitted_weights.to_dict(),
            "points": self.points,
            "prior": None if self.prior is None else prior_record(self.prior),
            "lower": self.lower.tolist(),
            "upper": self.upper.tolist(),
            "divergent": self.divergent,
            "uncertainty": asdict(self.uncertainty),
            "provenance": asdict(self.provenance),
            "sampling_error": self.sampling_error,
            "loglik_error": self.loglik_error,
        }

    def _title(self) -> str:
        fit = f"loglik {self.loglik:.4f}, k = {self.k}, n = {self.n:.10g}"
        return f"{self.name}: {self.grammar}, {describe_prior(self.prior)}; {fit}"

    def _cautions(self) -> list[str]:
        cautions = [] if self.converged else ["The fit did not converge."]
        if self.divergent:
            cautions.append(f"These weights have no finite optimum: {listed(self.divergent, 60)}.")
        if self.starts > 1:
            cautions.append(f"The optimum may be local: {self.starts_at_best} of {self.starts} starts reached it.")
        return cautions

    def report(self) -> Report:
        return Report(self._title(), self.weights.to_frame(), self._cautions())


@lru_cache(maxsize=16)
def _constraint_index(names: tuple[str, ...]) -> pd.Index:
    """Making this takes pandas a twentieth of a small fit's time."""
    return pd.Index(list(names), name="constraint")


def weight_series(values: Any, names: Any) -> pd.Series:
    """Weights indexed by constraint."""
    return pd.Series(np.asarray(values, float), _constraint_index(tuple(names)).copy(), name="weight")


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote. Loading never runs code."""
    record = read_model(path)
    try:
        weights = weight_series(list(record["weights"].values()), record["weights"])
        stored = record["uncertainty"]
        uncertainty = Uncertainty(**stored | {"std_errors": list(map(float, stored["std_errors"]))})
        provenance = Provenance(**record["provenance"])
        lower, upper = (np.array(record[name], float) for name in ("lower", "upper"))
        lengths = {*map(len, (weights, lower, upper, uncertainty.std_errors, uncertainty.notes, provenance.columns))}
        if len(lengths) > 1 or not np.isfinite(weights).all():
            raise ValueError("its weights do not match the rest")
        return Model(
            **{name: kind(record[name]) for name, kind in _PLAIN.items()},
            weights=weights,
            points=record["points"],
            prior=None if record["prior"] is None else prior_from_record(record["prior"]),
            lower=lower,
            upper=upper,
            divergent=list(record["divergent"]),
            _find_uncertainty=partial(replace, uncertainty),
            _find_provenance=partial(replace, provenance),
            _find_sampling_error=partial(SamplingError, float(record["sampling_error"]), float(record["loglik_error"])),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is a damaged model ({error!r}). Fit and save it again.") from error
