"""Run every setting under every prior: cut the batch into tiles, and deal the tiles to lanes, threads and devices."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from maxent_jax.core.arrays import Dense, Tableaux
from maxent_jax.core.compiler import compile_for
from maxent_jax.core.grammars import Grammar, MaxEnt
from maxent_jax.core.kernels import BLOCK
from maxent_jax.core.lane import Tile, follow
from maxent_jax.core.placement import CALL_SECONDS, Costs, Placement, estimate_costs, place
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver import Effort, Setting, Solution
from maxent_jax.core.threads import run_together

MAX_SETTINGS, MAX_PRIORS, MAX_FITS = 64, 256, 512
TILE_FLOATS = 2**15


class _Tiling(NamedTuple):
    """The settings and priors in a tile, and the padded shapes that hold them."""

    settings: int
    priors: int
    room_for_settings: int
    room_for_priors: int
    capacity: int


def _power_of_two(size: float) -> int:
    return 1 << max(0, math.ceil(math.log2(size)))


def _tiling(settings: int, priors: int, floats: tuple[int, int], costs: Costs, placement: Placement) -> _Tiling:
    """`floats` is the size of one setting and of one prior."""
    capacity = min(MAX_FITS, _power_of_two(CALL_SECONDS / costs.fit))
    most_settings = max(1, min(MAX_SETTINGS, capacity, max(TILE_FLOATS // floats[0], min(5, capacity // 16))))
    most_priors = max(1, min(MAX_PRIORS, capacity, TILE_FLOATS // floats[1]))
    lanes = placement.lanes * placement.threads
    stretches = min(priors, max(math.ceil(priors / most_priors), lanes // settings))
    if placement.threads > 1 and not costs.is_light and settings < 4 * lanes and priors >= 8 * lanes:
        stretches = max(stretches, lanes // math.gcd(settings, lanes))  # Even shares are worth a few more restarts.
    p = math.ceil(priors / stretches)
    groups = math.ceil(settings / min(most_settings, capacity // p)) if stretches == 1 else settings
    s = math.ceil(settings / (math.ceil(groups / lanes) * lanes)) if stretches == 1 else 1
    if placement.width == 1:  # The shapes depend on the data alone, so no other batch compiles again.
        return _Tiling(s, p, most_settings, most_priors, capacity)
    return _Tiling(s, p, _power_of_two(s), _power_of_two(p), _power_of_two(s) * _power_of_two(p))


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
    if len(devices) == 1:  # A call moves its other arguments to the data's device by itself, and faster.
        return tree if axes else jax.device_put(tree, devices[0])
    sharding = NamedSharding(Mesh(devices, "lane"), PartitionSpec(*axes))
    return jax.tree.map(lambda leaf: jax.make_array_from_callback(leaf.shape, sharding, leaf.__getitem__), tree)


def _get(rows: jax.Array) -> np.ndarray:
    if rows.is_fully_addressable:
        return np.asarray(rows)
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(rows, tiled=True)


def _effort(costs: Costs, placement: Placement, *, precise: bool, is_alone: bool) -> Effort:
    renewal_cost = 0.0 if precise and is_alone else (costs.curvature + costs.factor) / costs.evaluation
    # Under vmap, one lane that measures the curvature makes all the others wait as long.
    secants = np.asarray(float(costs.secants)) if costs.secants and placement.width == 1 else None
    fields: Any = np.asarray(1e-4 if precise else 1.0), np.asarray(renewal_cost), secants, np.asarray(costs.is_light)
    return Effort(*fields)


def _in_bytes(data: Tableaux) -> Tableaux:
    """Large tableaux wait on memory, so a CPU reads small whole violations faster as bytes."""
    matrix: Any = data.violations[0]
    if not isinstance(data.violations, Dense) or matrix.size <= 4 * BLOCK or data.spread.max() > 127:
        return data
    packed = matrix.astype(np.int8)
    return replace(data, violations=Dense(packed)) if np.array_equal(packed, matrix) else data


def _path(priors: Prior) -> np.ndarray:
    """An order in which neighbours are alike: sorted, with the parameter that takes most values innermost."""
    leaves = jax.tree.leaves(priors)
    keys = [leaf.reshape(len(leaf), -1).sum(1) for leaf in leaves]
    return np.lexsort(sorted(keys, key=lambda key: -len(np.unique(key))))


def solve(
    grammar: Grammar,
    data: Tableaux,
    settings: Setting,
    priors: Prior,
    *,
    precise: bool,
    size: int,
    progress: Callable[[int], object],
) -> Solution:
    """Fit in float64, and return NumPy arrays with leading axes (setting, prior).

    Each field of `settings` has a leading axis; a shorter one has each row repeated to fill the longest. Each leaf of
    `priors` has a leading axis too.
    `precise` spends a step or two on digits beyond the promised tolerance. Only the first `size` weights are kept.
    `progress` hears of each finished group of fits.
    """
    count, width = max(len(field) for field in settings), len(data.spread)
    order = _path(priors)
    costs = estimate_costs(grammar, data)
    placement = place(costs, count * len(order))
    devices, lanes = placement.devices, placement.lanes
    # Thousands of lanes would spend their time on copies of scalar parameters, so they keep them scalar.
    priors = priors.padded(width, keep_scalars=placement.width > 1)
    floats = len(data.is_candidate), max(leaf[0].size for leaf in jax.tree.leaves(priors))
    tiling = _tiling(count, len(order), floats, costs, placement)
    stretches = math.ceil(len(order) / tiling.priors)
    tiles = math.ceil(count / tiling.settings) * stretches
    # Each lane takes a run of neighbouring tiles. Those that run out repeat the last.
    edges = np.arange(lanes * placement.threads + 1) * tiles // (lanes * placement.threads)

    effort = _effort(costs, placement, precise=precise, is_alone=count * len(order) == 1)
    # The noisy grammars gain little from a slower compilation, and lose many seconds to it.
    is_heavy = isinstance(grammar, MaxEnt) and not costs.is_light and count * len(order) > 1
    program = _program(grammar, tiling.capacity, devices, placement.width, is_heavy)
    weights = np.empty((count, len(order), size))
    others = np.empty((count, len(order), len(Solution._fields) - 1))

    def gather(array: np.ndarray, index: np.ndarray, total: int, room: int) -> np.ndarray:
        padded = np.zeros((lanes, room, *array.shape[1:]), array.dtype)
        padded[:, : index.shape[1]] = array[index // (total // len(array))] if len(array) > 1 else array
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
            tile = Tile(
                Setting(*(gather(field, s, count, tiling.room_for_settings) for field in settings)),  # type: ignore[arg-type]
                jax.tree.map(lambda leaf, p=p: gather(leaf, p, len(order), tiling.room_for_priors), priors),
                np.where(stretch[:, None] == 0, first, last),  # type: ignore[arg-type]
            )
            with jax.enable_x64(True):
                result = program(placed, _put(tile, devices, "lane"), np.array(extent, np.int32), effort)
                rows = _get(result)[:, : math.prod(extent)].reshape(lanes, *extent, -1)
            last = np.nan_to_num(rows[:, -1, -1, :width])
            first = np.where((stretch[:, None] == 0) | (turn == 0), np.nan_to_num(rows[:, -1, 0, :width]), first)
            mine = slice(None) if (begin + turn < end).all() else begin + turn < end
            weights[s[mine, :, None], p[mine, None]] = rows[mine, ..., :size]
            others[s[mine, :, None], p[mine, None]] = rows[mine, ..., width:]
            yield len(s[mine]) * math.prod(extent)

    with jax.enable_x64(True):
        placed = _put(_in_bytes(data) if is_heavy and placement.width == 1 else data, devices)
    run_together([run(thread) for thread in range(placement.threads)], progress)
    return Solution(weights, *np.moveaxis(others, -1, 0))  # type: ignore[arg-type]
