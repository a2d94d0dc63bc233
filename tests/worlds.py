"""Small networks and repeated experiments with a known truth."""

import numpy as np

import netexp_core as ne


def village_network(villages=40, size=15, ties=3, leak=0.15, seed=0, **options):
    """Each unit names a few others, mostly in its own village. Also gives each unit's village."""
    rng = np.random.default_rng(seed)
    village = np.repeat(np.arange(villages), size)
    source = np.repeat(np.arange(len(village)), ties)
    inside = village[source] * size + rng.integers(size, size=len(source))
    target = np.where(rng.random(len(source)) < leak, rng.integers(len(village), size=len(source)), inside)
    return ne.Network.from_edges(source, target, ids=np.arange(len(village)), **options), village


def dense_mean(adjacency):
    """The neighbour average as a dense matrix, computed without the product's own operator."""
    matrix = adjacency.toarray().astype(float)
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def repeat(design, analyse, draws):
    """One estimate from each of several draws of the design."""
    return [analyse(design.assign(seed)) for seed in range(draws)]


def coverage(estimates, truth):
    return np.mean([estimate.low <= truth <= estimate.high for estimate in estimates])


def bias_in_standard_errors(estimates, truth):
    """The mean error over its simulation error."""
    values = np.array([estimate.value for estimate in estimates])
    return (values.mean() - truth) / values.std() * np.sqrt(len(values))
