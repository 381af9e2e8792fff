"""Fit the temperature at which given weights best predict new data."""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from maxent_jax.core.solver.tolerance import fit_tolerance
from maxent_jax.errors import DivergenceWarning, FitWarning, InputError, warn
from maxent_jax.fitting.grammars import log_likelihoods
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.problem import Problem
from maxent_jax.results.given_weights import weighted_table
from maxent_jax.results.temperature import Temperature

_GRID = np.linspace(-20, 20, 81)
"""The asinh of the largest effect of one weight on harmony: even in log away from 0, and out to 2e8."""
_ROUNDS, _POINTS = 12, 9
"""Each round narrows the bracket fourfold, so the last is as narrow as a maximum can be found from values."""


def fit_temperature(
    tableaux: Any,
    model: Any,
    *,
    level: float = 0.95,
    grammar: str | None = None,
    constraints: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    points: int | None = None,
) -> Temperature:
    """Find the temperature at which a grammar best predicts the observations, such as wug-test responses.

    As in `predict_probabilities`, the temperature divides the weights and leaves any noise as it is. The result can
    always be passed to that function. A warning says if it is negative (the data run against the grammar), infinite
    (the grammar does no better than weights of 0), or stands for the limit of 0 (the data are categorical).

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    model
        A model, which brings its grammar and constraints; or weights, in column order or by name.
    level
        The coverage of the result's `interval`, which takes the weights as known.
    grammar, constraints, labels, points
        As for `optimize_weights`.

    Returns
    -------
    Temperature
        Its `temperature` is above 1 if the observations are more even than the grammar predicts.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tableaux = mx.datasets.french_onsets()
    >>> round(mx.fit_temperature(tableaux, 2 * mx.optimize_weights(tableaux).weights).temperature, 4)
    2.0
    """
    if not isinstance(level, int | float | np.number) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as in 0.95, not be {level!r:.80}.")
    table, weights, grammar, points = weighted_table(tableaux, model, grammar, constraints, labels, points)
    problem = Problem.of(table, FitOptions(grammar=grammar, constraints=table.constraints, points=points))
    unit = 1 / (np.max(np.abs(weights) * problem.compiled.data.scale[: len(weights)], initial=0) or 1)

    def loglik(inverse: np.ndarray) -> np.ndarray:
        values = log_likelihoods(problem.compiled, problem.grammar, inverse[:, None] * weights)
        return np.where(np.isnan(values), -np.inf, values)

    # Under NHG the noise does not scale with the weights, so this is no one-weight fit; a search serves all grammars.
    inverse = unit * np.sinh(_GRID)
    values = loglik(np.append(inverse, 1))
    best, value, note = _choose(inverse, values[:-1], loglik)
    floor = value - NormalDist().inv_cdf((1 + level) / 2) ** 2 / 2
    interval = _interval(inverse, values[:-1], best, floor, loglik)
    return Temperature(_invert(best), float(value), float(values[-1]), grammar, note, interval, float(level))


def _invert(inverse: float) -> float:
    return float(1 / inverse) if inverse else np.inf


def _interval(
    inverse: np.ndarray, values: np.ndarray, best: float, floor: float, loglik: Callable[[np.ndarray], np.ndarray]
) -> tuple[float, float]:
    """The temperatures around the best, and of its sign, whose log likelihood is above `floor`."""
    from scipy.optimize import brentq

    def excess(point: float) -> float:
        return max(loglik(np.array([point]))[0] - floor, -1e6)  # The root finder needs finite values.

    def end(side: int) -> float:
        """The inverse temperature at which the likelihood first falls to the floor, on one side of the best."""
        outside = inverse[(side * (inverse - best) > 0) & (values < floor)][::side]
        return brentq(excess, best, outside[0], xtol=1e-300, rtol=1e-10) if len(outside) else side * np.inf

    low, high = end(-1), end(1)
    if best < 0:
        return -_invert(max(-high, 0)), _invert(low)
    return _invert(high), _invert(max(low, 0))


def _choose(
    inverse: np.ndarray, values: np.ndarray, loglik: Callable[[np.ndarray], np.ndarray]
) -> tuple[float, float, str]:
    """From the log likelihood on a grid of inverse temperatures: the best one, its value, and the warning given."""
    if np.isneginf(values.max()):
        raise InputError("The grammar gives an observed candidate no probability at any temperature. Check its row.")
    best, top = _narrow(inverse, values, loglik)
    is_best = values >= top - fit_tolerance(top)
    if is_best.all():
        raise InputError(
            "Every temperature fits these data alike, since the weights favour no candidate of an observed tableau. "
            "Check the weights."
        )
    middle, category = len(values) // 2, FitWarning
    if is_best[middle]:
        best, top = 0, values[middle]
        note = "The grammar predicts these data no better than weights of 0, so the best temperature is infinite."
    elif is_best[-1] or is_best[0]:
        row = middle + is_best[middle:].argmax() if is_best[-1] else middle - is_best[middle::-1].argmax()
        best, top, category = inverse[row], values[row], DivergenceWarning
        note = (
            f"The data push the temperature towards 0{', from below' * bool(best < 0)}, so its size means nothing, "
            "although the likelihood is at its limit."
        )
    elif best < 0:
        note = "The best temperature is negative: the data prefer the candidates that the grammar disfavours."
    else:
        return best, top, ""
    warn(note, category)
    return best, top, note


def _narrow(inverse: np.ndarray, values: np.ndarray, loglik: Callable[[np.ndarray], np.ndarray]) -> tuple[float, float]:
    """The maximum near the best point of a grid, and its value."""
    best, top = inverse[values.argmax()], values.max()
    for _ in range(_ROUNDS):
        row = int(values.argmax())
        inverse = np.linspace(inverse[max(row - 1, 0)], inverse[min(row + 1, len(values) - 1)], _POINTS)
        values = loglik(inverse)
        if values.max() > top:
            best, top = inverse[values.argmax()], values.max()
    return best, top
