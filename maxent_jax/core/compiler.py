"""`jax.jit` with the compiler options that suit the engine, where this version of XLA has them."""

import json
import os
from collections.abc import Callable
from typing import Any

import jax

CPU_OPTIONS: dict[str, Any] = json.loads(os.environ.get("OPT", "{}"))


def compile_for(device: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, compiled on first use for each shape."""
    return jax.jit(function, compiler_options=CPU_OPTIONS if device.platform == "cpu" else None)
