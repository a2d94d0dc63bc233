"""The exact optimum of a tiny graph, by scoring every partition."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import scipy.sparse as sp

from ..arrays import Ints
from .graph import Graph

MOST_NODES = 10  # which have 115,975 partitions


def optima(graph: Graph, xis: Sequence[float]) -> list[Ints]:
    """The best labels at each xi, within the graph's limits."""
    labels, sizes = _partitions(graph.nodes), graph.sizes.astype(float)
    weights = sp.csr_array((graph.weights, graph.neighbours, graph.starts), shape=(graph.nodes,) * 2).toarray()
    cut, squares = np.zeros(labels.shape[1]), np.full(labels.shape[1], sizes @ sizes)
    for one, other in combinations(range(graph.nodes), 2):
        together = labels[one] == labels[other]
        cut += weights[one, other] * ~together
        squares += 2 * sizes[one] * sizes[other] * together
    squares[labels.max(axis=0) + 1 < graph.fewest] = np.nan
    if graph.largest < sizes.sum():
        for label in range(graph.nodes):
            squares[sizes @ (labels == label) > graph.largest] = np.nan
    return [labels[:, np.nanargmin(cut**2 + xi * squares)].astype(np.uint32) for xi in xis]


@cache
def _partitions(nodes: int) -> Ints:
    """A column of labels for each partition: every node joins an earlier cluster or opens the next."""
    labels = np.zeros((1, 1), dtype=np.int8)
    for size in range(1, nodes):
        choice, column = np.nonzero(np.arange(size + 1)[:, None] <= labels.max(axis=0) + 1)
        labels = np.vstack([labels[:, column], choice.astype(np.int8)])
    return np.ascontiguousarray(labels)
