"""A network made ready for any number of searches."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import scipy.sparse as sp

from ..arrays import Ints
from ..errors import InputError
from ..network import Network
from .constraints import Constraints
from .graph import NO_LIMIT, Graph, contract, sorted_adjacency, unit_graph
from .multilevel import Progress
from .objective import Clustering, score, with_bias
from .repair import dissolve_oversized
from .search import search


class Problem:
    """The search's graph, with a node for each group that stays together. Labels here follow the sorted ids."""

    network: Network
    seed: int
    adjacency: sp.csr_array
    groups: Ints | None  # each unit's node, unless every unit has its own
    graph: Graph

    def __init__(self, network: Network, constraints: Constraints | None = None, seed: int = 0) -> None:
        if not isinstance(seed, Integral) or seed < 0:
            raise InputError(f"`seed` must be a whole number of 0 or more, not {seed!r}.")
        constraints = constraints or Constraints()
        self.network, self.seed, self.adjacency = network, seed, sorted_adjacency(network)
        groups, graph = constraints.finest(network), unit_graph(self.adjacency, network.directed)
        count = int(groups.max()) + 1
        self.groups = groups if count < network.units else None
        if self.groups is not None:
            graph = contract(graph, groups, count)
        largest = min(constraints.largest or NO_LIMIT, NO_LIMIT)
        self.graph = graph._replace(largest=int(largest), fewest=int(constraints.fewest or 1))

    def extremes(self) -> list[Clustering]:
        """The connected components, if the limits allow them, and last the finest clustering."""
        graph, components = self.graph, self.graph.components()
        allowed = [with_bias(self._of_units(components), 0.0, 0.0)] if graph.allows(components) else []
        if self.groups is None:
            return [*allowed, with_bias(graph.singletons(), (self.network.degree > 0).mean(), 0.0)]
        return [*allowed, score(self.adjacency, self.groups, 0.0)]

    def search(
        self, xis: Iterable[float], start: Ints | None, progress: Progress, quick: bool = False
    ) -> list[Clustering]:
        """Clusterings within the limits, at least one for each of `xis`. `start` is among them if it is allowed."""
        targets = sorted({self._capped(xi) for xi in xis}, reverse=True)
        if start is not None:
            start = dissolve_oversized(self.graph, self._of_nodes(start))
        answers = search(self.graph, targets, start, np.random.default_rng(self.seed), progress, quick)
        if start is not None and self.graph.allows(start):
            answers.append(start)
        return [score(self.adjacency, self._of_units(labels), 0.0) for labels in answers]

    def _capped(self, xi: float) -> float:
        """Past n^2 no merge can pay for itself, so nothing is lost by a ceiling that keeps the gains finite."""
        return min(xi, float(self.network.units) ** 2)

    def _of_units(self, labels: Ints) -> Ints:
        return labels if self.groups is None else labels[self.groups]

    def _of_nodes(self, labels: Ints) -> Ints:
        """A group that `labels` splits follows one of its units."""
        labels = labels.view(np.uint32)
        if self.groups is None:
            return labels
        last = np.zeros(self.graph.nodes, dtype=np.int64)
        np.maximum.at(last, self.groups, np.arange(len(labels)))
        return np.unique(labels[last], return_inverse=True)[1].astype(np.uint32)


def best_at(found: Sequence[Clustering], xi: float) -> Clustering:
    return min((replace(one, xi=xi) for one in found), key=lambda one: (one.objective, one.variance))
