"""The colours, axes and text that all the plots share."""

from os import PathLike
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from maxent_jax.display.cells import is_number, label
from maxent_jax.display.headings import parameter_name
from maxent_jax.errors import InputError

# Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on paper.
BLUE, RED = "#0072B2", "#D55E00"
PALETTE = (BLUE, RED, "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
GREY, FAINT = "#555555", "#C8C8C8"

MARKERS = "os^DvPX*"
"""Shapes tell groups apart where colours cannot. There is one more than colours, so their pairs seldom repeat."""

NARROW = 4.5  # Inches: a figure for one column of two.
SMALL = 8.0  # Points: the least type that journals take.
ROW_POINTS = 8.5  # The least height in which a name can be read.
MANY_MARKS = 5000
"""Past this many, marks are drawn as pixels even in a PDF, which would otherwise be huge and slow to open."""

_LONGEST_NAME, _LONGEST_IN_COLUMN = 40, 26


def new_axes(ax: Axes | None, width: float | None = None, height: float | None = None) -> Axes:
    """The caller's axes, or those of a new figure of this size in inches. A narrow one has smaller type."""
    if isinstance(ax, str | PathLike):
        raise InputError(f"A plot takes axes, not a file's name. To save it, use .plot().figure.savefig({str(ax)!r}).")
    if ax is not None:
        if not isinstance(ax, Axes):
            raise InputError(f"ax must be matplotlib's axes, not {ax!r:.80}. Name the other options, as in width=3.3.")
        if width is not None:
            raise InputError("width is for a new figure, and ax has its size already. Give one of the two.")
        return ax
    import matplotlib.pyplot as plt

    width = figure_width(width)
    _, made = plt.subplots(figsize=(width, height or max(0.65 * width, min(0.85 * width, 3))), layout="constrained")
    made.spines[["top", "right"]].set_visible(False)
    if width < NARROW:
        made.tick_params(labelsize=SMALL)
        for axis in (made.xaxis, made.yaxis):
            axis.label.set_fontsize(SMALL + 1)
    return made


def figure_width(width: float | None) -> float:
    """In inches."""
    if width is not None and not (is_number(width) and 2 <= width <= 50):
        raise InputError(f"width is in inches, from 2 to 50, such as 3.3 for a journal's column, not {width!r:.80}.")
    return 6.4 if width is None else width


def height_in_points(ax: Axes) -> float:
    return ax.bbox.height * 72 / ax.figure.dpi


def is_narrow(ax: Axes) -> bool:
    """Whether the axes are a panel or fit one column of a journal page."""
    return ax.bbox.width < 0.775 * NARROW * ax.figure.dpi  # Axes start as this share of their figure.


def as_typed() -> dict[str, Any]:
    """Text properties under which a label is never a formula, and falls back on a font that has the IPA."""
    return {"parse_math": False, "usetex": False, "fontfamily": [*mpl.rcParams["font.family"], "DejaVu Sans"]}


def short_name(name: object, ax: Axes | None = None) -> str:
    """A name that leaves room for the plot. It loses its middle, since related constraints often differ at the end."""
    longest = _LONGEST_NAME if ax is None or not is_narrow(ax) else _LONGEST_IN_COLUMN
    text, half = label(name), longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def legend_above(ax: Axes, columns: int, **options: Any) -> None:
    """A legend where it can hide no data. Over narrow axes it may need the room above the ticks' names too."""
    options["loc"], x = ("lower right", 1) if is_narrow(ax) else ("lower left", 0)
    legend = ax.legend(
        bbox_to_anchor=(x, 1), ncols=columns, frameon=False, fontsize="small", borderaxespad=0.2,
        columnspacing=1.0, handletextpad=0.5, **options,
    )  # fmt: skip
    for key in legend.get_lines():
        key.set_markersize(max(key.get_markersize(), 4))
    for text in legend.get_texts():
        text.set(**as_typed())


def fit_colour_bar(bar: Any, ax: Axes) -> None:
    """Give a colour bar the type of the axes beside it."""
    size = ax.xaxis.label.get_fontsize()
    bar.ax.yaxis.label.set(fontsize=size, **as_typed())
    bar.ax.tick_params(labelsize=float(size) - 1)


def parameter_axis(ax: Axes, which: str, name: object, values: np.ndarray) -> np.ndarray:
    """Set up the "x" or "y" axis for a prior's parameter, and return the values' places on it.

    The axis is logarithmic if the values are positive and far apart. Infinity has a tick just past the others.
    """
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_label_text("" if name is None else parameter_name(name), **as_typed())
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (1.0, 1.0)
    logarithmic = low > 0 and high >= 20 * low
    if logarithmic:
        ax.set(**{f"{which}scale": "log"})
        roomy = high <= 300 * low and (which == "y" or not is_narrow(ax))
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if roomy else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())
    if not np.isposinf(values).any():
        return values
    beyond = high * (high / low) ** 0.15 if logarithmic else high + 0.15 * (high - low or abs(high) or 1.0)
    ticks = axis.get_major_locator().tick_values(low, high) if high > low else finite[:1]
    ticks = [tick for tick in ticks if low <= tick <= high]
    axis.set_ticks([*ticks, beyond], [*(f"{tick:g}" for tick in ticks), "∞"], **as_typed())
    axis.set_ticks([], minor=True)
    return np.where(np.isposinf(values), beyond, values)
