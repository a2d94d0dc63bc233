"""Timing shared by the speed benchmarks."""

import os
import subprocess
import sys
import time


def timed(function, *arguments, **options):
    """The function's result, and the wall-clock seconds that it took."""
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def best_time(function, repeats=3):
    return min(timed(function)[1] for _ in range(repeats))


def gigabytes(usage):
    """The peak memory in a record of resource usage."""
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def in_subprocess(*arguments, folder):
    """Seconds and peak gigabytes of a Python process. It inherits its parent's peak, so keep the parent small."""
    child = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, stdout=subprocess.DEVNULL)
    (_, status, usage), seconds = timed(os.wait4, child.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return seconds, gigabytes(usage)
