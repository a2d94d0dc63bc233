"""The clustering that minimises the worst-case error at one xi, and other methods scored on the same objective."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Ints
from ..errors import InputError, check_choice
from ..network import Network
from . import baselines, sdp
from .constraints import Constraints
from .frontier import frontier
from .multilevel import Progress
from .objective import Clustering, checked_xi, in_network_order, score
from .problem import Problem


class Method(NamedTuple):
    labels: Callable[..., Ints]  # from the sorted adjacency matrix, xi and a random generator
    most_units: int
    most_ties: int


METHODS = {
    "sdp": Method(sdp.published, 400, 400**2),
    "louvain": Method(baselines.louvain, 200_000, 1_000_000),
    "3-net": Method(baselines.three_net, 1_000_000, 10_000_000),
    "spectral": Method(baselines.spectral, 25_000, 500_000),
}


def cluster(
    network: Network,
    xi: float,
    *,
    method: str = "search",
    seed: int = 0,
    start: Any = None,
    largest_cluster: int | None = None,
    fewest_clusters: int | None = None,
    together: Any = None,
    form: str | None = None,
    polish: bool = False,
    progress: Progress | None = None,
) -> Clustering:
    """Search for the clusters, and their number, that minimise b^2 + xi * v.

    The search is never worse than singletons, the connected components or `start`, where the limits allow those.
    `start` and `together` hold one label a unit in `network.ids` order; units with the same `together` share a
    cluster. `progress` is called with the fraction done.

    The other methods are "sdp", whose `form` is "squared" (the default) or "trace", and the baselines "louvain",
    "3-net" and "spectral". They take no start or limits. With `polish`, the search starts from their answer.

    Every answer depends on the seed and the sorted ids, and not on the order of the units.
    """
    check_choice("method", method, ["search", *METHODS])
    if form is not None and method != "sdp":
        raise InputError(f'`form` belongs to method="sdp", not {method!r}. Leave it out.')
    if method != "search":
        given = {
            "start": start,
            "largest_cluster": largest_cluster,
            "fewest_clusters": fewest_clusters,
            "together": together,
        }
        for name, value in given.items():
            if value is not None:
                raise InputError(f'Method {method!r} cannot take `{name}`. Leave it out, or use method="search".')
        found = _by_method(network, checked_xi(xi), method, form, seed)
        if not polish:
            if progress:
                progress(1.0)
            return found
        start = found.labels
    constraints = Constraints(largest_cluster, fewest_clusters, together)
    return frontier(network, [xi], seed=seed, start=start, constraints=constraints, progress=progress)[0]


def _by_method(network: Network, xi: float, method: str, form: str | None, seed: int) -> Clustering:
    labels, most_units, most_ties = METHODS[method]
    for name, count, most in [("units", network.units, most_units), ("ties", network.edges, most_ties)]:
        if count > most:
            raise InputError(
                f"Method {method!r} takes at most {most:,} {name}, and this network has {count:,}. "
                'Use method="search", which has no limit.'
            )
    if form is not None:
        check_choice("form", form, sdp.POWERS)
        labels = partial(labels, form=form)
    adjacency = Problem(network, seed=seed).adjacency
    return in_network_order(network, score(adjacency, labels(adjacency, xi, np.random.default_rng(seed)), xi))
