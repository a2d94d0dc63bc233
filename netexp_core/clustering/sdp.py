"""Causal clustering as published by Viviano and others: a semidefinite relaxation, rounded by k-means."""

import numpy as np
import scipy.sparse as sp
from numpy.random import Generator

from ..arrays import Floats, Ints
from ..errors import DesignError
from .graph import unit_graph
from .objective import score
from .rounding import roundings

POWERS = {"squared": 2, "trace": 1}  # of the bias, in each form's objective
TOLERANCE = 1e-3
MOST_ITERATIONS = 2_500


def published(adjacency: sp.csr_array, xi: float, rng: Generator, form: str = "squared") -> Ints:
    """The rounding, over all K, with the least b^2 + xi * v, or in the trace form the least b + xi * v."""
    values, vectors = np.linalg.eigh(relaxation(adjacency, xi, form))
    vectors = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]  # unscaled, those past the rank would be noise
    found = (score(adjacency, labels, xi) for labels in roundings(vectors, rng))
    return min(found, key=lambda one: one.bias ** POWERS[form] + xi * one.variance).labels.view(np.uint32)


def relaxation(adjacency: sp.csr_array, xi: float, form: str) -> Floats:
    """The best semidefinite matrix with a unit diagonal, standing in for the matrix of who shares a cluster."""
    import cvxpy as cp  # slow to import, and nothing else needs it

    units, graph = adjacency.shape[0], unit_graph(adjacency, directed=True)
    ties = sp.csr_array((graph.weights, graph.neighbours, graph.starts), shape=adjacency.shape).toarray().astype(float)
    together = cp.Variable((units, units), PSD=True)
    bias = cp.sum(cp.multiply(ties, 1 - together)) / (2 * units)
    objective = bias ** POWERS[form] + xi * cp.sum(together) / units**2
    # Scaled so that the coefficients are near 1, where the solver's tolerance means something.
    problem = cp.Problem(cp.Minimize(objective * (units / (1 + xi / units))), [cp.diag(together) == 1])
    problem.solve(solver=cp.SCS, eps=TOLERANCE, max_iters=MOST_ITERATIONS)
    if together.value is None:
        raise DesignError(f'The semidefinite solver ended as {problem.status!r}. Use method="search".')
    return together.value
