"""Share a batch among the processes of a cluster. Each runs its part as if it were alone, and all get every result."""

import math
from collections.abc import Callable, Sequence

import jax
import numpy as np

from maxent_jax.core.run.placement import refuse_fork


def is_cluster() -> bool:
    refuse_fork()
    return jax.process_count() > 1


def share_out(count: int, compute: Callable[[np.ndarray], Sequence[np.ndarray]]) -> list[np.ndarray]:
    """Arrays with a leading axis of `count` items, of which `compute` makes those that it is given.

    Every process must make this call, and waits for the others.
    """
    from jax.experimental.multihost_utils import process_allgather

    each = math.ceil(count / jax.process_count())
    own = compute(np.minimum(jax.process_index() * each + np.arange(each), count - 1))
    with jax.enable_x64(True):
        return [np.array(process_allgather(array, tiled=True)[:count]) for array in own]
