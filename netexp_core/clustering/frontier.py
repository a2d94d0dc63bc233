"""The best clusterings found over a range of xi: the trade between bias and variance."""

from collections.abc import Iterable
from typing import Any

from ..network import Network
from .constraints import Constraints
from .multilevel import Progress
from .objective import Clustering, checked_xi, in_network_order, sorted_labels
from .problem import Problem, best_at
from .search import part


def frontier(
    network: Network,
    xis: Iterable[float],
    *,
    seed: int = 0,
    start: Any = None,
    constraints: Constraints | None = None,
    progress: Progress | None = None,
) -> list[Clustering]:
    """One clustering for each of `xis`, in their order, each warm-started from the next larger xi.

    Each is the best at its xi of all that were found, and of singletons, the connected components and `start`,
    where `constraints` allow those. So bias never falls and variance never rises as xi grows. The other arguments
    are those of `cluster`.
    """
    xis, report = [checked_xi(xi) for xi in xis], progress or (lambda done: None)
    supplied = None if start is None else sorted_labels(network, start)
    if not xis:
        return []
    problem = Problem(network, constraints, seed)
    searched = problem.search(xis, supplied, part(report, 0, 0.95))
    found = problem.extremes() + searched
    points = [in_network_order(network, best_at(found, xi)) for xi in xis]
    report(1.0)
    return points
