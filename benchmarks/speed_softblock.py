"""`softblock` and one draw, beside a SciPy 6-nearest-neighbour query of the same points, and its growth with size.

    python benchmarks/speed_softblock.py [--units N]

Both use one thread. The peer's tree is built before its clock starts.
"""

import argparse

import numpy as np
from scipy.spatial import KDTree

import netexp_core as ne
from timing import best_time, timed


def softblock_time(points, repeats):
    covariates = {f"x{j}": column for j, column in enumerate(points.T.copy())}
    return best_time(lambda: ne.softblock(covariates).assign(0), repeats)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1_000_000)
    units, rng = parser.parse_args().units, np.random.default_rng(0)
    softblock_time(rng.normal(size=(1000, 5)), 1)  # compiles

    points = rng.normal(size=(units, 5))
    ours, peer = softblock_time(points, 1), timed(KDTree(points).query, points, k=6)[1]
    print(f"5 covariates, {units:,} units: {ours:.1f} s; SciPy's query {peer:.1f} s ({ours / peer:.2f}x)")

    points = rng.normal(size=(units, 20))
    small, large = softblock_time(points[: units // 10], 2), softblock_time(points, 2)
    print(f"20 covariates: {small:.2f} s at {units // 10:,} units, {large:.1f} s at {units:,} ({large / small:.1f}x)")
