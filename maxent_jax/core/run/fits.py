"""Fit every setting under every prior: cut the batch into tiles, dispatch them, and put the results in order."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.dispatch import dispatch
from maxent_jax.core.run.placement import fit_work, iteration_seconds, place
from maxent_jax.core.run.tiling import Sizes, cut
from maxent_jax.core.solver.path import Tile, follow_paths
from maxent_jax.core.solver.state import Effort, Setting, Solution


def path_order(priors: Prior) -> np.ndarray:
    """An order in which neighbours are alike: sorted, with the parameter that takes most values innermost."""
    leaves = jax.tree.leaves(priors)
    if len(leaves[0]) == 1:
        return np.zeros(1, int)
    keys = [leaf.reshape(len(leaf), -1).sum(1) for leaf in leaves]
    return np.lexsort(sorted(keys, key=lambda key: -len(np.unique(key))))


def choose_effort(grammar: Grammar, data: Tableaux, aim: float, reuse: int = 1) -> Effort:
    """How hard to work on tableaux of this shape."""
    evaluation, curvature = iteration_seconds(grammar, data)
    return Effort._make(map(np.asarray, (float(aim), float(curvature / evaluation), evaluation < 3e-5, float(reuse))))


def solve(
    grammar: Grammar,
    data: Tableaux,
    settings: Setting,
    priors: Prior,
    *,
    aim: float,
    size: int,
    is_cold: bool = False,
    reuse: int = 1,
    progress: Callable[[float], object],
) -> Solution:
    """Fit in float64, and return NumPy arrays with leading axes (setting, prior).

    Each field of `settings` has a leading axis; a shorter one has each row repeated to fill the longest. Each leaf of
    `priors` has a leading axis too. `aim` is the share of the objective's tolerance to end at, and only the first
    `size` weights are kept. Unless `is_cold`, a convex fit starts from the last. `progress` hears of finished fits.
    Under an `aim` below 1, a curvature serves at most `reuse` steps.
    """
    tokens, vectors = settings[:2], [field for field in settings[2:] if field is not None]
    count, width, order = max(map(len, [*tokens, *vectors])), len(data.scale), path_order(priors)
    work = fit_work(grammar, data, priors.convex or settings.seeds is None)
    placement = place(work, count * len(order))
    # Thousands of lanes would spend their time on copies of scalar parameters, so they keep them scalar.
    priors = priors.padded(width, keep_scalars=placement.width > 1)
    has_own_tokens = max(map(len, tokens)) > 1
    prior_floats = max(leaf[0].size for leaf in jax.tree.leaves(priors))
    floats = Sizes(len(data.is_candidate), len(vectors) * width, prior_floats)
    tiling = cut(Sizes(count if has_own_tokens else 1, count, len(order)), floats, work, placement)
    stretches = math.ceil(len(order) / tiling.priors)
    weights = np.empty((count, len(order), size))
    others = np.empty((count, len(order), len(Solution._fields) - 1))

    def contents(tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The settings (lane, setting) and priors (lane, prior) of some tiles. Short ones repeat their last."""
        group, stretch = np.divmod(tiles, stretches)
        s = np.arange(min(tiling.settings, count - group.min() * tiling.settings))
        p = np.arange(min(tiling.priors, len(order) - stretch.min() * tiling.priors))
        s, p = group[:, None] * tiling.settings + s, stretch[:, None] * tiling.priors + p
        return np.minimum(s, count - 1), order[np.minimum(p, len(order) - 1)]

    def load(tiles: np.ndarray, previous: np.ndarray | None) -> tuple[Tile, np.ndarray]:
        s, p = contents(tiles)
        start = np.zeros((len(tiles), width))
        if previous is not None:
            # Along a path, go on from the lane's last fit. A new path begins near the first fit of that tile.
            before = contents((tiles - 1) % (math.ceil(count / tiling.settings) * stretches))
            last = before[0].shape[1] * before[1].shape[1] - 1
            ends = np.where((tiles % stretches > 0)[:, None], previous[:, last, :width], previous[:, 0, :width])
            start = np.where(np.isfinite(ends), ends, 0)
        tile: Any = (
            _gather(tokens, s if has_own_tokens else s[:, :1], count, tiling.room.tokens),
            _gather(vectors, s, count, tiling.room.settings),
            jax.tree.map(lambda leaf: _gather([leaf], p, len(order), tiling.room.priors)[:, :, 0], priors),
            start,
        )
        return Tile(*tile), np.array([s.shape[1], p.shape[1], has_own_tokens, is_cold], np.int32)

    def store(tiles: np.ndarray, is_real: np.ndarray, rows: np.ndarray) -> int:
        s, p = contents(tiles)
        rows = rows[:, : s.shape[1] * p.shape[1]].reshape(*s.shape, p.shape[1], -1)
        real = slice(None) if is_real.all() else is_real
        weights[s[real, :, None], p[real, None]] = rows[real, ..., :size]
        others[s[real, :, None], p[real, None]] = rows[real, ..., width:]
        return s[real].size * p.shape[1]

    shared, tiles = (data, choose_effort(grammar, data, aim, reuse)), math.ceil(count / tiling.settings) * stretches
    options: Any = {"load": load, "store": store, "progress": progress, "has_large_matrices": width >= 64}
    dispatch(follow_paths, (grammar, tiling.capacity), shared, placement, tiles, seconds=work.seconds, **options)
    return Solution(weights, *np.moveaxis(others, -1, 0))  # type: ignore[arg-type]


def _gather(arrays: Sequence[Any], index: np.ndarray, total: int, room: int) -> np.ndarray:
    """(lane, room, array, ...): the rows `index` (lane, row) of arrays that are each repeated to `total` rows."""
    padded = np.empty((len(index), room, len(arrays), *arrays[0].shape[1:]), np.result_type(*arrays))
    for number, array in enumerate(arrays):
        padded[:, : index.shape[1], number] = array[index // (total // len(array))] if len(array) > 1 else array
    return padded
