"""Plots as the bytes of image files."""

import io
from os import PathLike
from pathlib import Path

import matplotlib as mpl
from matplotlib.axes import Axes

from maxent_jax.errors import InputError

_FORMATS = ("png", "pdf", "svg", "jpg", "jpeg", "tif", "tiff")
_PRINT_DPI = 300
_MOST_PIXELS = 12_000  # On the longer side, so that a plot of hundreds of constraints stays easy to open.


def image_format(path: str | PathLike[str]) -> str:
    """The format that a file's name asks for. Call it before long work, to refuse a bad name early."""
    suffix = Path(path).suffix[1:].lower()
    if suffix not in _FORMATS:
        endings = ", ".join(f".{name}" for name in _FORMATS)
        raise InputError(f"Cannot tell what kind of picture to write to {path}. End its name in one of {endings}.")
    return suffix


def image_bytes(ax: Axes, path: str | PathLike[str]) -> bytes:
    """The figure that holds these axes, in the format that the file's name asks for. Nothing is written."""
    figure = ax.figure.figure  # The second step leads from a subfigure to the whole.
    dpi = min(_PRINT_DPI, _MOST_PIXELS / max(figure.get_size_inches()))
    image = io.BytesIO()
    with mpl.rc_context({"pdf.fonttype": 42}):  # Publishers refuse the default, Type 3 fonts.
        figure.savefig(image, format=image_format(path), dpi=dpi)
    return image.getvalue()
