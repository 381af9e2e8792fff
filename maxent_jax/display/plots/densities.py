"""The shape of each weight's posterior, a row a constraint."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from maxent_jax.display.plots.style import BLUE
from maxent_jax.display.plots.weights import constraint_rows

BINS = 200
HEIGHT = 0.65
"""Of each peak, in rows."""


def _density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points, and a kernel estimate whose peak is 1. It is reflected at the ends, so a bound stays a sharp edge."""
    low, first, third, high = np.quantile(draws, [0.001, 0.25, 0.75, 0.999])
    counts, edges = np.histogram(draws, BINS, (low, high))
    bandwidth = 0.9 * min(draws.std(), (third - first) / 1.34) * len(draws) ** -0.2  # Silverman's rule.
    smooth = gaussian_filter1d(counts.astype(float), max(bandwidth / (edges[1] - edges[0]), 1), mode="reflect")
    return np.linspace(low, high, BINS), smooth / smooth.max()


def plot_densities(
    table: pd.DataFrame, draws: np.ndarray, ax: Axes | None = None, *, quantity: str, width: float | None = None
) -> Axes:
    """Plot densities from draws (draw, weight), above the weights and intervals of a table as for `plot_weights`."""
    ax, shown, size = constraint_rows(ax, table["weight"], quantity, width)
    for y, column in enumerate(shown):
        if np.ptp(draws[:, column]):
            x, height = _density(draws[:, column])
            ax.fill_between(x, y, y - HEIGHT * height, facecolor=(BLUE, 0.3), edgecolor=BLUE, linewidth=0.6)
    table, rows = table.iloc[shown], np.arange(len(shown))
    ax.hlines(rows, table["lower"], table["upper"], color="black", linewidth=1.4)
    ax.plot(table["weight"], rows, "o", color="black", markerfacecolor="white", markersize=0.45 * size, zorder=3)
    return ax
