"""Ways to bring a clustering within a graph's limits, for the search to go on from."""

import numpy as np

from ..arrays import Ints
from . import kernels
from .graph import Graph


def dissolve_oversized(graph: Graph, labels: Ints) -> Ints:
    """Let every node of a cluster that is too large stand alone."""
    return _set_apart(labels, np.flatnonzero(np.bincount(labels, graph.sizes)[labels] > graph.largest))


def peel(graph: Graph, labels: Ints, xi: float) -> Ints:
    """Set apart the nodes that cost least to lose, until there are enough clusters."""
    while (short := graph.fewest - np.count_nonzero(totals := np.bincount(labels, graph.sizes))) > 0:
        inside, cut = kernels.inside_weights(*graph[:3], labels), graph.cut(labels)
        rest = totals[labels] - graph.sizes
        costs = np.where(rest > 0, inside * (2 * cut + inside) - 2 * xi * graph.sizes * rest, np.inf)
        # Only a part at a time, since each that leaves changes the cost of its neighbours.
        labels = _set_apart(labels, np.argsort(costs, kind="stable")[: 1 + short // 3])
    return labels


def _set_apart(labels: Ints, nodes: Ints) -> Ints:
    apart = labels.copy()
    apart[nodes] = np.flatnonzero(np.bincount(np.delete(labels, nodes), minlength=len(labels)) == 0)[: len(nodes)]
    return apart
