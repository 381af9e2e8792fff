"""The offsets of speakers or words, with their intervals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from maxent_jax.display.cells import label
from maxent_jax.display.plots.style import (
    GREY,
    MANY_MARKS,
    MARKERS,
    PALETTE,
    ROW_POINTS,
    as_typed,
    height_in_points,
    is_narrow,
    legend_above,
    new_axes,
    short_name,
)

_MOST_NAMED = 120


def plot_offsets(table: pd.DataFrame, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot a row for each value, ordered by the first constraint's offsets. The rows are named if there is room.

    `table` has offset, lower and upper, and is indexed by each value and, within it, each constraint.
    """
    values, constraints = (table.index.unique(level) for level in (0, 1))
    offsets, lower, upper = (table[name].to_numpy().reshape(len(values), -1) for name in ("offset", "lower", "upper"))
    order, rows = np.argsort(-offsets[:, 0], kind="stable"), np.arange(len(values))
    height = 1.3 + max(len(values), 6) * (0.1 + 0.04 * len(constraints))
    ax = new_axes(ax, width, height if len(values) <= _MOST_NAMED else None)
    is_named = len(values) * ROW_POINTS <= height_in_points(ax)
    for k, name in enumerate(constraints):
        y = rows + 0.6 * ((k + 0.5) / len(constraints) - 0.5)
        style: dict[str, Any] = {"color": PALETTE[k % len(PALETTE)], "rasterized": len(table) > MANY_MARKS}
        ax.hlines(y, lower[order, k], upper[order, k], linewidth=1, alpha=1 if is_named else 0.25, **style)
        ax.plot(
            offsets[order, k],
            y,
            MARKERS[k % len(MARKERS)],
            markersize=4 if is_named else 1.5,
            label=f" {short_name(name, ax)}",
            **style,
        )
    names = [short_name(value, ax) for value in values[order]] if is_named else []
    ax.set_yticks(rows[: len(names)], names, fontsize=8, **as_typed())
    ax.tick_params(axis="y", length=0)
    ax.set_ylim(len(values) - 0.3, -0.7)
    ax.set_ylabel(label(table.index.names[0]) + ("" if is_named else f" ({len(values):,} values)"), **as_typed())
    ax.set_xlabel("Offset to the weight")
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    legend_above(ax, 1 if is_narrow(ax) else 3, handlelength=0.8)
    return ax
