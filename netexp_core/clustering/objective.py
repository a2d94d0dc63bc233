"""The worst-case error of a cluster design, b^2 + xi * v, computed exactly."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Ints
from ..errors import InputError
from ..labels import MISSING, encode
from ..network import Network
from .kernels import count_outside, renumber


@dataclass(frozen=True, eq=False)
class Clustering:
    """A partition of the units, scored at one `xi`.

    `labels` is in `network.ids` order and runs from 0, numbered by first appearance among the sorted ids.
    `bias` is b, the mean over units of the share of their neighbours (by weight) in another cluster, where an
    isolated unit counts 0. `variance` is v, the sum of the clusters' squared shares of the units.
    """

    labels: Ints = field(repr=False)
    bias: float
    variance: float
    xi: float

    @property
    def objective(self) -> float:
        return self.bias**2 + self.xi * self.variance

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1


def score_clusters(network: Network, labels: Any, xi: float) -> Clustering:
    """Score clusters given as one label a unit, in `network.ids` order."""
    xi = checked_xi(xi)
    codes = sorted_labels(network, labels)[network.rank]
    return score(network.adjacency, codes, xi)


def score(adjacency: sp.csr_array, labels: Ints, xi: float) -> Clustering:
    """Score int32 labels that are already numbered, in the order of the matrix."""
    degree = np.diff(adjacency.indptr)
    if adjacency.dtype == bool:
        outside = count_outside(adjacency.indptr.astype(np.int64), unsigned(adjacency.indices), labels)
        cut = (outside / np.maximum(degree, 1)).sum()
    else:
        cut = shares(adjacency).sum(where=np.repeat(labels, degree) != labels[adjacency.indices])
    sizes = np.bincount(labels)
    return Clustering(labels, float(cut) / len(labels), int((sizes * sizes).sum()) / len(labels) ** 2, xi)


def shares(adjacency: sp.csr_array) -> Floats:
    """Each stored tie's share of its row's weight."""
    degree = np.diff(adjacency.indptr)
    starts, counts = adjacency.indptr[:-1][degree > 0], degree[degree > 0]
    weights = adjacency.data.astype(float)
    for reduction in np.maximum, np.add:  # scaled by the largest first, so that no row's total overflows
        weights /= np.repeat(reduction.reduceat(weights, starts), counts)
    return weights


def unsigned(indices: Ints) -> Ints:
    """Column indices as the kernels take them."""
    return np.ascontiguousarray(indices, dtype=np.int32).view(np.uint32)


def sorted_labels(network: Network, labels: Any) -> Ints:
    """A user's labels in the order of the sorted ids, numbered by first appearance."""
    if not network.units:
        raise InputError("The network has no units to cluster. Give it at least one.")
    codes = encode(labels).codes
    if len(codes) != network.units:
        raise InputError(f"There are {len(codes):,} cluster labels for {network.units:,} units. Give one a unit.")
    if blank := int((codes == MISSING).sum()):
        raise InputError(f"{blank:,} units have a blank cluster. Give every unit a cluster.")
    ordered = np.empty(network.units, dtype=np.uint32)
    ordered[network.rank] = codes
    return renumber(ordered)[0].view(np.int32)


def checked_xi(xi: Any) -> float:
    try:
        value = float(xi)
    except (TypeError, ValueError):
        value = np.nan
    if not 0 <= value < np.inf:
        raise InputError(f"`xi` weighs variance against squared bias. Give a finite number of 0 or more, not {xi!r}.")
    return value
