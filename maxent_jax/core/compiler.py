"""`jax.jit` with the compiler options that suit the engine, as far as this version of XLA has them."""

import threading
from collections.abc import Callable
from typing import Any

import jax

_ALWAYS = {"xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner"}
"""The first splits each of the solver's many short sums into several kernels. The second splits kernels over cores
that other lanes are already using."""
_QUICK = {"xla_cpu_use_fusion_emitters": False, "xla_backend_optimization_level": 1}
"""These compile three times as fast. Small tableaux run as fast with them, and large ones about a third slower."""


def compile_for(device: Any, function: Callable[..., Any], *, is_heavy: bool = False) -> Callable[..., Any]:
    """The function, compiled on first use for each shape. Heavy work is worth a slower compilation."""
    options = {} if device.platform != "cpu" else _ALWAYS | ({} if is_heavy else _QUICK)
    jitted = jax.jit(function, compiler_options=dict(options))
    lock = threading.Lock()

    def call(*arguments: Any) -> Any:
        nonlocal jitted
        try:
            with lock:  # Dispatch returns at once; the lock keeps threads from compiling twice.
                return jitted(*arguments)
        except jax.errors.JaxRuntimeError as error:
            unknown = [name for name in options if name in str(error)]
            if not unknown:
                raise
            del options[unknown[0]]
            jitted = jax.jit(function, compiler_options=dict(options))
            return call(*arguments)

    return call
