"""`jax.jit` with the compiler options that suit the engine, as far as this version of XLA has them."""

import threading
from collections.abc import Callable
from typing import Any

import jax

_ALWAYS = {"xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner"}
"""The first splits each of the solver's many short sums into several kernels. The second splits kernels over cores
that other lanes are already using."""
_QUICK: dict[str, Any] = {"xla_backend_optimization_level": 1}
"""These compile up to three times as fast. Small tableaux run as fast with them, and large ones take 1.5x the time."""
if jax.__version_info__ < (0, 12):
    _QUICK["xla_cpu_use_fusion_emitters"] = False
_HEAVY = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}
"""The second leaves only matrix products to XLA's library of kernels, whose sums would first store what they add."""


def compile_for(device: Any, function: Callable[..., Any], *, is_heavy: bool = False) -> Callable[..., Any]:
    """The function, compiled on first use for each shape. Heavy work is worth a slower compilation."""
    options = {} if device.platform != "cpu" else _ALWAYS | (_HEAVY if is_heavy else _QUICK)
    jitted, lock = jax.jit(function, compiler_options=dict(options)), threading.Lock()

    def call(*arguments: Any) -> Any:
        nonlocal jitted
        with lock:  # Dispatch returns at once; the lock keeps threads from compiling twice.
            while True:
                try:
                    return jitted(*arguments)
                except jax.errors.JaxRuntimeError as error:
                    if (unknown := next((name for name in options if name in str(error)), None)) is None:
                        raise
                    del options[unknown]
                    jitted = jax.jit(function, compiler_options=dict(options))

    return call
