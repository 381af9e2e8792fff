"""Identify a user's function by what it computes. Its name and its identity stay the same when that changes."""

import hashlib
import os
from collections.abc import Callable
from typing import Any

import jax


def fingerprint(function: Callable[..., Any], *arguments: Any) -> str:
    """A digest of the program that the function lowers to on arguments of these shapes, constants included."""
    # JAX remembers traces by function, so it is given a new one.
    traced = jax.jit(lambda *arguments: function(*arguments)).trace(*arguments)
    text = (
        None if any(isinstance(value, jax.core.Tracer) for value in traced.jaxpr.consts) else traced.lower().as_text()
    )
    if text is None or "callback" in text:  # What it computes is not all in the text, so it is like no other function.
        return os.urandom(16).hex()
    return hashlib.sha256(text.encode()).hexdigest()
