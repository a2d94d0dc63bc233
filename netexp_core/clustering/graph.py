"""The weighted graph that the search works on, and its contractions."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Ints
from ..network import Network
from . import kernels
from .objective import shares, unsigned


class Graph(NamedTuple):
    """A symmetric graph in CSR form, whose nodes each stand for `sizes` units.

    Two units are tied by the sum of the shares that each has of the other's neighbourhood. So with `cut` the
    weight between clusters, n^2 times the objective is cut^2 + xi * (the sum of squared cluster sizes).
    """

    starts: Ints  # int64
    neighbours: Ints  # uint32
    weights: Floats  # float32, above 0
    sizes: Ints  # uint32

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


def sorted_adjacency(network: Network) -> sp.csr_array:
    """The adjacency matrix with its units in the order of their sorted ids."""
    if (np.diff(network.rank) > 0).all():
        return network.adjacency
    rows = network.adjacency[np.argsort(network.rank)]
    return sp.csr_array((rows.data, network.rank[rows.indices], rows.indptr), shape=rows.shape).sorted_indices()


def unit_graph(adjacency: sp.csr_array, directed: bool) -> Graph:
    """The graph with one node a unit."""
    sizes = np.ones(adjacency.shape[0], dtype=np.uint32)
    if directed or adjacency.dtype != bool:
        one_way = sp.csr_array(
            (shares(adjacency).astype(np.float32), adjacency.indices, adjacency.indptr), shape=adjacency.shape
        )
        both = one_way + one_way.T  # drops any share that was rounded to 0
        return Graph(both.indptr.astype(np.int64), unsigned(both.indices), both.data, sizes)
    starts, neighbours = adjacency.indptr.astype(np.int64), unsigned(adjacency.indices)
    weights = np.empty(len(neighbours), dtype=np.float32)
    kernels.tie_weights(starts, neighbours, 1 / np.maximum(np.diff(starts), 1).astype(np.float32), weights)
    return Graph(starts, neighbours, weights, sizes)


def contract(graph: Graph, groups: Ints, count: int) -> Graph:
    """The graph with one node for each of `count` groups. Any clustering of it scores as it does on `graph`."""
    room = min(len(graph.neighbours), count * count) + 1
    starts = np.zeros(count + 1, dtype=np.int64)
    neighbours, weights = np.empty(room, dtype=np.uint32), np.empty(room, dtype=np.float32)
    members, bounds = kernels.list_members(groups, count)
    kernels.merge_ties(*graph[:3], groups, members, bounds, starts, neighbours, weights)
    sizes = np.bincount(groups, graph.sizes).astype(np.uint32)
    return Graph(starts, neighbours[: starts[-1]], weights[: starts[-1]], sizes)
