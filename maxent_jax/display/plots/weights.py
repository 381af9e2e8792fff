"""Weights with their uncertainty, a row a constraint."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from maxent_jax.display.cells import label
from maxent_jax.display.plots.style import (
    BLUE,
    FAINT,
    GREY,
    MARKERS,
    NARROW,
    ROW_POINTS,
    SMALL,
    as_typed,
    figure_width,
    height_in_points,
    is_narrow,
    legend_above,
    new_axes,
    short_name,
)
from maxent_jax.errors import InputError

_MOST_ROWS = 500


def plot_weights(
    table: pd.DataFrame, ax: Axes | None = None, *, quantity: str = "Weight", width: float | None = None
) -> Axes:
    """Plot weights with their intervals, highest first.

    A new figure grows to hold up to 500 constraints. Where there is no room for all, those furthest from 0 are shown,
    and the axis says so. An interval that would dwarf the weights runs off the edge, with an arrowhead.

    Parameters
    ----------
    table
        Indexed by constraint: weight, lower and upper (NaN for no interval), and note. A weight with a note has a
        hollow marker, whose shape the legend explains.
    ax
        Where to draw; by default, a new figure.
    quantity
        What the axis calls the weights.
    width
        That of a new figure, in inches.
    """
    ax, shown, size = constraint_rows(ax, table["weight"], quantity, width, table["note"].nunique())
    table, y = table.iloc[shown], np.arange(len(shown))
    weights, lower, upper = (table[name].to_numpy(float) for name in ("weight", "lower", "upper"))
    notes = table["note"].fillna("").to_numpy(str)
    _intervals(ax, weights, lower, upper)
    ax.plot(weights[notes == ""], y[notes == ""], "o", color=BLUE, markersize=0.55 * size, zorder=3)
    for note, marker in zip(remarks := sorted({*notes} - {""}), cycle(MARKERS)):
        ax.plot(
            weights[notes == note], y[notes == note], marker, color=BLUE, markerfacecolor="white",
            markersize=0.55 * size, zorder=3, label=f" {label(note)}",
        )  # fmt: skip
    if remarks:
        legend_above(ax, 1 if is_narrow(ax) else 3, handlelength=0.8)
    return ax


def plot_resamples(
    weights: pd.DataFrame, ax: Axes | None = None, *, width: float | None = None, rows: str = "refits"
) -> Axes:
    """Plot each constraint's median weight over refits, with the middle 50% and 95%, laid out as in `plot_weights`.

    Parameters
    ----------
    weights
        A row a refit and a column a constraint.
    ax
        Where to draw; by default, a new figure.
    width
        That of a new figure, in inches.
    rows
        What the legend calls the rows.
    """
    if weights.empty:
        raise InputError("There are no refitted weights to plot. Ask for at least one simulation.")
    quantiles = weights.quantile([0.025, 0.25, 0.5, 0.75, 0.975])
    ax, shown, size = constraint_rows(ax, quantiles.loc[0.5], "Weight", width, 3)
    lowest, low, median, high, highest = quantiles.to_numpy(float)[:, shown]
    y = np.arange(len(shown))
    ax.plot(median, y, "o", color="black", markerfacecolor="white", markersize=0.55 * size, zorder=3, label="Median")
    ax.hlines(y, low, high, color=BLUE, linewidth=0.5 * size, label="50%")
    _intervals(ax, np.r_[low, high], lowest, highest, f"95% of {len(weights):,} {rows}")
    legend_above(ax, 1 if is_narrow(ax) else 3, handlelength=1.2)
    return ax


def constraint_rows(
    ax: Axes | None, weights: pd.Series, quantity: str = "Weight", width: float | None = None, keys: int = 0
) -> tuple[Axes, np.ndarray, float]:
    """Labelled axes, the position among the weights of each row from the top, and the font size that fits.

    A new figure leaves room for a legend of so many keys.
    """
    count = len(weights)
    if ax is None:
        rows = min(count, _MOST_ROWS)
        is_column = figure_width(width) < NARROW
        size, margins = 10.0 if rows <= 25 and not is_column else SMALL, 0.6 + 0.17 * keys if is_column else 1.1
        ax = new_axes(None, width, margins + max(rows, 3) * size * (1.9 if rows <= 25 else 1.3) / 72)
    else:
        ax = new_axes(ax, width)
        rows = min(count, max(1, int(height_in_points(ax) / ROW_POINTS)))
        size = min(SMALL if is_narrow(ax) else 10.0, height_in_points(ax) / max(rows, 1) / 1.2)
    values = weights.to_numpy(float)
    shown = np.argsort(-np.abs(values), kind="stable")[:rows]
    shown = shown[np.argsort(-values[shown], kind="stable")]

    ax.set_yticks(np.arange(rows), [short_name(name, ax) for name in weights.index[shown]], fontsize=size, **as_typed())
    ax.set_ylim(rows - 0.3, -0.7)
    ax.tick_params(axis="y", length=0)
    ax.tick_params(axis="x", top=rows > 60, labeltop=rows > 60)
    ax.set_xlabel(quantity if rows == count else f"{quantity} (the {rows} largest of {count:,})")
    ax.grid(axis="both" if rows > 25 else "y", color=FAINT, linewidth=0.4, linestyle=":")
    ax.set_axisbelow(True)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    return ax, shown, size


def _intervals(ax: Axes, inside: np.ndarray, lower: np.ndarray, upper: np.ndarray, name: str = "") -> None:
    """Draw an interval on each row, on an axis that takes in 0, the points `inside`, and all but huge intervals."""
    inside = np.append(inside[np.isfinite(inside)], 0.0)
    reach = 2 * (np.ptp(inside) or 1.0)
    left, right = inside.min() - reach, inside.max() + reach
    ends = np.r_[inside, lower[lower >= left], upper[upper <= right]]
    margin = 0.06 * (np.ptp(ends) or 1.0)
    left, right = ends.min() - margin, ends.max() + margin
    y = np.arange(len(lower))
    ax.hlines(y, np.maximum(lower, left), np.minimum(upper, right), color=BLUE, linewidth=1.2, label=name)
    for edge, cut, marker in ((left, lower < left, "<"), (right, upper > right, ">")):
        if cut.any():
            ax.plot(np.full(cut.sum(), edge), y[cut], marker, color=BLUE, markersize=4)
    ax.set_xlim(left - margin / 4, right + margin / 4)
