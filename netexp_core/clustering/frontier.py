"""The best clusterings found over a range of xi: the trade between bias and variance."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from ..errors import InputError
from ..network import Network
from .graph import sorted_adjacency, unit_graph
from .multilevel import Progress
from .objective import Clustering, checked_xi, in_network_order, score, sorted_labels, with_bias
from .search import part, search


def frontier(
    network: Network, xis: Iterable[float], *, seed: int = 0, start: Any = None, progress: Progress | None = None
) -> list[Clustering]:
    """One clustering for each of `xis`, in their order, each warm-started from the next larger xi.

    Each is the best at its xi of all that were found, and of singletons, the connected components and `start`.
    So bias never falls and variance never rises as xi grows. The other arguments are those of `cluster`.
    """
    xis = [checked_xi(xi) for xi in xis]
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"`seed` must be a whole number of 0 or more, not {seed!r}.")
    supplied = None if start is None else sorted_labels(network, start)
    if not xis:
        return []
    report, rng = progress or (lambda done: None), np.random.default_rng(seed)
    adjacency = sorted_adjacency(network)
    graph = unit_graph(adjacency, network.directed)

    # Past n^2 no merge can pay for itself, so nothing is lost by a ceiling that keeps the gains finite.
    targets = sorted({min(xi, float(network.units) ** 2) for xi in xis}, reverse=True)
    answers = search(graph, targets, supplied, rng, part(report, 0, 0.95))
    if supplied is not None:
        answers.append(supplied)
    found = [with_bias(graph.components(), 0.0, 0.0), with_bias(graph.singletons(), (network.degree > 0).mean(), 0.0)]
    found += [score(adjacency, labels, 0.0) for labels in answers]
    points = [in_network_order(network, _best(found, xi)) for xi in xis]
    report(1.0)
    return points


def _best(found: list[Clustering], xi: float) -> Clustering:
    return min((replace(one, xi=xi) for one in found), key=lambda one: (one.objective, one.variance))
