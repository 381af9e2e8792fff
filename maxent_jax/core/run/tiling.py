"""Cut a batch into tiles: one lane's settings and priors for one compiled call."""

import math
from typing import NamedTuple

from maxent_jax.core.run.placement import Placement, Work

MAX_TOKEN_ROWS, MAX_PRIORS, MAX_FITS = 64, 256, 512
TILE_FLOATS = 2**15
LEAST_TILE_SECONDS = 0.01
"""Beside this much work, the cost of a call does not matter."""


class Sizes(NamedTuple):
    """Something about each of a tile's three kinds of row."""

    tokens: int
    settings: int
    priors: int


class Tiling(NamedTuple):
    """The settings and priors in a tile, the padded rows that hold them, and the most fits that it has room for."""

    settings: int
    priors: int
    room: Sizes
    capacity: int


def _power_of_two(size: float) -> int:
    return 1 << max(0, math.ceil(math.log2(size)))


def cut(rows: Sizes, floats: Sizes, work: Work, placement: Placement) -> Tiling:
    """For a batch with this many rows, each of this many floats. Settings may all share one row of tokens."""
    _, settings, priors = rows
    capacity = min(MAX_FITS, _power_of_two(placement.items_in_a_call(work)))
    tokens = max(1, min(MAX_TOKEN_ROWS, capacity, max(TILE_FLOATS // floats.tokens, min(5, capacity // 16))))
    room = Sizes(
        tokens,
        max(tokens, min(capacity, TILE_FLOATS // floats.settings)),
        max(1, min(MAX_PRIORS, capacity, TILE_FLOATS // floats.priors)),
    )
    lanes = placement.lanes
    stretches = min(priors, max(math.ceil(priors / room.priors), lanes // settings))
    if placement.width == 1 and work.seconds > 1e-4 and settings < 4 * lanes and priors >= 8 * lanes:
        stretches = max(stretches, lanes // math.gcd(settings, lanes))  # Even shares are worth a few more cold starts.
    p = math.ceil(priors / stretches)
    groups = math.ceil(settings / min(room.settings if rows.tokens == 1 else tokens, capacity // p))
    s = math.ceil(settings / (math.ceil(groups / lanes) * lanes)) if stretches == 1 else 1
    if placement.width == 1 and p * work.seconds > LEAST_TILE_SECONDS:  # Smaller tiles may share out more evenly.
        s = min(range(s, 0, -1), key=lambda s: s * math.ceil(math.ceil(settings / s) * stretches / lanes))
    if placement.width == 1:  # The shapes depend on the data alone, so no other batch compiles again.
        return Tiling(s, p, room, capacity)
    # Thousands of lanes cannot afford that padding.
    room = Sizes(1 if rows.tokens == 1 else _power_of_two(s), _power_of_two(s), _power_of_two(p))
    return Tiling(s, p, room, room.settings * room.priors)
