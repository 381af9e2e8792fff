"""Where a batch runs: how many lanes, on which devices, and how much each does in one call."""

import math
import os
from typing import Any, NamedTuple

import jax

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.noise.grammar import WORKSPACE, Noisy

CALL_SECONDS = 0.6
"""A compiled call cannot be interrupted, so each is kept to about this long."""
THREAD_SECONDS = 0.001
"""The least work that is worth a CPU thread of its own."""
ACCELERATOR_SECONDS = 0.3
"""Work that the CPU finishes sooner than this stays there: a GPU's launches and compilation would cost more."""
MAX_WIDTH = 4096
ACCELERATOR_BYTES = 2**32
CPU_BYTES = 2**30

_config: Any = jax.config


class Costs(NamedTuple):
    """Rough seconds on one CPU core. They steer batching only, never a result's accuracy."""

    evaluation: float
    curvature: float
    factor: float
    lane_bytes: int
    is_cold: bool = False
    """Whether each fit starts far from its optimum."""

    @property
    def is_light(self) -> bool:
        """Whether evaluating the likelihood costs no more than the rest of an iteration."""
        return self.evaluation < 3e-5

    @property
    def secants(self) -> int:
        """How many measurements of the curvature in a row are worth trading for more steps."""
        return 0 if self.is_light else min(4, int(1.5 * self.curvature / (self.evaluation + self.factor)))

    @property
    def fit(self) -> float:
        return (3 * self.evaluation + (self.curvature + self.factor) / 2) * (4 if self.is_cold else 1)


class Placement(NamedTuple):
    """`threads` callers at once, each running `width` lanes under vmap on every one of `devices`."""

    devices: tuple[Any, ...]
    width: int
    threads: int

    @property
    def lanes(self) -> int:
        """Lanes in one call."""
        return len(self.devices) * self.width


def estimate_costs(grammar: Grammar, data: Tableaux) -> Costs:
    """Costs from the shapes alone, so that equal shapes compile alike."""
    slots, size = len(data.is_candidate), len(data.spread)
    if isinstance(grammar, Noisy):
        floats = sum(count * grammar.rule.workspace(candidates, size) for candidates, count in data.classes)
        evaluation, curvature, floats = 2e-8 * floats, 1e-8 * floats * size, min(floats * size, WORKSPACE)
    elif isinstance(data.violations, Dense):
        evaluation, curvature, floats = (
            slots * (5e-9 + 6e-10 * size),
            slots * size * (2e-9 + 5e-11 * size),
            slots * size,
        )
    else:
        pairs = data.violations.entry_pairs.shape[1] + data.violations.cell_pairs.shape[1]
        evaluation, curvature, floats = 5e-9 * (slots + len(data.violations.value)), 3e-9 * (pairs + size**2), pairs
    overhead, factor = 1e-5 + 1e-9 * size**2, 2e-11 * size**3 + 3e-9 * size**2
    return Costs(evaluation + overhead, curvature, factor, 8 * (3 * floats + 8 * size**2), not grammar.is_convex(data))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_device(seconds: float) -> Any:
    """The device for work that is not shared out, and would take one CPU core this long."""
    chosen = _config.jax_default_device
    if chosen is not None:
        return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen
    if seconds < ACCELERATOR_SECONDS and "cpu" in (_config.jax_platforms or "cpu"):
        return jax.local_devices(backend="cpu")[0]
    return jax.local_devices()[0]


def place(costs: Costs, fits: int) -> Placement:
    """Share `fits` out. Every process of a cluster must reach the same answer, so this reads only what they share."""
    seconds = fits * costs.fit
    is_cluster = jax.process_count() > 1
    devices = (local_device(seconds if is_cluster else seconds / min(fits, _cores())),)
    if fits > 1 and _config.jax_default_device is None and devices[0].platform == jax.default_backend():
        devices = tuple(jax.devices())  # type: ignore[assignment]
    if devices[0].platform != "cpu":
        most = max(1, min(MAX_WIDTH, ACCELERATOR_BYTES // costs.lane_bytes))
        # Powers of 4 keep the number of compilations small.
        return Placement(devices, min(most, 4 ** math.ceil(math.log2(math.ceil(fits / len(devices))) / 2)), 1)
    # On a CPU, lanes under vmap wait for the slowest and lose to independent threads.
    threads = min(_cores() // len(devices), fits, int(seconds / THREAD_SECONDS), CPU_BYTES // costs.lane_bytes)
    return Placement(devices, 1, 1 if is_cluster or len(devices) > 1 else max(1, threads))
