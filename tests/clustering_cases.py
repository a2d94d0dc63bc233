"""Small random networks, and the clustering objective written straight from its definition."""

import numpy as np

import netexp_core as ne


def random_network(rng, units, ties, *, weighted=False, directed=False):
    source, target = rng.integers(units, size=(2, ties))
    weight = rng.lognormal(0, 1.5, ties) if weighted else None
    return ne.Network.from_edges(source, target, ids=rng.permutation(units), weight=weight, directed=directed)


def dense_objective(network, labels, xi):
    """The objective of each row of labels."""
    ties = network.adjacency.toarray().astype(float)
    shares = ties / np.where(ties.any(axis=1), ties.sum(axis=1), 1)[:, None]
    together = np.asarray(labels)[..., :, None] == np.asarray(labels)[..., None, :]
    bias = np.einsum("...ij,ij->...", ~together, shares) / network.units
    return bias**2 + xi * together.mean(axis=(-2, -1))
