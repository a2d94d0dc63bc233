"""The weighted graph that the search works on, and its contractions."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Ints
from ..errors import InputError
from ..network import Network
from . import kernels

NO_LIMIT = 2**32


class Graph(NamedTuple):
    """A symmetric graph in CSR form, whose nodes each stand for `sizes` units.

    Two units are tied by the sum of the shares that each has of the other's neighbourhood. So with `cut` the
    weight between clusters, n^2 times the objective is cut^2 + xi * (the sum of squared cluster sizes).
    A cluster may hold at most `largest` units, and there must be at least `fewest` clusters.
    """

    starts: Ints  # int64
    neighbours: Ints  # uint32
    weights: Floats  # float32, above 0
    sizes: Ints  # uint32
    largest: int = NO_LIMIT
    fewest: int = 1

    @property
    def nodes(self) -> int:
        return len(self.sizes)

    @property
    def work(self) -> int:
        """The cost of one sweep, in ties read. A node costs about as much as ten."""
        return len(self.neighbours) + 10 * self.nodes

    def singletons(self) -> Ints:
        return np.arange(self.nodes, dtype=np.uint32)

    def cut(self, labels: Ints) -> float:
        return kernels.cut_weight(self.starts, self.neighbours, self.weights, labels)

    def cost(self, labels: Ints, xi: float) -> float:
        """n^2 times the objective, to single precision."""
        return self.cut(labels) ** 2 + xi * float((np.bincount(labels, self.sizes) ** 2).sum())

    def allows(self, labels: Ints) -> bool:
        if (self.largest, self.fewest) == (NO_LIMIT, 1):
            return True
        totals = np.bincount(labels, self.sizes)
        return bool(totals.max() <= self.largest and np.count_nonzero(totals) >= self.fewest)

    def components(self) -> Ints:
        labels = self.singletons()
        kernels.join_components(self.starts, self.neighbours, labels)
        return labels


def sorted_adjacency(network: Network) -> sp.csr_array:
    """The adjacency matrix with its units in the order of their sorted ids, where row order cannot reach a result."""
    if not network.units:
        raise InputError("The network has no units to cluster. Give it at least one.")
    if (np.diff(network.rank) > 0).all():
        return network.adjacency
    rows = network.adjacency[np.argsort(network.rank)]
    matrix = sp.csr_array((rows.data, network.rank[rows.indices], rows.indptr), shape=rows.shape)
    matrix.sort_indices()
    return matrix


def structure(matrix: sp.csr_array) -> tuple[Ints, Ints]:
    """A matrix's row starts and column indices, in the one pair of types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64), np.ascontiguousarray(matrix.indices, dtype=np.int32).view(np.uint32)


def unit_graph(adjacency: sp.csr_array, directed: bool) -> Graph:
    """The graph with one node a unit."""
    starts, neighbours = structure(adjacency)
    weights, sizes = np.empty(len(neighbours), dtype=np.float32), np.ones(adjacency.shape[0], dtype=np.uint32)
    if adjacency.dtype == bool and not directed:
        kernels.tie_weights(starts, neighbours, 1 / np.maximum(np.diff(starts), 1).astype(np.float32), weights)
        return Graph(starts, neighbours, weights, sizes)
    kernels.row_shares(starts, adjacency.data.astype(float, copy=False), weights)
    one_way = sp.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
    both = one_way + one_way.T  # which also drops any tie that was rounded to 0
    return Graph(*structure(both), both.data, sizes)


def contract(graph: Graph, groups: Ints, count: int) -> Graph:
    """The graph with one node for each of `count` groups. Any clustering of it scores as it does on `graph`."""
    room = min(len(graph.neighbours), count * count) + 1  # pages that are never written take no memory
    starts = np.zeros(count + 1, dtype=np.int64)
    neighbours, weights = np.empty(room, dtype=np.uint32), np.empty(room, dtype=np.float32)
    members, bounds = kernels.list_members(groups, count, graph.singletons())
    kernels.merge_ties(*graph[:3], groups, members, bounds, np.zeros(count), starts, neighbours, weights)
    sizes = np.bincount(groups, graph.sizes).astype(np.uint32)
    return Graph(starts, neighbours[: starts[-1]], weights[: starts[-1]], sizes, graph.largest, graph.fewest)
