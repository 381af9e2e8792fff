"""The same search on one device, on several, and in two processes on loopback."""

import socket
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

import maxent_jax as mx

SEARCH = """
import sys
import jax, numpy as np
import maxent_jax as mx
from maxent_jax.core.run import dispatch

out, devices, *cluster = sys.argv[1:]
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", int(devices))
if cluster:
    address, rank = cluster
    jax.distributed.initialize(
        address, 2, int(rank), coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
used, run = set(), dispatch.run
dispatch.run = lambda *arguments: (used.add(arguments[-1]), run(*arguments))[1]
search = mx.cross_validate(mx.datasets.french_onsets(), 3, sigma_values=np.geomspace(0.2, 50, 601))
if jax.process_index() == 0:  # These fit when they are first read, and must not wait for the other processes.
    search.path, search.model.save(out + ".json")
np.savez(out, scores=search.fold_scores, weights=search.weights, converged=search.converged, devices=len(used))
"""


def run(*commands):
    processes = [subprocess.Popen([sys.executable, "-c", SEARCH, *map(str, command)]) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0] * len(commands)
    finally:
        for process in processes:
            process.kill()


def assert_same_as_one_device(path, devices):
    expected = mx.cross_validate(mx.datasets.french_onsets(), 3, sigma_values=np.geomspace(0.2, 50, 601))
    with np.load(path) as found:
        assert found["devices"] == devices
        assert found["converged"].all()
        assert found["scores"] == approx(expected.fold_scores.to_numpy(), abs=1e-4)
        assert found["weights"] == approx(expected.weights, abs=1e-3)


def test_several_devices(tmp_path):
    run([tmp_path / "out.npz", 4])
    assert_same_as_one_device(tmp_path / "out.npz", 4)


@pytest.mark.slow
def test_two_processes(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    run(*([tmp_path / f"{rank}.npz", 2, address, rank] for rank in (0, 1)))
    for rank in (0, 1):
        assert_same_as_one_device(tmp_path / f"{rank}.npz", 2)
