"""Observed against predicted probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from maxent_jax.display.cells import brief_number, label
from maxent_jax.display.plots.style import (
    BLUE,
    GREY,
    MANY_MARKS,
    MARKERS,
    NARROW,
    PALETTE,
    SMALL,
    as_typed,
    figure_width,
    fit_colour_bar,
    is_narrow,
    new_axes,
    short_name,
)
from maxent_jax.errors import InputError
from maxent_jax.tableaux.vocabulary import is_unit

_WIDTH = 5.6  # Inches.
_LEAST_AREA = 5.0  # Square points: a smaller mark is lost in print.
_MOST_GROUPS = 24
_MOST_NAMES, _MOST_TRIED = 20, 150
_PLACES = np.array([(1, 0), (1, -1), (0, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (-1, -1)])

_Key = tuple[Line2D, str]


def plot_predictions(
    points: pd.DataFrame,
    r_squared: float,
    ax: Axes | None = None,
    *,
    colour: str | None = None,
    names: str | None = None,
    width: float | None = None,
) -> Axes:
    """Plot observed probabilities against predicted ones. A perfect fit lies on the diagonal.

    Parameters
    ----------
    points
        Has the columns Predicted, Observed and tokens. A point's area follows its tokens, down to a least size.
    r_squared
        To print in the corner, unless it is NaN.
    ax, width
        Where to draw; by default, a new figure of this width in inches.
    colour, names
        The columns that colour the points, and name them.
    """
    shades = None if colour is None else _as_scale(points[colour])
    groups = _groups(points, colour if shades is None else None)
    is_given, inches = ax is not None, figure_width(_WIDTH if width is None else width)
    is_below = not is_given and inches < NARROW  # In a journal's column there is no room for a legend at the side.
    per_row = 1 if len(groups) == 1 else int(np.clip(11 * inches / (5 + max(map(len, groups))), 1, 4))
    rows = 1 + (len(groups) > 1) * (1.5 + -(-len(groups) // per_row))
    height = inches * (0.95 if shades is None else 0.78) + 0.19 * rows if is_below else 0.8 * inches
    ax = new_axes(ax, width if is_given else inches, height)
    if not is_given:
        ax.figure.figure.set_layout_engine(
            "compressed", h_pad=0.07
        )  # The usual one misjudges the margins of square axes.

    crowding, most = max(1.0, len(points) / 100), points["tokens"].max()
    largest = (260 if points["tokens"].min() < most / 3 else 50) / crowding**0.4 * (0.6 if is_narrow(ax) else 1)

    def area(tokens: Any) -> np.ndarray:
        return np.maximum(largest * np.asarray(tokens) / most, _LEAST_AREA / crowding**0.15)

    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle="--", zorder=3 if crowding > 5 else 0.5)
    alpha, keys = max(0.08, 0.7 / crowding**0.3), []
    for at, (name, members) in enumerate(groups.items()):
        members = members[np.argsort(-points["tokens"].to_numpy()[members], kind="stable")]  # Small points go on top.
        own, ink, marker = points.iloc[members], PALETTE[at % len(PALETTE)], MARKERS[at % len(MARKERS)]
        face = "none" if at % 2 else ink  # In grey, filled against hollow is the plainest contrast.
        paint: dict[str, Any] = {"facecolors": face, "edgecolors": ink if at % 2 else "white"}
        marks = ax.scatter(
            own["Predicted"], own["Observed"], area(own["tokens"]), marker=marker, alpha=min(1, alpha * (1 + at % 2)),
            linewidths=0.8 if at % 2 else 0.3 * (crowding < 5), rasterized=len(points) > MANY_MARKS,
            **(paint if shades is None else {"c": shades[members], "cmap": "viridis", "edgecolors": GREY}),
        )  # fmt: skip
        keys.append((Line2D([], [], linestyle="", marker=marker, ms=5, color=ink, markerfacecolor=face), name))
    ticks = np.linspace(0, 1, 6)
    ax.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), aspect="equal", xticks=ticks, yticks=ticks)
    ax.set(xlabel="Predicted probability", ylabel="Observed probability")
    if not np.isnan(r_squared):
        # Below the stripe that unpooled responses make at 1, and where only a gross misfit could fall.
        ax.text(0, 0.92, f"$r^2$ = {r_squared:.3f}", va="top", fontsize=ax.xaxis.label.get_fontsize(), parse_math=True)

    sections = {"Tokens": _size_keys(points["tokens"], area, BLUE if colour is None else GREY)}
    if shades is not None:
        bar = ax.figure.colorbar(marks, ax=ax, label=label(colour), shrink=0.7)
        bar.solids.set_alpha(1)  # type: ignore[union-attr]
        fit_colour_bar(bar, ax)
    elif colour is not None:
        sections = {f"{label(colour)} ": keys} | sections
    _legends(ax, {title: keys for title, keys in sections.items() if keys}, is_below or shades is not None, per_row)
    if names is not None:
        _name_points(ax, points, points[names].tolist(), np.sqrt(area(points["tokens"])) / 2)
    return ax


def _as_scale(values: pd.Series) -> np.ndarray | None:
    """Many different numbers are shades along a scale. A file's labels are text, even if they spell numbers."""
    numbers = pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    most = _MOST_GROUPS if is_unit(str(values.name)) else len(PALETTE)  # A speaker's number is only a name.
    return numbers if np.isfinite(numbers).all() and len(set(numbers)) > most else None


