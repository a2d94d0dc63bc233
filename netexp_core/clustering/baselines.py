"""Common ways to cluster a network, for comparison. Each treats a tie as mutual."""

import numpy as np
import scipy.sparse as sp
from numpy.random import Generator
from scipy.sparse.csgraph import dijkstra

from ..arrays import Floats, Ints
from .objective import score
from .rounding import roundings

MOST_EIGENVECTORS = 100
POWER_ROUNDS, POWER_STEPS = 20, 10


def louvain(adjacency: sp.csr_array, xi: float, rng: Generator) -> Ints:
    """Communities of high modularity, at the usual resolution of 1. `xi` plays no part."""
    import networkx as nx  # slow to import

    graph = nx.from_scipy_sparse_array(_mutual(adjacency))
    labels = np.empty(len(graph), dtype=np.uint32)
    for label, members in enumerate(nx.community.louvain_communities(graph, seed=int(rng.integers(2**32)))):
        labels[list(members)] = label
    return labels


def three_net(adjacency: sp.csr_array, xi: float, rng: Generator) -> Ints:
    """Random centres at least three steps apart, with each unit given to the nearest. `xi` plays no part."""
    ties = _mutual(adjacency)
    neighbours = np.split(ties.indices, ties.indptr[1:-1])
    covered, centres = np.zeros(len(neighbours), dtype=bool), []
    for unit in rng.permutation(len(neighbours)):
        if not covered[unit]:
            centres.append(unit)
            covered[neighbours[unit]] = True
            for neighbour in neighbours[unit]:
                covered[neighbours[neighbour]] = True
    nearest = dijkstra(ties, indices=centres, unweighted=True, min_only=True, return_predecessors=True)[2]
    return nearest.astype(np.uint32)


def spectral(adjacency: sp.csr_array, xi: float, rng: Generator) -> Ints:
    """k-means on the random walk's leading eigenvectors, at the best K for `xi`. Isolated units stand alone."""
    ties = _mutual(adjacency)
    labels, tied = np.arange(ties.shape[0], dtype=np.uint32), np.flatnonzero(np.diff(ties.indptr))
    if not len(tied):
        return labels

    def with_isolated(groups: Ints) -> Ints:
        labels[tied] = tied[groups]  # a label that no isolated unit has
        return labels.copy()

    found = map(with_isolated, roundings(_walk_vectors(ties[tied][:, tied], rng), rng))
    return min(found, key=lambda one: score(adjacency, one, xi).objective)


def _walk_vectors(ties: sp.csr_array, rng: Generator) -> Floats:
    """Leading eigenvectors by block power iteration, which finds the repeated eigenvalues of separate components."""
    scale = sp.diags_array(ties.sum(axis=1) ** -0.5)
    lazy_walk = sp.csr_array(scale @ ties @ scale + sp.eye_array(ties.shape[0])) / 2
    block = rng.standard_normal((ties.shape[0], min(ties.shape[0], MOST_EIGENVECTORS)))
    for _ in range(POWER_ROUNDS):
        for _ in range(POWER_STEPS):
            block = lazy_walk @ block
        block = np.linalg.qr(block)[0]
    return scale @ block @ np.linalg.eigh(block.T @ (lazy_walk @ block))[1][:, ::-1]


def _mutual(adjacency: sp.csr_array) -> sp.csr_array:
    """Symmetric ties, with weights in a range where their sums and reciprocals stay finite."""
    ties = adjacency.astype(float)
    ties.data = np.maximum(ties.data / ties.data.max(initial=0), 1e-100)
    return ties + ties.T
