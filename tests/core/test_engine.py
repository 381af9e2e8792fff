"""The engine's own parts: closed-form curvature, tiling, lanes under vmap, and compiling once."""

import jax
import numpy as np
import pytest
from compiling import compilations, jit
from pytest import approx
from reference import simulate

import maxent_jax as mx
from maxent_jax.core.grammars.base import Context, Grammar
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.run import fits as batch
from maxent_jax.core.run import placement, programs
from maxent_jax.tableaux.check import check_tableaux
from maxent_jax.tableaux.compile import compile_tableaux


@pytest.mark.parametrize("kind", ["dense", "sparse", "hidden"])
def test_closed_form_curvature_is_the_hessian(kind):
    frame = simulate(0, [2, 3, 12] * 100, 64, 0.01) if kind == "sparse" else simulate(0, [2, 3, 12, 12])
    if kind == "hidden":
        frame = frame.assign(Hidden=frame["Output"], Output=frame.index // 3, Frequency=2)
    compiled = compile_tableaux(check_tableaux(frame))
    weights = np.linspace(0, 1, compiled.width)
    arguments = weights, compiled.counts, compiled.data, Context(compiled.present, weights)
    with jax.enable_x64(True):
        both = jit(lambda *a: (MaxEnt().curvature(*a)[0], Grammar.curvature(MaxEnt(), *a)[0]))
        closed, automatic = jax.device_get(both(*arguments))
    assert closed == approx(automatic, abs=1e-9)


@pytest.mark.parametrize(("width", "threads"), [(1, 3), (16, 1)])
@pytest.mark.parametrize(("k", "points"), [(3, 700), (150, 2)])
def test_lanes_and_threads_do_not_change_results(monkeypatch, width, threads, k, points):
    """Wide lanes under vmap are what a GPU runs."""
    frame = mx.datasets.french_onsets()

    def search(width, threads):
        monkeypatch.setattr(batch, "place", lambda *_: placement.Placement((jax.devices()[0],) * threads, width))
        return mx.cross_validate(frame, k, np.arange(points) % 2, np.geomspace(0.1, 50, points))

    plain, other = search(1, 1), search(width, threads)
    assert other.converged.all()
    assert other.fold_scores.to_numpy() == approx(plain.fold_scores.to_numpy(), abs=1e-4)
    assert other.weights == approx(plain.weights, abs=1e-3)


def test_the_french_models_compile_once_and_new_values_never():
    french = mx.datasets.french_onsets().assign(Fifth=[0, 1, 1, 0, 1, 0, 0, 1])
    programs.forget_programs()
    with compilations() as seen:
        for extra in ([], ["MaxStressed"], ["SSP"], ["MaxStressed", "SSP"], ["MaxStressed", "SSP", "Fifth"]):
            mx.optimize_weights(french, constraints=["StarComplex", "Max", *extra])
        mx.optimize_weights(french.assign(Frequency=range(8)), mu=[1, 2, 3, 4, 5], sigma=2, upper_bound=3)
        mx.optimize_weights(french, allow_negative_weights=True, fixed={"Max": 1})
        mx.cross_validate(french)
        mx.cross_validate(french, 70, [0, 1], np.linspace(1, 2, 300), grid_search=True)
    assert len(seen) == 1


def test_a_later_jax_gets_only_the_compiler_options_that_it_knows(monkeypatch):
    known = dict(programs.CPU_OPTIONS)
    monkeypatch.setitem(programs.CPU_OPTIONS, "xla_cpu_retired_option", True)
    monkeypatch.setattr(jax, "__version_info__", (9, 0, 0))
    assert programs.compiler_options.__wrapped__("cpu") == known


def test_an_interrupt_stops_every_thread(monkeypatch):
    calls = []

    def interrupt(self, count):
        calls.append(count)
        if len(calls) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr("maxent_jax.fitting.progress.Progress.__call__", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mx.cross_validate(mx.datasets.french_onsets(), 10, sigma_values=np.linspace(1, 2, 50_000))
    assert sum(calls) < 50_000
