"""The options that every function that fits takes, declared and described once."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError, flag
from maxent_jax.fitting.grammars import LEAST_POINTS, choose_grammar
from maxent_jax.fitting.names import per_constraint, position, whole_number
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.table import Table

F = TypeVar("F", bound=Callable[..., Any])

_R_NAMES = {"input": "tableaux", "bias_file": "bias_input", "sigma": "sigma_values", "mu": "mu_values"}
TAKE_RANDOM = (
    "optimize_weights",
    "cross_validate",
    "tune_prior",
    "drop_constraints",
    "bootstrap_weights",
    "monte_carlo_weights",
    "sample_posterior",
)
"""The functions that allow for random effects. Any other refuses them, so that none can ignore them."""


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """
    grammar
        The framework: "maxent", "normal_maxent", "nhg" (Noisy Harmonic Grammar), "censored_nhg" or "stochastic_ot".
    constraints
        The columns to use. By default, all.
    labels
        Columns that are not constraints, such as the speaker.
    fixed
        Weights to hold constant, by name, as in ``{"Max": 0}``.
    upper_bound
        The largest weight allowed, for all constraints or for each. By default there is none.
    allow_negative_weights
        Whether weights may fall below 0, or the names of the constraints whose weights may. Ranking values always may.
    slopes
        For some numeric columns, the constraints whose weights vary with them, as in ``{"Age": ["Max"]}``.
    indexed
        For some columns, the constraints that get a copy for each value, as in ``{"Input": ["Max"]}``.
    indexed_prior
        The prior of those copies, if not the general one.
    random
        Random effects: for some columns, the constraints whose weights get a Gaussian offset for each value, as in
        ``{"Speaker": ["Max"]}``. It needs the grammar "maxent". A function that cannot allow for them refuses them.
    correlated
        Whether one column's offsets may be correlated.
    starts
        How many starting points to try where the likelihood or the prior can have several optima. By default,
        usually 16.
    points
        How many quasi-Monte Carlo points a noisy grammar uses for tableaux of more than two candidates. More are
        slower, and leave less `sampling_error`.
    seed
        Fixes whatever is random, as ``set.seed`` does in R.
    """

    grammar: str = "maxent"
    constraints: Sequence[str] | None = None
    labels: Sequence[str] = ()
    fixed: Mapping[str, float] | None = None
    upper_bound: Any = None
    allow_negative_weights: bool | Sequence[str] = False
    slopes: Mapping[str, Sequence[str]] | None = None
    indexed: Mapping[str, Sequence[str]] | None = None
    indexed_prior: Prior | None = None
    random: Mapping[str, Sequence[str]] | None = None
    correlated: bool = False
    starts: int | None = None
    points: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least in (("starts", 1), ("points", LEAST_POINTS), ("seed", 0)):
            if (value := getattr(self, name)) is not None or name == "seed":
                object.__setattr__(self, name, whole_number(value, name, least))
        for name in ("slopes", "indexed", "random"):
            if (value := getattr(self, name)) is not None and not isinstance(value, Mapping):
                raise InputError(
                    f"{name} must give constraints by column, as in {{'Speaker': ['Max']}}, not {value!r:.80}."
                )
        if self.indexed_prior is not None and not self.indexed:
            raise InputError("indexed_prior has no effect without indexed. Say which constraints have copies.")
        if flag(self.correlated, "correlated") and not self.random:
            raise InputError("correlated has no effect without random. Say which constraints have offsets.")

    @property
    def label_columns(self) -> list[str]:
        """The columns that the options name as something other than constraints."""
        return list(dict.fromkeys([*as_names(self.labels or ()), *self.term_columns]))

    @property
    def term_columns(self) -> list[str]:
        """Those of them on which a weight depends."""
        return [str(name) for name in (*(self.slopes or ()), *(self.indexed or ()), *(self.random or ()))]

    @property
    def allows_negative(self) -> bool:
        """Whether every weight may fall below 0, which makes sense of violations that all do."""
        return isinstance(self.allow_negative_weights, bool | np.bool_) and bool(self.allow_negative_weights)

    def bounds(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each weight, were none of them fixed."""
        lower = np.where(self._may_be_negative(table) | choose_grammar(self.grammar).ranks_constraints, -np.inf, 0.0)
        upper = np.inf if self.upper_bound is None else self.upper_bound
        upper = per_constraint(table, upper, "upper_bound", default=np.inf)
        # A copy is bounded like its constraint, and a slope not at all.
        lower[table.own :], upper[table.own :] = lower[table.parents], upper[table.parents]
        lower[table.slopes], upper[table.slopes] = -np.inf, np.inf
        if (upper < lower).any() or np.isneginf(upper).any():
            raise InputError(
                f"upper_bound is {upper.min():g}, which no weight can meet. Raise it, or allow negative weights."
            )
        return lower, upper

    def _may_be_negative(self, table: Table) -> np.ndarray:
        given, what = self.allow_negative_weights, "allow_negative_weights"
        if isinstance(given, bool | np.bool_):
            return np.full(len(table.constraints), given)
        is_one_name = isinstance(given, str) and given in {*table.constraints, *table.short_names, *table.left_out}
        # The keys of a dict would be taken for names, whatever its values say.
        if not is_one_name and (isinstance(given, str | Mapping | pd.DataFrame) or not np.iterable(given)):
            raise InputError(
                f"{what} must be True or False, without quotes, or a list of constraints as in ['SSP'], "
                f"not {given!r:.80}."
            )
        places = [position(table, name, what) for name in as_names(given) if name not in table.left_out]
        return np.isin(np.arange(len(table.constraints)), places)


@dataclass(frozen=True, kw_only=True)
class FitAndPriorOptions(FitOptions):
    """
    mu, sigma
        A Gaussian prior, which pulls each weight towards `mu`, and the more so the smaller `sigma` is. Each is a
        number, a sequence in column order, or a dict or Series by name. `mu` defaults to 0.
        Without `sigma`, `bias_input` or `prior`, the fit is by maximum likelihood.
    bias_input
        The same prior as a table or a file of Constraint, Mu and Sigma.
    prior
        Any prior from `maxent_jax.priors`.
    """

    mu: Any = None
    sigma: Any = None
    bias_input: Any = None
    prior: Prior | None = None

    @property
    def has_prior(self) -> bool:
        return any(given is not None for given in (self.sigma, self.bias_input, self.prior))


def takes(options: type[FitOptions]) -> Callable[[F], F]:
    """Spell out a function's ``**options`` in its signature and docstring, and refuse any others."""

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        shared = [
            inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
            for field in fields(options)
            if field.name not in signature.parameters
        ]
        known = {parameter.name for parameter in own + shared}

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if unknown := keywords.keys() - known:
                name = min(unknown)
                close = difflib.get_close_matches(_R_NAMES.get(name, name), known, n=1, cutoff=0.75)
                hint = f". Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}{hint}")
            if keywords.get("random") is not None and function.__name__ not in TAKE_RANDOM:
                raise InputError(f"{function.__name__} does not take random. These do: {', '.join(TAKE_RANDOM)}.")
            return function(*arguments, **keywords)

        described = "".join(inspect.cleandoc(kind.__doc__ or "") + "\n" for kind in options.__mro__[:-1])
        checked.__doc__ = f"{inspect.getdoc(function)}\n\nOther Parameters\n----------------\n{described}"
        checked.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
        return cast(F, checked)

    return decorate
