"""From a path to bytes, and from any encoding to UTF-8."""

import codecs
import os
from pathlib import Path

import webencodings

from maxent_jax.errors import InputError
from maxent_jax.files import limits

FilePath = str | os.PathLike[str]

_R_CURE = "not tableaux. In R, load it and save the tableaux with write.csv(tableaux, 'tableaux.csv', na = '')"
_UNREADABLE = {
    (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0"): f"R data, {_R_CURE}",
    (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ"): f"R data or another compressed file, {_R_CURE}. Unpack any other kind",
    (b"ooBinaryFile",): "a binary Praat file. In Praat, choose 'Save as text file'",
    (b"%PDF", b"{\\rtf"): "a formatted document. Copy the tableaux into a spreadsheet, or save them as plain text",
}


def read_bytes(path: FilePath) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {type(path).__name__}.")
    try:
        with Path(os.path.expanduser(path)).open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            limits.require(str(path), size, limits.TEXT_BYTES, "bytes")
            data = stream.read(size or limits.TEXT_BYTES + 1)  # A pipe has no size.
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    limits.require(str(path), len(data), limits.TEXT_BYTES, "bytes")
    for signature, kind in _UNREADABLE.items():
        if data.startswith(signature):
            raise InputError(f"{path} is {kind}.")
    return data


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def to_utf8(data: bytes, source: str, encoding: str | None) -> bytes:
    """Valid UTF-8 with plain line ends. A byte-order mark says what `data` is in; failing that, `encoding` does."""
    name = encoding or "utf-8"
    try:
        "a".encode(name)  # Refuses the codecs that are not for text.
        text, used = webencodings.decode(data, webencodings.Encoding(name, codecs.lookup(name)), errors="strict")
        data = data.removeprefix(codecs.BOM_UTF8) if used.name == "utf-8" else text.encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{source}, line {line}: the text is not {getattr(error, 'encoding', name)}. Save it as UTF-8, or name "
            "its encoding, as in encoding='cp1252' (Windows) or encoding='mac-roman'."
        ) from None
    except LookupError:
        raise InputError(f"Unknown encoding '{name}'. Try 'utf-8', 'cp1252', 'mac-roman' or 'utf-16-le'.") from None
    if b"\0" in data:
        raise InputError(
            f"{source} holds null characters, so it is not plain text. "
            "If it is UTF-16 without a byte-order mark, pass encoding='utf-16-le'."
        )
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
