"""Helpers for tests that compile, or that count compilations."""

import contextlib

import jax

from maxent_jax.core.run.programs import compiler_options


def jit(function):
    """With the engine's own options."""
    return jax.jit(function, compiler_options=compiler_options(jax.default_backend()))


@contextlib.contextmanager
def compilations():
    seen = []

    def listen(event, _, **__):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield seen
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
