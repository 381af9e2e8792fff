"""Saved posteriors: JSON with a format version, which holds a saved model and packed arrays of draws."""

import base64
from typing import Any

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.files import limits, models
from maxent_jax.files.atomic import write_atomically
from maxent_jax.files.text import FilePath

VERSION = 1


def pack(array: np.ndarray) -> str:
    """Little-endian doubles in row order, as base64: exact, and under half the size of decimals."""
    return base64.b64encode(np.ascontiguousarray(array, "<f8").tobytes()).decode()


def unpack(text: str, *shape: int) -> np.ndarray:
    """The inverse of `pack`. Damage raises a built-in error."""
    return np.frombuffer(base64.b64decode(text, validate=True), "<f8").astype(float).reshape(shape)


def write_posterior(path: FilePath, record: dict[str, Any], mode: dict[str, Any]) -> None:
    """Save a posterior's record, with that of its mode."""
    models.check_model_path(path)
    mode = {"format": models.FORMAT, "format_version": models.VERSION} | mode
    data = models.json_text(
        {"format": models.POSTERIOR_FORMAT, "format_version": VERSION, "mode": mode} | record
    ).encode()
    if len(data) > limits.TEXT_BYTES:
        raise InputError(
            f"These draws would take {len(data):,} bytes, and no file over {limits.TEXT_BYTES:,} can be read back. "
            "Sample fewer, or save to_arviz() with its to_netcdf."
        )
    write_atomically(path, data)


def is_posterior(record: Any) -> bool:
    """Whether what was read from a file claims to be a posterior."""
    return isinstance(record, dict) and record.get("format") == models.POSTERIOR_FORMAT


def current_posterior(path: FilePath, record: Any) -> dict[str, Any]:
    """From what was read from the file: a posterior's record, in the current format."""
    if not is_posterior(record):
        raise InputError(
            f"{path} is not a saved posterior, or is cut short. Give a file that a posterior's `save` wrote; "
            "for a model, use load_model."
        )
    if (version := record.get("format_version")) != VERSION:
        raise InputError(
            f"{path} has posterior format version {version}, but this release reads version {VERSION}. "
            "Upgrade maxent_jax."
        )
    return record | {"mode": models.current_model(path, record.get("mode"))}
