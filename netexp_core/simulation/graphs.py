"""Seeded networks that look like social ones, at any size."""

import numpy as np

from ..errors import InputError
from ..network import Network

TIES_AT_ONCE = 1 << 22
SMALLEST_COMMUNITY = 15
FARTHEST_NEARBY = 2_000


def social_network(units: int, *, degree: float = 20.0, mixing: float = 0.3, seed: int = 0) -> Network:
    """An undirected network with heavy-tailed degrees and communities, whose ids say nothing of either.

    Units stand on a ring, in communities of log-normal size, and each has a log-normal number of places in a
    lottery from which both ends of every tie are drawn. A share `mixing` of the ties ignores the communities:
    half of those go a short way along the ring and half go anywhere. Repeats and loops are dropped, so the mean
    degree falls somewhat below `degree`.
    """
    if units < 1 or not 0 <= degree < np.inf or not 0 <= mixing <= 1:
        raise InputError(
            f"Cannot generate a network with units={units}, degree={degree} and mixing={mixing}. "
            "Give at least one unit, a degree of 0 or more and a mixing between 0 and 1."
        )
    rng = np.random.default_rng(seed)
    places = np.ceil(rng.lognormal(0.5, 1.0, units)).astype(np.int64)
    holder = np.repeat(rng.permutation(units).astype(np.int32), places)
    sizes = SMALLEST_COMMUNITY + rng.lognormal(3.5, 1.2, units // SMALLEST_COMMUNITY + 1).astype(np.int64)
    borders = np.unique(np.minimum(np.r_[0, np.cumsum(sizes)], units))
    borders = np.r_[0, np.cumsum(places)][borders]
    community = np.repeat(np.arange(len(borders) - 1, dtype=np.int32), np.diff(borders))

    ends = np.empty((2, round(units * degree / 2)), dtype=np.int32)
    for first in range(0, ends.shape[1], TIES_AT_ONCE):
        batch = ends[:, first : first + TIES_AT_ONCE]
        source = np.sort(rng.integers(len(holder), size=batch.shape[1]))  # sorted, to read the tables in order
        target = rng.integers(borders[community[source]], borders[community[source] + 1])
        leaving = np.flatnonzero(rng.random(len(source)) < mixing)
        reach = np.where(rng.random(len(leaving)) < 0.5, FARTHEST_NEARBY, len(holder))
        target[leaving] = (source[leaving] + rng.integers(-reach, reach)) % len(holder)
        batch[:] = holder[source], holder[target]
    return Network.from_positions(np.arange(units), ends[0], ends[1])
