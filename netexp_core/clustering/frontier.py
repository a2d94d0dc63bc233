"""The best clusterings found over a range of xi."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..network import Network
from .graph import sorted_adjacency, unit_graph
from .kernels import renumber
from .objective import Clustering, checked_xi, score, sorted_labels
from .search import search


def frontier(
    network: Network,
    xis: Iterable[float],
    *,
    seed: int = 0,
    start: Any = None,
    progress: Callable[[float], object] | None = None,
) -> list[Clustering]:
    """One clustering for each of `xis`, in their order."""
    xis = [checked_xi(xi) for xi in xis]
    adjacency = sorted_adjacency(network)
    graph, rng = unit_graph(adjacency, network.directed), np.random.default_rng(seed)
    labels = graph.singletons() if start is None else sorted_labels(network, start).view(np.uint32)
    found = [score(adjacency, labels.view(np.int32), 0.0)]
    for done, xi in enumerate(sorted(xis, reverse=True), 1):
        labels = renumber(search(graph, xi, labels, rng))[0]
        found.append(score(adjacency, labels.view(np.int32), xi))
        if progress:
            progress(done / len(xis))
    best = [min((replace(one, xi=xi) for one in found), key=lambda one: one.objective) for xi in xis]
    return [replace(one, labels=one.labels[network.rank]) for one in best]
