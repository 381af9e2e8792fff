"""Rough costs, from shapes alone. They choose layouts and devices, and never what counts as converged."""

from typing import NamedTuple


class Cost(NamedTuple):
    """What a likelihood takes."""

    evaluation: float
    """Seconds on one CPU core for its value and gradient."""
    curvature: float
    """The same for its curvature."""
    floats: int
    """How many numbers either holds in memory at once, apart from the curvature itself."""
    full_rows: int | None = None
    """How many rows of the curvature are stored in full, if not all."""
