"""Timers."""

import os
import resource
import subprocess
import sys
import time

import threadpoolctl


def timed(call, repeats=3):
    """The least time of several calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def taking_turns(calls, repeats):
    """Each call's first time, least warm time and result. They take turns, so that a busy spell slows them alike."""
    first, results = zip(*(timed(call, 1) for call in calls), strict=True)
    rounds = [[timed(call, 1)[0] for call in calls] for _ in range(repeats)]
    return first, [min(seconds) for seconds in zip(*rounds, strict=True)], results


def on_one_thread(call):
    """The call with one BLAS thread, which suits the baselines best. The libraries are found outside its time."""
    return threadpoolctl.ThreadpoolController().wrap(limits=1)(call)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def in_new_process(module, *arguments):
    """Run a benchmark module by itself, so that its first calls and its peak memory are its own."""
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    if status := subprocess.run(command, env=os.environ | {"MAXENT_JAX_NO_CACHE": "1"}).returncode:
        sys.exit(status)
