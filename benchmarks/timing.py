"""Timing shared by the speed benchmarks."""

import time


def timed(function, *arguments, **options):
    """The function's result, and the wall-clock seconds that it took."""
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def best_time(function, repeats=3):
    return min(timed(function)[1] for _ in range(repeats))
