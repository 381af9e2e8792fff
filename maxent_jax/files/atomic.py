"""Write a file so that a failure leaves the old one whole."""

import contextlib
import errno
import os
import secrets
import shutil
from pathlib import Path

from maxent_jax.errors import InputError


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` with `data`, all at once or not at all.

    A symbolic link is followed, an existing file keeps its permissions, and a new one gets the usual ones.

    Raises
    ------
    InputError
        If the file cannot be written.
    """
    try:
        given = Path(path).expanduser()
        if given.exists() and not given.is_file():
            given.write_bytes(data)  # A pipe or a device must not be replaced by a file.
        else:
            _replace(Path(os.path.realpath(given)), data)
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {path}: its folder does not exist. Create the folder first.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def _replace(target: Path, data: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):  # Renaming would get round a file's write protection.
        raise PermissionError(errno.EACCES, "the file is read-only")
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
