"""Where a batch runs: on which devices, from how many threads, and how many lanes wide."""

import math
import os
from typing import Any, NamedTuple

import jax

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run.memory import SMALL_BYTES, device_bytes, host_bytes
from maxent_jax.core.solver.basin_hopping import HOPS

CALL_SECONDS = 0.5
"""A compiled call cannot be interrupted, so each is kept to about this long."""
THREAD_SECONDS = 0.001
"""The least work that is worth a CPU thread of its own."""
GPU_SECONDS = 0.3
"""Work that the CPU finishes sooner than this stays there: compiling for a GPU would cost more."""
GPU_STEP_SECONDS = 3e-4
"""About the least that one turn of a loop takes on a GPU, which launches its kernels and then waits for the host."""
GPU_SPEED = 200
"""About how many CPU cores a GPU is worth, once it has enough lanes."""
MAX_WIDTH = 4096
MEMORY_SHARE = 0.25
"""The part of a device's memory that the lanes may fill."""

_config: Any = jax.config
_first_process: list[int] = []


class Work(NamedTuple):
    """One item of a batch, such as a fit. The figures are rough, and never affect a result's accuracy."""

    seconds: float
    """On one CPU core."""
    steps: float
    """How many turns of a loop it takes, one after another."""
    bytes: int


class Placement(NamedTuple):
    """A thread for each of `devices`, each running `width` lanes under vmap. A CPU is listed once for each thread."""

    devices: tuple[Any, ...]
    width: int

    @property
    def lanes(self) -> int:
        return len(self.devices) * self.width

    def items_in_a_call(self, work: Work) -> float:
        """How many items one lane gets through in `CALL_SECONDS`."""
        if self.width == 1:
            return CALL_SECONDS / work.seconds
        return CALL_SECONDS / (work.steps * GPU_STEP_SECONDS + self.width * work.seconds / GPU_SPEED)


def fit_work(grammar: Grammar, data: Tableaux, is_convex: bool = True) -> Work:
    """One fit. From shapes alone, so that equal shapes compile alike. `is_convex` is said of the prior."""
    evaluation, curvature = iteration_seconds(grammar, data)
    cold = (1 if grammar.is_convex(data) else 4) * (1 if is_convex else 4 * HOPS)
    return Work((3 * evaluation + curvature / 2) * cold, 6 * cold, fit_bytes(grammar.cost(data), len(data.scale)))


def fit_bytes(cost: Cost, size: int) -> int:
    """The memory of one fit of this many parameters. The solver holds several copies of the curvature."""
    return 8 * (cost.floats + 8 * size * (cost.full_rows or size))


def iteration_seconds(grammar: Grammar, data: Tableaux) -> tuple[float, float]:
    """An iteration that reuses its curvature, and what computing and factorising a new one adds."""
    cost, size = grammar.cost(data), len(data.scale)
    rows = cost.full_rows or size
    return cost.evaluation + 1e-5 + 1e-9 * size * rows, cost.curvature + size * rows * (2e-11 * rows + 3e-9)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def refuse_fork() -> None:
    """JAX's threads do not survive a fork, so a child of a process that has used them would wait for ever."""
    if not _first_process:
        _first_process.append(os.getpid())
    if _first_process[0] != os.getpid():
        raise RuntimeError(
            "This process was forked from one that had already used JAX, which cannot work after a fork. Start workers "
            "with multiprocessing.get_context('spawn'). One call already uses every core, so you may need no workers."
        )


def chosen_device() -> Any:
    """The user's `jax.default_device`, if any."""
    chosen = _config.jax_default_device
    return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen


def usable_devices() -> tuple[list[Any], list[Any]]:
    """This process's CPU devices and GPUs. Other accelerators, such as TPUs and Apple's, lack float64."""
    refuse_fork()
    if (chosen := chosen_device()) is not None and chosen.platform in ("cpu", "gpu"):
        return ([chosen], []) if chosen.platform == "cpu" else ([], [chosen])
    gpus = [device for device in jax.local_devices() if device.platform == "gpu"]
    has_cpu = not gpus or "cpu" in (_config.jax_platforms or "cpu")
    return jax.local_devices(backend="cpu") if has_cpu else [], gpus


def place(work: Work, items: int) -> Placement:
    """Share out this many items, which do not depend on one another."""
    cpus, gpus = usable_devices()
    # On a CPU, lanes under vmap wait for the slowest and lose to independent threads.
    threads = max(1, min(max(cores(), len(cpus)), items, int(items * work.seconds / THREAD_SECONDS)))
    if threads * work.bytes > SMALL_BYTES:
        threads = max(1, min(threads, int(MEMORY_SHARE * host_bytes() / work.bytes)))
    cpu_seconds = items * work.seconds / threads
    if gpus and (room := int(MEMORY_SHARE * min(map(device_bytes, gpus)) / work.bytes)) >= bool(cpus):
        gpus = gpus[:items]
        # Widths are powers of 4, which keeps the number of compilations small.
        wanted = 4 ** math.ceil(math.log2(math.ceil(items / len(gpus))) / 2)
        on_gpus = Placement(tuple(gpus), min(wanted, MAX_WIDTH, 4 ** int(math.log2(max(room, 1)) / 2)))
        gpu_seconds = math.ceil(items / on_gpus.lanes) * work.steps * GPU_STEP_SECONDS
        if not cpus or cpu_seconds > max(GPU_SECONDS, gpu_seconds):
            return on_gpus
    return Placement(tuple(cpus[thread % len(cpus)] for thread in range(threads)), 1)
