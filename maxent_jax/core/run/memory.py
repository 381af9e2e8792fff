"""How much memory a device has for our work."""

import contextlib
from pathlib import Path
from typing import Any

from maxent_jax.errors import InputError

SMALL_BYTES = 2**28
"""Work below this size is taken to fit anywhere."""


def host_bytes() -> int:
    """The machine's memory, or any lower limit that a container or a scheduler has put on this process."""
    import psutil

    limits = [psutil.virtual_memory().total]
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    with contextlib.suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":/")[2])
        files = [part / "memory.max" for part in (group, *group.parents)] + [Path("memory/memory.limit_in_bytes")]
        texts = [path.read_text().strip() for file in files if (path := "/sys/fs/cgroup" / file).exists()]
        limits += [int(text) for text in texts if text.isdigit()]
    return min(limit for limit in limits if limit > 0)


def device_bytes(device: Any) -> int:
    """What a GPU's allocator may take, or the host's memory."""
    return (device.memory_stats() or {}).get("bytes_limit") or host_bytes()


def require_memory(needed: float, what: str, cure: str) -> None:
    """Refuse work that cannot fit, before any of it is done."""
    if needed > SMALL_BYTES and needed > (has := host_bytes()):
        raise InputError(
            f"{what} would need about {needed / 2**30:,.1f} GiB of memory, and this process may use "
            f"{has / 2**30:,.1f} GiB. {cure}"
        )
