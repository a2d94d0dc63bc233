"""The worst-case error of a cluster design, b^2 + xi * v, computed exactly."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Ints
from ..display import Row, Tabular, frame
from ..errors import InputError
from ..labels import MISSING, encode
from ..network import Network
from .graph import sorted_adjacency, structure
from .kernels import outside_shares, renumber


@dataclass(frozen=True, eq=False)
class Clustering(Tabular):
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

    def to_frame(self) -> Any:
        """Each unit's cluster, in `network.ids` order."""
        return frame({"cluster": self.labels})

    def _rows(self) -> list[Row]:
        return [{name: getattr(self, name) for name in ("clusters", "bias", "variance", "xi", "objective")}]


def score_clusters(network: Network, labels: Any, xi: float) -> Clustering:
    """Score clusters given as one label a unit, in `network.ids` order."""
    xi, labels = checked_xi(xi), sorted_labels(network, labels)
    return in_network_order(network, score(sorted_adjacency(network), labels, xi))


def score(adjacency: sp.csr_array, labels: Ints, xi: float) -> Clustering:
    """Score the search's kind of labels, in the order of the matrix."""
    weights = np.empty(0) if adjacency.dtype == bool else adjacency.data
    return with_bias(labels, outside_shares(*structure(adjacency), weights, labels).mean(), xi)


def with_bias(labels: Ints, bias: float, xi: float) -> Clustering:
    """Finish the score of labels whose bias is known."""
    labels = renumber(labels)[0]
    sizes = np.bincount(labels)
    return Clustering(labels.view(np.int32), float(bias), int((sizes * sizes).sum()) / len(labels) ** 2, xi)


def in_network_order(network: Network, clustering: Clustering) -> Clustering:
    return replace(clustering, labels=clustering.labels[network.rank])


def sorted_labels(network: Network, labels: Any) -> Ints:
    """A user's labels in the order of the sorted ids, numbered from 0."""
    codes = encode(labels).codes
    if len(codes) != network.units:
        raise InputError(f"There are {len(codes):,} cluster labels for {network.units:,} units. Give one a unit.")
    if blank := int((codes == MISSING).sum()):
        raise InputError(f"{blank:,} units have a blank cluster. Give every unit a cluster.")
    ordered = np.empty(network.units, dtype=np.uint32)
    ordered[network.rank] = codes
    return ordered


def checked_xi(xi: Any) -> float:
    try:
        value = float(xi)
    except (TypeError, ValueError):
        value = np.nan
    if not 0 <= value < np.inf:
        raise InputError(f"`xi` weighs variance against squared bias. Give a finite number of 0 or more, not {xi!r}.")
    return value
