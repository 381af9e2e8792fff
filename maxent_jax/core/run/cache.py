"""Keep compiled programs on disk between runs."""

import os
from pathlib import Path

import jax
import platformdirs

MAX_BYTES = 256 * 2**20


def use_compilation_cache(folder: str | os.PathLike[str] | None = None) -> Path | None:
    """Turn on JAX's persistent compilation cache for this process, limited to 256 MB. Call it before fitting.

    Parameters
    ----------
    folder
        By default, $MAXENT_JAX_CACHE or else the user's own cache folder.

    Returns
    -------
    Path or None
        The folder; or None, with the cache left off, if it cannot be made or if others can write to it,
        since whoever writes there can run code as this user.
    """
    path = Path(folder or os.environ.get("MAXENT_JAX_CACHE") or platformdirs.user_cache_path("maxent-jax")).expanduser()
    path /= "compiled"  # The size limit deletes files, so it gets a folder of its own.
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)
        states = path.stat(), path.parent.stat()
    except OSError:
        return None
    is_shared = hasattr(os, "getuid") and any(state.st_uid != os.getuid() or state.st_mode & 0o022 for state in states)
    if is_shared or not os.access(path, os.W_OK):
        return None
    jax.config.update("jax_compilation_cache_dir", str(path))
    jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    return path
