"""From eigenvectors to clusters: k-means, for a range of numbers of clusters."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy.cluster.vq import kmeans, vq

from ..arrays import Floats, Ints

EVERY_COUNT_TO = 20
COUNTS_BEYOND = 15
RESTARTS = 3


def roundings(vectors: Floats, rng: Generator) -> Iterator[Ints]:
    """Labels from k-means on the first K columns, for K from 1 to the number of columns."""
    most = vectors.shape[1]
    every = min(most, EVERY_COUNT_TO)
    counts = np.union1d(np.arange(1, every + 1), np.geomspace(every, most, COUNTS_BEYOND).round().astype(int))
    yield np.zeros(len(vectors), dtype=np.uint32)
    for count in counts[1:]:
        points = np.ascontiguousarray(vectors[:, :count])
        for _ in range(RESTARTS):
            centres = kmeans(points, _spread_centres(points, count, rng))[0]
            yield vq(points, centres)[0].astype(np.uint32)


def _spread_centres(points: Floats, count: int, rng: Generator) -> Floats:
    """The k-means++ start, which stops short if the points take fewer than `count` values."""
    chosen, distance = [int(rng.integers(len(points)))], np.full(len(points), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
        if not distance.any():
            break
        chosen.append(rng.choice(len(points), p=distance / distance.sum()))
    return points[chosen]
