"""The clustering that minimises the worst-case error at one xi."""

from typing import Any

from ..network import Network
from .frontier import frontier
from .multilevel import Progress
from .objective import Clustering


def cluster(
    network: Network, xi: float, *, seed: int = 0, start: Any = None, progress: Progress | None = None
) -> Clustering:
    """Search for the clusters, and their number, that minimise b^2 + xi * v.

    The answer is never worse than singletons, the connected components or `start`, which holds one label a unit
    in `network.ids` order. It depends on the seed and the sorted ids, and not on the order of the units or the
    number of cores. `progress` is called with the fraction done.
    """
    return frontier(network, [xi], seed=seed, start=start, progress=progress)[0]
