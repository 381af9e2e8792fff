"""Keep compiled programs on disk between runs. This is apart from JAX's own cache, whose settings it leaves alone."""

import contextlib
import hashlib
import os
from pathlib import Path

import platformdirs

from maxent_jax.errors import InputError

MAX_BYTES = 256 * 2**20
_DIGEST_BYTES = 32

_choice: Path | bool | None = None
"""What `use_compilation_cache` was last told: a folder, True for the usual one, or False for none."""


def use_compilation_cache(folder: str | os.PathLike[str] | bool | None = None) -> Path | None:
    """Choose where this process keeps compiled programs. The cache is on by default, and limited to 256 MB.

    Parameters
    ----------
    folder
        False turns the cache off. By default, $MAXENT_JAX_CACHE or else the user's own cache folder.

    Returns
    -------
    Path or None
        The folder; or None, with the cache off, if it cannot be written or if others can write to it,
        since whoever writes there can run code as this user.
    """
    global _choice
    if not isinstance(folder, str | os.PathLike | bool | None):
        raise InputError(f"folder must be a path, or False to turn the cache off, not {folder!r}.")
    _choice = folder if isinstance(folder, bool) else Path(folder).expanduser().absolute() if folder else True
    return private_folder()


def private_folder() -> Path | None:
    """The folder to use now, or None."""
    is_refused = os.environ.get("MAXENT_JAX_NO_CACHE", "").lower() not in ("", "0", "false", "no", "off")
    if _choice is False or (_choice is None and is_refused):
        return None
    try:
        usual = os.environ.get("MAXENT_JAX_CACHE") or platformdirs.user_cache_path("maxent-jax")
        parent = _choice if isinstance(_choice, Path) else Path(usual).expanduser()
        path = parent / "compiled"  # The size limit deletes files, so it gets a folder of its own.
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.mkdir(mode=0o700, exist_ok=True)
        states = path.stat(), parent.stat()
    except (OSError, RuntimeError):  # The second if there is no home folder.
        return None
    is_shared = hasattr(os, "getuid") and any(state.st_uid != os.getuid() or state.st_mode & 0o022 for state in states)
    return None if is_shared or not os.access(path, os.W_OK) else path


def entry_path(folder: Path, description: str) -> Path:
    """Where the program of this description is kept."""
    return folder / f"{hashlib.sha256(description.encode(errors='replace')).hexdigest()}-cache"


def read_entry(path: Path) -> bytes | None:
    """The contents, or None if they are missing or damaged."""
    try:
        stored = path.read_bytes()
        path.touch()  # The entries that have gone longest unused are the first to be deleted.
    except OSError:
        return None
    digest, contents = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return contents if hashlib.sha256(contents).digest() == digest else None


def write_entry(path: Path, contents: bytes) -> None:
    """Store an entry all at once, since other processes may be reading, and keep the folder within its size."""
    draft = path.with_name(f"{os.urandom(8).hex()}-draft")
    with contextlib.suppress(OSError):  # A full disk only costs a later run its compilation.
        try:
            draft.write_bytes(hashlib.sha256(contents).digest() + contents)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        total = 0
        for entry in sorted(os.scandir(path.parent), key=lambda entry: -entry.stat().st_mtime):
            total += entry.stat().st_size
            if total > MAX_BYTES:
                os.unlink(entry)