def _groups(points: pd.DataFrame, colour: str | None) -> dict[str, np.ndarray]:
    """The positions of the points that have each value."""
    if colour is None:
        return {"": np.arange(len(points))}
    codes, values = pd.factorize(points[colour], use_na_sentinel=False)
    if len(values) > _MOST_GROUPS:
        raise InputError(
            f"{colour} has {len(values):,} values, and no reader could tell more than {_MOST_GROUPS} colours apart. "
            "Colour by another column, or name the points with this one."
        )
    return {_text(value) or "(blank)": np.flatnonzero(codes == at) for at, value in enumerate(values)}


def _text(value: object) -> str:
    return "" if pd.isna(value) else brief_number(value) if isinstance(value, float) else label(value)


def _size_keys(tokens: pd.Series, area: Callable[[Any], np.ndarray], ink: str) -> list[_Key]:
    """Up to three round numbers of tokens, in the range where size shows them."""
    if area(tokens.max()) < 1.2 * area(tokens.min()):
        return []
    counts = np.geomspace(max(tokens.min(), tokens.max() / 40), tokens.max(), 3)
    steps = 10 ** np.floor(np.log10(counts))
    counts = np.unique(np.round(counts / steps) * steps)
    return [
        (Line2D([], [], ls="", marker="o", ms=size**0.5, color=ink, alpha=0.7, mew=0), f"{count:,.10g}")
        for count, size in zip(counts, area(counts), strict=True)
    ]


def _legends(ax: Axes, sections: dict[str, list[_Key]], is_below: bool, per_row: int) -> None:
    """Legends one under another, outside the axes, where they can hide no data."""
    drop = 3.4 * float(ax.xaxis.label.get_fontsize()) if is_below else 0.0  # In points: past the ticks and the label.
    for title, keys in sections.items():
        if (previous := ax.get_legend()) is not None:  # Axes hold one legend, and any others as plain artists.
            ax.add_artist(previous).set_clip_on(False)
            drop += previous.get_window_extent().height * 72 / ax.figure.dpi
        handles, texts = [key for key, _ in keys], [short_name(text, ax) for _, text in keys]
        is_inline = is_below and title == "Tokens"
        if is_inline:
            texts[-1] += " tokens"
        legend = ax.legend(
            handles, texts, title=None if is_inline else title, loc="upper center" if is_below else "upper left",
            bbox_to_anchor=(0.5, 0) if is_below else (1, 1), frameon=False, fontsize=SMALL, title_fontsize=SMALL,
            bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-drop, units="points"), borderaxespad=0.1,
            ncols=(3 if is_inline else per_row) if is_below else 1 + len(keys) // 13, handletextpad=0.4,
            labelspacing=1.0 if title == "Tokens" else 0.4, columnspacing=0.8, alignment="left",
        )  # fmt: skip
        for text in [*legend.get_texts(), legend.get_title()]:
            text.set(**as_typed())


def _name_points(ax: Axes, points: pd.DataFrame, names: list, radii: np.ndarray) -> None:
    """Name the points that stray furthest, in standard errors, each in a free place beside it if there is one."""
    ax.figure.figure.draw_without_rendering()  # The layout must be settled before anything can be measured.
    predicted, observed, tokens = (points[name].to_numpy(float) for name in ("Predicted", "Observed", "tokens"))
    misfit = tokens * (observed - predicted) ** 2 / np.maximum(predicted * (1 - predicted), 1e-9)
    centres, pixels = ax.transData.transform(np.c_[predicted, observed]), radii[:, None] * ax.figure.dpi / 72
    taken, placed = [text.get_window_extent() for text in ax.texts], 0
    for at in np.argsort(-misfit, kind="stable")[:_MOST_TRIED].tolist():
        name = ax.annotate(
            short_name(_text(names[at]), ax), (predicted[at], observed[at]), (0, 0), textcoords="offset points",
            fontsize=SMALL - is_narrow(ax), in_layout=False, **as_typed(),
        )  # fmt: skip
        side = 1 if observed[at] <= predicted[at] else -1  # Away from the diagonal first.
        for x, y in side * _PLACES:
            name.set_position(tuple((radii[at] + 1.5) * np.array([x, y]) / np.hypot(x, y)))
            name.set(ha=("right", "center", "left")[x + 1], va=("top", "center", "bottom")[y + 1])
            box = name.get_window_extent()
            is_covered = ((centres + 0.7 * pixels > box.min) & (centres - 0.7 * pixels < box.max)).all(axis=1)
            is_inside = ax.bbox.contains(*box.min) and ax.bbox.contains(*box.max)
            if is_inside and not is_covered.any() and not box.count_overlaps(taken):
                taken.append(box.padded(1))
                placed += 1
                break
        else:
            name.remove()
        if placed == _MOST_NAMES:
            break
