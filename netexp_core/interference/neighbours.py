"""Averages over each unit's neighbours."""

import numpy as np
import scipy.sparse as sp


def neighbour_mean(adjacency: sp.csr_array) -> sp.csr_array:
    """The matrix that averages over neighbours by weight. An isolated unit's row is empty."""
    totals = adjacency @ np.ones(adjacency.shape[0])
    data = adjacency.data / np.repeat(totals, np.diff(adjacency.indptr))
    return sp.csr_array((data, adjacency.indices, adjacency.indptr), shape=adjacency.shape)
