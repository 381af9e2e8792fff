"""Run every setting under every prior: cut the batch into tiles, and deal the tiles to lanes, threads and devices."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.placement import Costs, estimate_costs, place
from maxent_jax.core.run.programs import compile_for
from maxent_jax.core.run.threads import run_together
from maxent_jax.core.run.tiling import Sizes, cut
from maxent_jax.core.solver.path import Tile, follow
from maxent_jax.core.solver.state import Effort, Setting, Solution


@functools.lru_cache(maxsize=64)
def _program(
    grammar: Grammar, capacity: int, devices: tuple[Any, ...], width: int, is_heavy: bool
) -> Callable[..., jax.Array]:
    """`follow` for a leading axis of lanes: under vmap within a device, and sharded over the devices."""

    def lanes(data: Tableaux, tiles: Tile, extent: jax.Array, effort: Effort) -> jax.Array:
        def lane(tile: Tile) -> jax.Array:
            return follow(grammar, capacity, data, tile, extent, effort)

        return jax.vmap(lane)(tiles) if width > 1 else lane(jax.tree.map(lambda leaf: leaf[0], tiles))[None]

    if len(devices) > 1:
        whole, split = PartitionSpec(), PartitionSpec("lane")
        specs: Any = {"in_specs": (whole, split, whole, whole), "out_specs": split}
        lanes = jax.shard_map(lanes, mesh=Mesh(devices, "lane"), check_vma=False, **specs)
    return compile_for(devices[0], lanes, is_heavy=is_heavy)


def _put(tree: Any, devices: tuple[Any, ...], *axes: str) -> Any:
    if len(devices) == 1:
        return jax.device_put(tree, devices[0])
    sharding = NamedSharding(Mesh(devices, "lane"), PartitionSpec(*axes))
    return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)


def _get(rows: jax.Array) -> np.ndarray:
    if rows.is_fully_addressable:
        return np.asarray(rows)
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(rows, tiled=True)


@functools.lru_cache(maxsize=64)
def _effort(costs: Costs, devices: tuple[Any, ...], *, aim: float, is_one_fit: bool, is_wide: bool) -> Effort:
    """On the devices, which is what draws each call to them."""
    renewal_cost = 0.0 if aim < 1 and is_one_fit else (costs.curvature + costs.factor) / costs.evaluation
    # Under vmap, one lane that measures the curvature makes all the others wait as long.
    secants = np.asarray(float(costs.secants)) if costs.secants and not is_wide else None
    fields: Any = np.asarray(aim, float), np.asarray(renewal_cost), secants, np.asarray(costs.is_light)
    with jax.enable_x64(True):
        return _put(Effort(*fields), devices)


def _path(priors: Prior) -> np.ndarray:
    """An order in which neighbours are alike: sorted, with the parameter that takes most values innermost."""
    leaves = jax.tree.leaves(priors)
    if len(leaves[0]) == 1:
        return np.zeros(1, int)
    keys = [leaf.reshape(len(leaf), -1).sum(1) for leaf in leaves]
    return np.lexsort(sorted(keys, key=lambda key: -len(np.unique(key))))


def solve(
    grammar: Grammar,
    data: Tableaux,
    settings: Setting,
    priors: Prior,
    *,
    aim: float,
    size: int,
    rivals: int | None,
    progress: Callable[[int], object],
) -> Solution:
    """Fit in float64, and return NumPy arrays with leading axes (setting, prior).

    Each field of `settings` has a leading axis; a shorter one has each row repeated to fill the longest. Each leaf of
    `priors` has a leading axis too.
    `aim` is the multiple of the promised tolerance to end at. Only the first `size` weights are kept.
    Of each run of `rivals` settings, which differ only in their starts, those that repeat an optimum may stop short.
    `progress` hears of each finished group of fits.
    """
    count, width = max(len(field) for field in settings), len(data.spread)
    order = _path(priors)
    costs = estimate_costs(grammar, data)
    placement = place(costs, count * len(order))
    devices, lanes = placement.devices, placement.lanes
    # Thousands of lanes would spend their time on copies of scalar parameters, so they keep them scalar.
    priors = priors.padded(width, keep_scalars=placement.width > 1)
    has_own_tokens = max(len(settings.counts), len(settings.held_out)) > 1
    floats = Sizes(len(data.is_candidate), 4 * width, max(leaf[0].size for leaf in jax.tree.leaves(priors)))
    tiling = cut(Sizes(count if has_own_tokens else 1, count, len(order)), floats, costs, placement)
    stretches = math.ceil(len(order) / tiling.priors)
    tiles = math.ceil(count / tiling.settings) * stretches
    # Each lane takes a run of neighbouring tiles. Those that run out repeat the last.
    edges = np.arange(lanes * placement.threads + 1) * tiles // (lanes * placement.threads)

    effort = _effort(costs, devices, aim=aim, is_one_fit=count * len(order) == 1, is_wide=placement.width > 1)
    # The noisy grammars gain little from a slower compilation, and lose many seconds to it.
    is_heavy = isinstance(grammar, MaxEnt) and not costs.is_light and count * len(order) > 1
    program = _program(grammar, tiling.capacity, devices, placement.width, is_heavy)
    weights = np.empty((count, len(order), size))
    others = np.empty((count, len(order), len(Solution._fields) - 1))

    def gather(arrays: Sequence[Any], index: np.ndarray, total: int, room: int) -> np.ndarray:
        padded = np.empty((lanes, room, len(arrays), *arrays[0].shape[1:]), np.result_type(*arrays))
        for field, array in enumerate(arrays):
            padded[:, : index.shape[1], field] = array[index // (total // len(array))] if len(array) > 1 else array
        return padded

    def run(thread: int) -> Iterator[int]:
        begin, end = edges[thread * lanes :][:lanes], edges[thread * lanes + 1 :][:lanes]
        first = last = np.zeros((lanes, width))
        for turn in range((end - begin).max()):
            group, stretch = np.divmod(np.minimum(begin + turn, tiles - 1), stretches)
            extent = (
                min(tiling.settings, count - group.min() * tiling.settings),
                min(tiling.priors, len(order) - stretch.min() * tiling.priors),
            )
            s = np.minimum(group[:, None] * tiling.settings + np.arange(extent[0]), count - 1)
            p = order[np.minimum(stretch[:, None] * tiling.priors + np.arange(extent[1]), len(order) - 1)]
            fields: Any = (
                gather(settings[:2], s if has_own_tokens else s[:, :1], count, tiling.room.tokens),
                gather(settings[2:], s, count, tiling.room.settings),
                jax.tree.map(lambda leaf, p=p: gather([leaf], p, len(order), tiling.room.priors)[:, :, 0], priors),
                np.where(stretch[:, None] == 0, first, last),
                None if rivals is None else (s[:, :1] + np.arange(tiling.room.settings)) % rivals > 0,
            )
            with jax.enable_x64(True):
                tile = _put(Tile(*fields), devices, "lane") if len(devices) > 1 else Tile(*fields)
                result = program(placed, tile, np.array([*extent, has_own_tokens], np.int32), effort)
                rows = _get(result)[:, : math.prod(extent)].reshape(lanes, *extent, -1)
            ends = np.where(np.isfinite(rows[:, -1, :, :width]), rows[:, -1, :, :width], 0)
            first, last = np.where((stretch[:, None] == 0) | (turn == 0), ends[:, 0], first), ends[:, -1]
            mine = slice(None) if (begin + turn < end).all() else begin + turn < end
            weights[s[mine, :, None], p[mine, None]] = rows[mine, ..., :size]
            others[s[mine, :, None], p[mine, None]] = rows[mine, ..., width:]
            yield len(s[mine]) * math.prod(extent)

    placed = data.in_bytes if is_heavy and placement.width == 1 else data
    if len(devices) > 1 or not costs.is_light:  # A call moves small arrays by itself, and faster.
        with jax.enable_x64(True):
            placed = _put(placed, devices)
    run_together([run(thread) for thread in range(placement.threads)], progress, has_large_matrices=width >= 64)
    return Solution(weights, *np.moveaxis(others, -1, 0))  # type: ignore[arg-type]
