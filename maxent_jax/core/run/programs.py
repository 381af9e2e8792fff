"""Compile a function for the shapes of its arguments, and keep the result: a few in memory, and more on disk.

A program is looked up by what would be traced: the function, its static arguments, and the structure and shapes of the
others. The engine's own code is identified by its source, so that a later run need not even trace it. A user's code
enters only as a `fingerprint` among those arguments.
"""

import atexit
import contextlib
import functools
import pickle
import re
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import serialize_executable

from maxent_jax.core.run import cache
from maxent_jax.core.run.identity import describe_environment

MAX_PROGRAMS = 64
"""Each holds megabytes, and a few hundred of the 65,530 memory maps that Linux allows a process."""

CPU_OPTIONS: dict[str, Any] = {
    # jaxlib 0.10.2 can miscompile a product fused with a sum (jax-ml/jax issue 39103), so its library of kernels gets
    # single products only.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    # The rest halve the time of a large search. The first pass splits short sums into several kernels, the second
    # splits kernels over cores that our own threads already fill, and the third drops the barriers that keep kernels
    # apart. Higher levels unroll loops instead of vectorising.
    "xla_disable_hlo_passes": "tree_reduction_rewriter,cpu-parallel-task-assigner,cse_barrier_expander",
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
}
if jax.__version_info__ < (0, 12):  # The older emitters, which 0.12 removed, compile twice as fast.
    CPU_OPTIONS["xla_cpu_use_fusion_emitters"] = False

_LAPACK = re.compile(r"@lapack_")
_BATCHED_LAPACK = re.compile(r"@lapack_.*: \(tensor<(\d+x){3}")


class _Program(NamedTuple):
    executable: Any
    is_exclusive: bool
    """Whether it must not run beside another like it.

    jaxlib splits a batched LAPACK call over XLA's threads and waits for the parts. If every thread is waiting, none is
    left to do them. The engine makes no such call on a CPU, but a user's prior or optimiser may.
    """


_programs: OrderedDict[Any, _Program] = OrderedDict()
_lookup, _exclusive = threading.Lock(), threading.Lock()
_compiling: defaultdict[Any, Any] = defaultdict(threading.Lock)
_left_behind: set[threading.Thread] = set()


def run(function: Callable[..., Any], static: tuple[Any, ...], arguments: tuple[Any, ...], device: Any) -> Any:
    """``function(*static, *arguments)``, compiled for the device in JAX's current precision.

    The static arguments must be hashable, and described in full by their repr. The leaves of the others must be
    arrays, and the function must return arrays in plain tuples or lists.
    """
    leaves, structure = jax.tree.flatten(arguments)
    shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
    key = function, static, structure, shapes, device, jax.dtypes.canonicalize_dtype(float)
    if (program := _recall(key)) is None:
        with _compiling[device]:  # Threads that need the same program wait for the first to make it.
            program = _recall(key) or _remember(key, _load_or_compile(function, static, structure, shapes, device))
        if threading.current_thread() in _left_behind:
            raise SystemExit
    if not program.is_exclusive:
        return program.executable(*leaves)
    with _exclusive:
        return jax.block_until_ready(program.executable(*leaves))


@atexit.register
def _finish_compiling() -> None:
    """Ctrl-C can leave a thread in the compiler. Python would abort if it were still inside JAX at shutdown."""
    _left_behind.update(thread for thread in threading.enumerate() if thread.daemon)
    for lock in list(_compiling.values()):
        with lock:
            pass


def forget_programs() -> None:
    """Drop those in memory."""
    with _lookup:
        _programs.clear()


def _recall(key: Any) -> _Program | None:
    with _lookup:
        if (program := _programs.get(key)) is not None:
            _programs.move_to_end(key)
        return program


def _remember(key: Any, program: _Program) -> _Program:
    with _lookup:
        _programs[key] = program
        if len(_programs) > MAX_PROGRAMS:
            _programs.popitem(last=False)
    return program


@functools.cache
def compiler_options(platform: str) -> dict[str, Any]:
    """Those for a platform. With a JAX newer than any that has been tested, only those that it still accepts."""
    if platform != "cpu" or jax.__version_info__ < (0, 13):
        return CPU_OPTIONS if platform == "cpu" else {}
    accepted = {}
    for name, value in CPU_OPTIONS.items():
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            _lower(jnp.negative, [((), np.float32)], jax.local_devices(backend="cpu")[0]).compile({name: value})
            accepted[name] = value
    return accepted


def _lower(function: Callable[..., Any], shapes: Any, device: Any) -> Any:
    sharding = jax.sharding.make_single_device_sharding(device)
    examples = [jax.ShapeDtypeStruct(shape, dtype, sharding=sharding) for shape, dtype in shapes]
    with jax.default_device(device):
        return jax.jit(function).trace(*examples).lower()


def _load_or_compile(function: Callable[..., Any], static: Any, structure: Any, shapes: Any, device: Any) -> _Program:
    path = None
    if (folder := cache.private_folder()) and (environment := describe_environment(device)):
        names = [
            f"{part.__module__}.{part.__name__}" if isinstance(part, FunctionType) else part
            for part in (function, *static)
        ]
        path = cache.entry_path(
            folder, repr((environment, compiler_options(device.platform), names, structure, shapes))
        )
        if (contents := cache.read_entry(path)) is not None:
            with contextlib.suppress(Exception):  # Whatever is wrong with an entry, compiling replaces it.
                return _load(contents, device)

    lowered = _lower(lambda *leaves: function(*static, *jax.tree.unflatten(structure, leaves)), shapes, device)
    text = lowered.as_text()
    program = _Program(lowered.compile(compiler_options(device.platform)), bool(_BATCHED_LAPACK.search(text)))
    if path is not None:
        with contextlib.suppress(Exception):  # Some programs cannot be stored, such as those that call back to Python.
            stored = (
                serialize_executable.serialize(program.executable),
                program.is_exclusive,
                bool(_LAPACK.search(text)),
            )
            cache.write_entry(path, pickle.dumps(stored))
    return program


def _load(contents: bytes, device: Any) -> _Program:
    serialized, is_exclusive, uses_lapack = pickle.loads(contents)
    if uses_lapack:
        _start_lapack(device)
    where = {"backend": device.client, "execution_devices": [device]}
    return _Program(serialize_executable.deserialize_and_load(*serialized, **where), is_exclusive)


@functools.cache
def _start_lapack(device: Any) -> None:
    """JAX links LAPACK when it first lowers a call to it. A loaded program is never lowered, and would crash."""
    _lower(lambda matrix: lax.linalg.cholesky(matrix, symmetrize_input=False), [((2, 2), np.float32)], device)
