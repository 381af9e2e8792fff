"""Timers."""

import resource
import subprocess
import sys
import time


def timed(call, repeats=3):
    """The least time of several calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def in_new_process(module, *arguments):
    """Run a benchmark module by itself, so that its first calls and its peak memory are its own."""
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)], check=True)
