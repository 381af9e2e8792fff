"""Write files so that a failure leaves the old ones whole."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Mapping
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
    write_together({path: data})


def write_together(files: Mapping[str | os.PathLike[str], bytes]) -> None:
    """Like `write_atomically`, but no file is replaced until all the new contents are safely on disk."""
    with contextlib.ExitStack() as cleanup:
        drafts = []
        for path, data in files.items():
            with _explained(path):
                given = Path(os.path.expanduser(path))
                if given.exists() and not given.is_file():
                    given.write_bytes(data)  # A pipe or a device must not be replaced by a file.
                    continue
                target = Path(os.path.realpath(given))
                draft = target.with_name(f".{os.urandom(8).hex()}.tmp")
                cleanup.callback(_discard, draft)
                _write_draft(draft, target, data)
                drafts.append((path, draft, target))
        for path, draft, target in drafts:
            with _explained(path):
                os.replace(draft, target)


def _write_draft(draft: Path, target: Path, data: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):  # Renaming would get round a file's write protection.
        raise PermissionError(errno.EACCES, "the file is read-only")
    with draft.open("xb") as stream:
        if target.exists():
            shutil.copymode(target, draft)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _discard(draft: Path) -> None:
    with contextlib.suppress(OSError):
        draft.unlink()


@contextlib.contextmanager
def _explained(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"Cannot write {path}: its folder does not exist. Create the folder first.") from error
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
