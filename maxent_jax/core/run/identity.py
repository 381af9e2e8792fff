"""Everything apart from its own arguments that decides what a compiled program does, as text."""

import contextlib
import functools
import hashlib
import os
import platform
import sys
from pathlib import Path
from typing import Any

import jax
import jaxlib
import numpy as np


def _source_digest() -> str:
    core = Path(__file__).parents[1]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(core.rglob("*.py")))).hexdigest()


_IMPORTED_SOURCE = _source_digest()


@functools.cache
def _processor() -> str:
    """Machines that share a home folder may lack one another's instructions."""
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    return platform.processor()


def describe_environment(device: Any) -> str | None:
    """The engine's source, the libraries, JAX's settings and the hardware.

    It is None if the source is missing or has changed since it was imported, and so may not be the code that runs.
    """
    if not __file__.endswith(".py") or _source_digest() != _IMPORTED_SOURCE:
        return None
    import scipy  # Its version decides the Sobol points.

    versions = sys.version, jax.__version__, jaxlib.__version__, np.__version__, scipy.__version__
    settings = sorted(jax.config.values.items()), os.environ.get("XLA_FLAGS")
    hardware = platform.machine(), _processor(), device.id, device.device_kind, device.client.platform_version
    return repr((_IMPORTED_SOURCE, versions, settings, hardware))
