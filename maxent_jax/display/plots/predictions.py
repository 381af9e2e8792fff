"""Observed against predicted probabilities."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from maxent_jax.display.plots.style import BLUE, GREY, MANY_MARKS, new_axes
from maxent_jax.errors import InputError


def plot_predictions(predictions: pd.DataFrame, totals: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot each candidate's observed probability against its predicted one. A perfect fit lies on the diagonal.

    Parameters
    ----------
    predictions
        Has the columns Predicted and Observed. Candidates whose Observed is NaN are left out.
    totals
        For each row, the tokens of its tableau. A point's area grows with their logarithm.
    ax
        Where to draw; by default, a new figure.
    """
    predicted, observed = (predictions[name].to_numpy(float) for name in ("Predicted", "Observed"))
    tokens = np.asarray(totals, float)
    shown = np.flatnonzero(np.isfinite(observed) & (tokens > 0))
    if not len(shown):
        raise InputError("No tableau has observations to plot against the predictions. Give some frequencies above 0.")
    shown = shown[np.argsort(-tokens[shown], kind="stable")]  # Small points go on top of large ones.
    predicted, observed, tokens = predicted[shown], observed[shown], tokens[shown]

    ax = new_axes(ax, 5.6, 4.6)
    crowding = max(1.0, len(shown) / 200)
    largest = max(12.0, 110 / crowding**0.4)

    def area(count: np.ndarray) -> np.ndarray:
        return largest * np.maximum(np.log1p(count) / np.log1p(tokens[0]), 0.05)

    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--", zorder=3)
    ax.scatter(
        predicted, observed, s=area(tokens), color=BLUE, alpha=max(0.08, 0.6 / crowding**0.35),
        linewidths=0.6 if crowding < 5 else 0, rasterized=len(shown) > MANY_MARKS,
    )  # fmt: skip
    ax.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04), aspect="equal")
    ax.set(xlabel="Predicted probability", ylabel="Observed probability")

    if tokens[0] > tokens[-1]:
        examples = np.unique([float(f"{count:.1g}") for count in np.geomspace(tokens[-1], tokens[0], 3)])
        keys = [Line2D([], [], ls="", marker="o", ms=size**0.5, color=BLUE, alpha=0.6) for size in area(examples)]
        names = [f"{count:,.0f}" if count >= 1 else f"{count:g}" for count in examples]
        ax.legend(
            keys, names, title="Tokens in\nthe tableau", loc="upper left", bbox_to_anchor=(1, 1), frameon=False,
            fontsize="small", title_fontsize="small", labelspacing=0.9,
        )  # fmt: skip
    return ax
