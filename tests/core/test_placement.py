"""Where work goes, with stand-ins for accelerators; and the GPU's layout, run on the CPU."""

from typing import NamedTuple

import jax
import numpy as np
import pytest
from reference import simulate

import maxent_jax as mx
from benchmarks import gpu
from maxent_jax.core.run import placement, programs
from maxent_jax.core.run.placement import Work, fit_work, place

FIT = Work(seconds=1e-4, steps=6, bytes=2**18)


class Device(NamedTuple):
    platform: str
    id: int = 0
    limit: int = 2**36

    def memory_stats(self):
        return {"bytes_limit": self.limit}


@pytest.fixture
def machine(monkeypatch):
    def install(*devices):
        cpu = jax.local_devices(backend="cpu")
        monkeypatch.setattr(jax, "local_devices", lambda backend=None: cpu if backend == "cpu" else list(devices))
        monkeypatch.setattr(placement, "cores", lambda: 4)

    return install


def platforms(work, items):
    return [device.platform for device in place(work, items).devices]


def test_only_large_parallel_work_goes_to_the_gpus(machine):
    machine(Device("gpu", 0), Device("gpu", 1))
    assert (platforms(FIT, 10**6), place(FIT, 10**6).width) == (["gpu"] * 2, 4096)
    assert platforms(FIT, 130) == ["cpu"] * 4
    learner = Work(seconds=10, steps=10**7, bytes=2**10)
    assert platforms(learner, 1) == ["cpu"]
    assert platforms(learner, 8000) == ["gpu"] * 2


@pytest.mark.parametrize("platform", ["tpu", "METAL"])
def test_accelerators_without_float64_are_not_used(machine, platform):
    machine(Device(platform))
    assert platforms(FIT, 10**6) == ["cpu"] * 4


def test_lanes_fit_in_the_memory_that_the_gpu_reports(machine):
    machine(Device("gpu", limit=2**28))
    assert place(FIT, 10**6).width == 256
    assert platforms(FIT._replace(bytes=2**29), 10**6)[0] == "cpu"


def test_a_long_search_on_a_gpu_is_many_calls(machine):
    machine(Device("gpu"))
    chosen = place(FIT, 10**7)
    assert chosen.items_in_a_call(FIT) * chosen.lanes < 10**6


def hidden(frame):
    frame = frame.assign(Hidden=frame["Output"], Output=frame.index // 2)
    return frame.assign(Frequency=frame.groupby("Output")["Frequency"].transform("sum"))


@pytest.mark.parametrize("density", [0.01, 0.5])
@pytest.mark.parametrize("form", [lambda frame: frame, hidden], ids=["overt", "hidden"])
def test_the_memory_estimate_covers_what_the_compiler_allocates(form, density):
    programs.forget_programs()
    search = mx.cross_validate(form(simulate(0, [4] * 400, 80, density)), 2, sigma_values=0.1, starts=1)
    [program] = programs._programs.values()
    needed = program.executable.memory_analysis().temp_size_in_bytes
    assert (
        needed
        <= fit_work(search._experiment.problem.grammar, search._experiment.problem.compiled.data).bytes
        < 10 * needed
    )


@pytest.mark.slow
def test_the_gpu_check_passes_with_the_cpu_in_its_place():
    errors = gpu.check(is_small=True)
    assert len(errors) > 5
    assert np.max(list(errors.values())) <= 1


def test_the_gpu_check_notices_a_difference():
    assert gpu.difference([1.0, 2.001], [1.0, 2.0], None) > 1
    assert gpu.difference([np.nan], [1.0], 1e-3) > 1
