"""`jax.jit` with the compiler options that suit the engine, as far as this version of XLA has them."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import jax

_ALWAYS = {
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # It splits each of many short sums into several kernels.
    "xla_backend_optimization_level": 1,  # Higher levels unroll short loops instead of vectorising them.
    "xla_cpu_prefer_vector_width": 512,
}
_ONE_CORE = {"xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner"}
"""For work that threads share out, and so leaves no cores over which to split a kernel."""
_QUICK = {"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 12) else {}
"""This compiles nearly twice as fast. Small tableaux run as fast with it, and large ones take 1.5x the time."""
_HEAVY = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
"""XLA's library of kernels gets only the matrix products, since its sums would first store all that they add."""


def compile_for(
    device: Any,
    function: Callable[..., Any],
    *,
    is_heavy: bool = False,
    is_alone: bool = False,
    donate: int | None = None,
) -> Callable[..., Any]:
    """The function, compiled on first use for each shape. Heavy work is worth a slower compilation.

    Work that runs alone may use every core.
    """
    options = (
        {} if device.platform != "cpu" else _ALWAYS | ({} if is_alone else _ONE_CORE) | (_HEAVY if is_heavy else _QUICK)
    )
    jit = functools.partial(jax.jit, function, donate_argnums=donate)
    jitted, lock = jit(compiler_options=dict(options)), threading.Lock()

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
                    jitted = jit(compiler_options=dict(options))

    return call
