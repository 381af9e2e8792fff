"""How well each setting of a prior does."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from maxent_jax.display.cells import brief_number, is_number, label, typeset
from maxent_jax.display.headings import parameter_setting
from maxent_jax.display.plots.style import (
    BLUE,
    MANY_MARKS,
    RED,
    as_typed,
    fit_colour_bar,
    is_narrow,
    legend_above,
    new_axes,
    parameter_axis,
)

_FEW_POINTS = 40  # Up to this many, each has a marker.
_FEW_CELLS = 6  # Up to this many along a side of a heat map, each has its own tick.
_STAR: dict[str, Any] = {
    "marker": "*",
    "markersize": 12,
    "markerfacecolor": "white",
    "color": "black",
    "linestyle": "",
    "zorder": 4,
}


def plot_scores(
    scores: pd.DataFrame,
    parameters: Sequence[str],
    test_tokens: float,
    training_tokens: float,
    ax: Axes | None = None,
    *,
    width: float | None = None,
) -> Axes:
    """Plot cross-validated fit per token, with the best grid point marked.

    If one parameter varies, held-out and training fit are drawn against it, with the standard error of the best. If
    two vary over a full grid, held-out fit is a heat map. Anything else is drawn against the row number of `scores`.

    Parameters
    ----------
    scores
        A row a grid point, in any order: mean_ll_test, mean_ll_training, se_ll_test and the parameters.
    parameters
        The columns that hold the prior's parameters. A cell is a number, or a tuple with one for each constraint.
    test_tokens, training_tokens
        The mean tokens in a fold's held-out and training data.
    ax, width
        Where to draw; by default, a new figure of this width in inches.
    """
    ax = new_axes(ax, width)
    narrow = is_narrow(ax)
    held_out = scores["mean_ll_test"].to_numpy(float) / test_tokens
    training = scores["mean_ll_training"].to_numpy(float) / training_tokens
    best = int(np.argmax(np.where(np.isnan(held_out), -np.inf, held_out)))
    error = float(scores["se_ll_test"].iloc[best]) / test_tokens

    varying = _varying(scores, parameters, held_out)
    setting = parameter_setting({name: values[best] for name, values in varying.items()})
    if len(varying) == 2 and _fills_grid(*varying.values()):
        x, y = _heat_map(ax, varying, held_out)
        spread = f" ± {error:.2g}" if np.isfinite(error) else ""
        name = f"Best: {typeset(f'{held_out[best]:.4g}')}{spread}" + ("\n" if narrow else " ") + f"at {setting}"
        ax.plot(x[best], y[best], label=name, clip_on=False, **_STAR)
        legend_above(ax, 1)
        return ax

    if len(varying) == 1:
        x = parameter_axis(ax, "x", *next(iter(varying.items())))
    else:
        x, setting = np.arange(len(scores)), f"row {best}"
        ax.set_xlabel("Prior (row of the scores)")
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    joined = len(varying) == 1
    _curve(ax, x, training, joined, label="Training", color=BLUE, marker="^", linestyle="--")
    _curve(ax, x, held_out, joined, label="Held out", color=RED, marker="o", linestyle="-")
    ax.errorbar(x[best], held_out[best], yerr=error, capsize=3, label=f"Best ± SE: {setting}", **_STAR)
    ax.set_ylabel("Log likelihood per token")
    ax.ticklabel_format(axis="y", useOffset=False)
    legend_above(ax, 1 if narrow else 3)
    return ax


def plot_tuning(
    curve: pd.Series, best_x: float, best_score: float, ax: Axes | None = None, *, width: float | None = None
) -> Axes:
    """Plot a criterion against a prior's parameter, with the chosen value marked.

    Parameters
    ----------
    curve
        Scores, higher for better, indexed by the parameter. Its name and its index's name label the axes.
    best_x, best_score
        The chosen value and its score, which need not be among the curve's points.
    ax, width
        Where to draw; by default, a new figure of this width in inches.
    """
    ax = new_axes(ax, width)
    x = parameter_axis(ax, "x", curve.index.name, np.append(curve.index.to_numpy(float), best_x))
    _curve(ax, x[:-1], curve.to_numpy(float), True, color=RED, marker="o", linestyle="-")
    if curve.index.name == "step":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    ax.plot(x[-1], best_score, label=f"Best: {parameter_setting({curve.index.name or 'x': best_x})}", **_STAR)
    ax.set_ylabel("Score" if curve.name is None else label(curve.name), **as_typed())
    ax.ticklabel_format(axis="y", useOffset=False)
    legend_above(ax, 1)
    return ax


def _varying(scores: pd.DataFrame, parameters: Sequence[str], held_out: np.ndarray) -> dict[str, np.ndarray]:
    """The parameters that vary, or none if they cannot serve as axes."""
    varying = {}
    for name in parameters:
        distinct = scores[name].unique()
        if len(distinct) > 1:
            if not all(is_number(value) and value > -np.inf for value in distinct):
                return {}
            varying[name] = scores[name].to_numpy(float)
    if varying:
        # Priors of different families can share their parameters' values. A point that is only repeated is harmless.
        spread = pd.Series(held_out).groupby(list(varying.values())).std()
        if (spread > 1e-6).any():
            return {}
    return varying


def _fills_grid(first: np.ndarray, second: np.ndarray) -> bool:
    rows, columns = (np.unique(values, return_inverse=True)[1] for values in (first, second))
    return len(np.unique(rows * len(columns) + columns)) == (rows.max() + 1) * (columns.max() + 1)


def _curve(ax: Axes, x: np.ndarray, y: np.ndarray, joined: bool, *, marker: str, linestyle: str, **style: Any) -> None:
    order, few = np.argsort(x, kind="stable"), len(x) <= _FEW_POINTS
    ax.plot(
        x[order], y[order], marker=marker if few or not joined else "", linestyle=linestyle if joined else "",
        markersize=4 if len(x) <= 500 else 2, markeredgewidth=0, rasterized=not joined and len(x) > MANY_MARKS, **style,
    )  # fmt: skip


def _heat_map(ax: Axes, varying: dict[str, np.ndarray], held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Draw the map, and return each grid point's place on it."""
    y, x = (parameter_axis(ax, which, *item) for which, item in zip("yx", varying.items(), strict=True))
    (ys, rows), (xs, columns) = np.unique(y, return_inverse=True), np.unique(x, return_inverse=True)
    for axis, places, values in zip((ax.yaxis, ax.xaxis), (y, x), varying.values(), strict=True):
        ticks, first = np.unique(places, return_index=True)
        if len(ticks) <= _FEW_CELLS:
            axis.set_ticks(ticks, [brief_number(value).replace("inf", "∞") for value in values[first]], **as_typed())
            axis.set_ticks([], minor=True)
    cells = np.full((len(ys), len(xs)), np.nan)
    cells[rows, columns] = held_out
    # The worst corner of a grid is often far below the rest, and would use up the colours that the best region needs.
    finite = held_out[np.isfinite(held_out)]
    floor = np.quantile(finite, 0.2, method="lower") if len(finite) else None
    mesh = ax.pcolormesh(_edges(ax.xaxis, xs), _edges(ax.yaxis, ys), cells, cmap="viridis", vmin=floor, rasterized=True)
    extend = "min" if (finite < floor).any() else "neither"
    bar = ax.figure.colorbar(mesh, ax=ax, label="Held-out log likelihood\nper token", extend=extend)
    fit_colour_bar(bar, ax)
    bar.ax.ticklabel_format(axis="y", useOffset=False)
    return x, y


def _edges(axis: Axis, centres: np.ndarray) -> np.ndarray:
    """Borders halfway between the centres, as the axis measures distance."""
    scale = axis.get_transform()
    places = scale.transform(centres)
    padded = np.r_[2 * places[0] - places[1], places, 2 * places[-1] - places[-2]]
    return scale.inverted().transform((padded[:-1] + padded[1:]) / 2)
