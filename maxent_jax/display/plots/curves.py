"""Weights as they change, a line a constraint."""

from collections.abc import Callable, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from maxent_jax.display.plots.style import (
    FAINT,
    GREY,
    PALETTE,
    as_typed,
    height_in_points,
    is_narrow,
    new_axes,
    parameter_axis,
    short_name,
)

_MOST_NAMED = 12
_NAME_POINTS = 13  # The height that a name needs.
_MOST_POINTS = 1000  # Along one line: more than a printed figure can resolve.


def plot_path(weights: pd.DataFrame, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot each weight against a parameter of the prior. Of more than 12, only the largest are named.

    Parameters
    ----------
    weights
        A column a constraint, indexed by the parameter in any order. The index's name labels the axis.
    ax, width
        Where to draw; by default, a new figure of this width in inches.
    """
    ax = new_axes(ax, width)
    x = parameter_axis(ax, "x", weights.index.name, weights.index.to_numpy(float))
    points = np.argsort(x, kind="stable")[_thinned(len(x))]
    _named_lines(ax, x[points], weights.iloc[points].to_numpy(float), list(weights.columns))
    ax.set_ylabel("Weight")
    return ax


def plot_learning(
    weights: ArrayLike,
    constraints: Sequence[str],
    ax: Axes | None = None,
    *,
    steps: ArrayLike | None = None,
    quantity: str = "Weight",
    time: str = "Step",
    runs: str = "learners",
    width: float | None = None,
) -> Axes:
    """Plot learning curves: the mean weight over learners, in a band that holds the middle 90% of them.

    Of more than 12 weights, only the largest are named and have a band, and the rest are grey.

    Parameters
    ----------
    weights
        An array (learner, step, constraint).
    constraints
        The constraints' names.
    ax, width
        Where to draw; by default, a new figure of this width in inches.
    steps
        The step at which each set of weights was recorded; by default 0, 1, 2 and so on.
    quantity, time, runs
        What the axes call the values, the steps and the learners.
    """
    ax = new_axes(ax, width)
    history = np.asarray(weights)
    points = _thinned(history.shape[1])
    x, history = points if steps is None else np.asarray(steps)[points], history[:, points]
    several = len(history) > 1

    def band(column: int) -> np.ndarray:
        return np.quantile(history[:, :, column], [0.05, 0.95], axis=0)

    _named_lines(ax, x, history.mean(axis=0), constraints, band if several else None)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel(time)
    gap = "\n" if is_narrow(ax) else " "
    ax.set_ylabel(f"{quantity}{gap}(mean and 90% of {len(history):,} {runs})" if several else quantity)
    return ax


def _thinned(count: int) -> np.ndarray:
    """Positions to draw. Half are spread in log, since most of the change often comes at the very start."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    spread = np.r_[np.linspace(1, count, _MOST_POINTS // 2), np.geomspace(1, count, _MOST_POINTS // 2)]
    return np.unique(spread.round().astype(int)) - 1


def _named_lines(
    ax: Axes, x: np.ndarray, weights: np.ndarray, names: Sequence[str], band: Callable[[int], np.ndarray] | None = None
) -> None:
    """Draw (point, constraint) weights, named at the ends of their lines so that no one has to match colours."""
    gap = _NAME_POINTS / height_in_points(ax)
    by_size = np.argsort(-np.abs(np.nan_to_num(weights)).max(axis=0), kind="stable")
    room = _MOST_NAMED if len(names) <= _MOST_NAMED else len(PALETTE)
    named, others = np.split(by_size, [int(np.clip(1 / gap, 1, room))])
    named = named[np.argsort(-weights[-1, named], kind="stable")]
    if len(others):
        ax.plot(x, weights[:, others], color=FAINT, linewidth=0.6, zorder=1, rasterized=len(others) > 100)
        ax.set_title(f"{len(others):,} smaller in grey", loc="right", fontsize="small", color=GREY)

    colours = [colour for colour, _ in zip(cycle(PALETTE), named)]
    for column, colour, dashes in zip(named, colours, cycle(["-", "--", "-.", ":"])):
        ax.plot(x, weights[:, column], color=colour, linestyle=dashes, marker="o" if len(x) == 1 else "")
        if band is not None:
            ax.fill_between(x, *band(column), color=colour, alpha=0.15, linewidth=0)
    ax.margins(x=0.01)

    bottom, top = ax.get_ylim()
    heights = _spread((np.nan_to_num(weights[-1, named]) - bottom) / (top - bottom), gap)
    for column, colour, height in zip(named, colours, heights, strict=True):
        ax.annotate(
            short_name(names[column], ax), (x[-1], weights[-1, column]), (16, height),
            textcoords=("offset points", "axes fraction"), va="center", fontsize="small",
            arrowprops={"arrowstyle": "-", "color": colour, "linewidth": 0.6, "relpos": (0, 0.5), "shrinkB": 1},
            **as_typed(),
        )  # fmt: skip


def _spread(heights: np.ndarray, gap: float) -> np.ndarray:
    """Move heights that descend within 0 to 1 until they are at least `gap` apart."""
    offsets = gap * np.arange(len(heights))
    pushed_down = np.minimum.accumulate(np.minimum(heights, 1) + offsets)
    return np.maximum(pushed_down, offsets[-1:]) - offsets
