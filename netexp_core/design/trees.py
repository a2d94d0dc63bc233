"""Minimum spanning trees of points, and the pieces that they are cut into."""

from typing import NamedTuple

import numba
import numpy as np

from ..arrays import Bools, Floats, Ints
from .similar import cells, squared_distances

EXACT_ROWS = 10_000
SMALLEST_CELL = 1_000


class Forest(NamedTuple):
    """Each row's edge towards the root of its tree. A root is its own parent, at an infinite distance."""

    parent: Ints
    length: Floats  # squared
    odd: Bools  # whether the row is an odd number of edges from its root

    @property
    def children(self) -> Ints:
        """The rows that have an edge."""
        return np.flatnonzero(np.isfinite(self.length))

    def nearest_edges(self) -> Ints:
        """The rows whose edge is the shortest at one of its ends: the graph of nearest neighbours."""
        shortest, rows = self.length.copy(), self.children
        np.minimum.at(shortest, self.parent, self.length)
        return rows[self.length[rows] <= np.maximum(shortest[rows], shortest[self.parent[rows]])]


def spanning_forest(features: Floats, within: Ints | None = None) -> Forest:
    """The minimum spanning tree of each stratum. Past `EXACT_ROWS` rows it is that of each cell, in linear time."""
    features = np.ascontiguousarray(features, dtype=float)
    return Forest(*_prim(features, *cells(features, largest_cell(len(features)), within)))


def largest_cell(rows: int) -> int:
    """Comparing all pairs within cells of this size costs a fixed amount, or a fixed amount a row if that is more."""
    return max(SMALLEST_CELL, EXACT_ROWS**2 // max(rows, 1))


def pieces(forest: Forest, edges: Ints, most_rows: int, most_surplus: int) -> Ints:
    """Each row's piece, numbered from 0, once the edges of these rows are joined, shortest first.

    An edge is passed over if it would make a piece too large, or leave it with too many more odd rows than even
    ones, or the reverse.
    """
    by_length = edges[np.argsort(forest.length[edges], kind="stable")]
    root = _join(by_length, forest.parent, forest.odd, most_rows, most_surplus)
    return (np.cumsum(root == np.arange(len(root))) - 1)[root]


@numba.njit(cache=True, nogil=True)
def _prim(features: Floats, order: Ints, bounds: Ints) -> tuple[Ints, Floats, Bools]:
    parent, length, odd = np.arange(len(order)), np.full(len(order), np.inf), np.zeros(len(order), dtype=np.bool_)
    for cell in range(len(bounds) - 1):
        rows = order[bounds[cell] : bounds[cell + 1]].copy()
        points, distance = features[rows].T.copy(), np.empty(len(rows))
        best, link = np.full(len(rows), np.inf), rows.copy()
        newest = rows[-1]
        for outside in range(len(rows) - 1, 0, -1):  # the rows not yet in the tree are kept at the front
            squared_distances(points, features[newest], outside, distance)
            nearest, shortest = 0, np.inf
            for place in range(outside):
                # The newest row wins a tie, so that equally distant rows form a path and not a star.
                closer = distance[place] <= best[place]
                best[place] = distance[place] if closer else best[place]
                link[place] = newest if closer else link[place]
            for place in range(outside):
                if best[place] < shortest:
                    nearest, shortest = place, best[place]
            newest, last = rows[nearest], outside - 1
            parent[newest], length[newest], odd[newest] = link[nearest], shortest, not odd[link[nearest]]
            rows[nearest], best[nearest], link[nearest] = rows[last], best[last], link[last]
            for feature in range(len(points)):
                points[feature, nearest] = points[feature, last]
    return parent, length, odd


@numba.njit(cache=True, nogil=True)
def _join(edges: Ints, parent: Ints, odd: Bools, most_rows: int, most_surplus: int) -> Ints:
    root, size, surplus = np.arange(len(parent)), np.ones(len(parent), dtype=np.int64), 1 - 2 * odd.astype(np.int64)
    for row in edges:
        low, high = _find(root, row), _find(root, parent[row])
        if size[low] + size[high] <= most_rows and abs(surplus[low] + surplus[high]) <= most_surplus:
            root[low] = high
            size[high] += size[low]
            surplus[high] += surplus[low]
    for row in range(len(root)):
        root[row] = _find(root, row)
    return root


@numba.njit(cache=True, nogil=True)
def _find(root: Ints, row: int) -> int:
    while root[row] != row:
        root[row] = root[root[row]]
        row = root[row]
    return row
