"""Compiled passes over rows. The engine keeps each cluster's rows together: cluster g is starts[g]:starts[g + 1]."""

import numpy as np
from numba import njit

from ..arrays import Array, Floats, Ints


@njit(cache=True, nogil=True)
def destinations(codes: Ints, starts: Ints) -> Ints:
    """Where each row goes in a stable sort by code."""
    free = starts.copy()
    place = np.empty(len(codes), dtype=np.int64)
    for i in range(len(codes)):
        place[i] = free[codes[i]]
        free[codes[i]] += 1
    return place


@njit(cache=True, nogil=True)
def place_shifted(x: Floats, shift: Floats, place: Ints, out: Floats) -> None:
    """out[place] = x - shift, in one pass."""
    for i in range(x.shape[0]):
        row = place[i]
        for j in range(x.shape[1]):
            out[row, j] = x[i, j] - shift[j]


@njit(cache=True, nogil=True)
def cluster_products(matrix: Floats, vector: Floats, starts: Ints) -> Floats:
    """Each cluster's vector @ matrix, as (clusters, columns)."""
    sums = np.zeros((len(starts) - 1, matrix.shape[1]))
    for g in range(len(sums)):
        for i in range(starts[g], starts[g + 1]):
            value = vector[i]
            for j in range(matrix.shape[1]):
                sums[g, j] += value * matrix[i, j]
    return sums


@njit(cache=True, nogil=True)
def cluster_dots(first: Floats, second: Floats, starts: Ints) -> Floats:
    """Each cluster's inner product of two vectors."""
    sums = np.empty(len(starts) - 1)
    for g in range(len(sums)):
        total = 0.0
        for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
            total += first[i] * second[i]
        sums[g] = total
    return sums


def scattered(values: Array, place: Ints) -> Array:
    """The values moved to their places."""
    out = np.empty_like(values)
    out[place] = values
    return out
