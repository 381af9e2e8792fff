"""The one dispatch loop: deal tasks to lanes, threads and devices, and run them in float64, a short call at a time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.kernels import row, with_row
from maxent_jax.core.run.placement import CALL_SECONDS, Placement, Work, place
from maxent_jax.core.run.programs import run
from maxent_jax.core.run.threads import run_together

MAX_ROWS = 512
CALL_FLOATS = 2**16
"""The most padding that a call of `map_rows` carries."""


def _lanes(function: Callable[..., Any], *arguments: Any) -> Any:
    *static, shared, own, common = arguments

    def lane(own: Any) -> Any:
        return function(*static, shared, own, common)

    if len(jax.tree.leaves(own)[0]) > 1:
        return jax.vmap(lane)(own)
    return jax.tree.map(lambda leaf: leaf[None], lane(jax.tree.map(lambda leaf: leaf[0], own)))


def dispatch(
    function: Callable[..., Any],
    static: tuple[Any, ...],
    shared: Any,
    placement: Placement,
    tasks: int,
    *,
    load: Callable[[np.ndarray, Any], tuple[Any, Any]],
    store: Callable[[np.ndarray, np.ndarray, Any], float],
    progress: Callable[[float], object] = lambda _: None,
    together: int = 1,
    has_large_matrices: bool = False,
    seconds: float = 0,
) -> None:
    """Compute ``function(*static, shared, own, common)`` for each task.

    Each lane takes a run of neighbouring tasks in order, in whole groups of `together`. A call does one task for each
    lane of a thread, and lanes that have run out repeat some other task.

    ``load(tasks, previous)`` gives the call's `own`, with a leading axis of lanes, and its `common`. `previous` is the
    result of the thread's last call, or None. ``store(tasks, is_real, result)`` takes the result, as NumPy arrays with
    a leading axis of lanes, and returns the progress that it stands for. One task takes about `seconds`.
    """
    is_slow = seconds > CALL_SECONDS
    edges = np.arange(placement.lanes + 1) * (tasks // together) // placement.lanes * together
    is_small = sum(leaf.size for leaf in jax.tree.leaves(shared)) * tasks / placement.lanes < CALL_FLOATS
    with jax.enable_x64(True):  # To pass small arrays with each call is quicker than to place them.
        copies = {device: shared if is_small else jax.device_put(shared, device) for device in set(placement.devices)}

    def work(thread: int, device: Any) -> Iterator[float]:
        lanes = np.arange(placement.width) + thread * placement.width
        begin, end, result = edges[lanes], edges[lanes + 1], None
        for turn in range((end - begin).max()):
            own = (begin + turn) % tasks
            arguments = copies[device], *load(own, result)
            with jax.enable_x64(True):
                result = run(_lanes, (function, *static), arguments, device)
            # A thread left behind by Ctrl-C must not be waiting inside JAX when Python exits, or the process aborts.
            began = time.perf_counter()
            while is_slow and not all(leaf.is_ready() for leaf in jax.tree.leaves(result)):
                time.sleep(min(0.1, 1e-3 + (time.perf_counter() - began) / 50))
            result = jax.tree.map(np.asarray, result)
            yield store(own, begin + turn < end, result)

    jobs = [work(thread, device) for thread, device in enumerate(placement.devices)]
    run_together(jobs, progress, has_large_matrices=has_large_matrices, is_slow=is_slow)


def _each_row(function: Callable[..., Any], *arguments: Any) -> list[Array]:
    *static, shared, rows, count = arguments

    @jax.jit  # So that it is traced once, although it is called twice.
    def one(index: Array) -> list[Array]:
        return jax.tree.leaves(function(*static, shared, jax.tree.map(lambda leaf: row(leaf, index), rows)))

    def add(index: Array, results: list[Array]) -> list[Array]:
        return [with_row(whole, index, part) for whole, part in zip(results, one(index), strict=True)]

    room = len(jax.tree.leaves(rows)[0])
    blank = [jnp.zeros((room, *part.shape), part.dtype) for part in jax.eval_shape(one, count)]
    return lax.fori_loop(jnp.zeros_like(count), count, add, blank)


def map_rows(
    function: Callable[..., Any],
    static: tuple[Any, ...],
    shared: Any,
    rows: Callable[[np.ndarray], Any],
    count: int,
    work: Work,
    *,
    floats: int = 0,
    reduce: Callable[..., Sequence[np.ndarray]] = lambda _, *results: results,
) -> list[np.ndarray]:
    """The leaves of ``function(*static, shared, row)`` for `count` independent rows, each stacked.

    ``rows(index)`` fetches rows, and `floats` is the size of one result. ``reduce(index, *results)`` may shrink some
    rows' results before they are kept.
    """
    placement = place(work, count)
    floats = max(floats, sum(leaf.size for leaf in jax.tree.leaves(rows(np.zeros(1, int)))))
    # The shape of a call does not depend on the count, so no other count compiles again.
    room = int(np.clip(min(placement.items_in_a_call(work), CALL_FLOATS / floats), 1, MAX_ROWS))
    room = room if placement.width == 1 else 1
    used = min(room, math.ceil(count / placement.lanes))
    parts: list[Sequence[np.ndarray]] = []

    def load(tasks: np.ndarray, _: Any) -> tuple[Any, Any]:
        return rows(np.minimum(tasks[:, None] * used + np.arange(room) % used, count - 1)), np.int32(used)

    def store(tasks: np.ndarray, is_real: np.ndarray, results: list[np.ndarray]) -> int:
        index = tasks[:, None] * used + np.arange(used)
        is_kept = is_real[:, None] & (index < count)
        kept = reduce(index[is_kept], *(result[:, :used][is_kept] for result in results))
        parts.append((index[is_kept], *kept))
        return 0

    tasks = math.ceil(count / used)
    dispatch(_each_row, (function, *static), shared, placement, tasks, load=load, store=store, seconds=work.seconds)
    index, *results = map(np.concatenate, zip(*parts, strict=True))
    return [result[np.argsort(index)] for result in results]
