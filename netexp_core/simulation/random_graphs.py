"""The textbook random graphs, seeded, in time proportional to their units and ties. Ids run from 0."""

import math
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from ..arrays import Ints
from ..errors import InputError
from ..network import Network


def erdos_renyi(units: int, *, degree: float = 10.0, seed: int = 0) -> Network:
    """Every pair is tied independently, with the chance that gives this mean degree."""
    _check(units, degree)
    return _network(units, _pairs(units, degree / (units - 1), seed))


def watts_strogatz(units: int, *, degree: int = 10, rewire: float = 0.1, seed: int = 0) -> Network:
    """A ring on which each unit is tied to its `degree` nearest, and each tie is then moved with chance `rewire`."""
    _check(units, degree)
    if degree % 2 or not 0 <= rewire <= 1:
        raise InputError(f"`degree` is {degree} and `rewire` {rewire}. Give an even degree, and a chance from 0 to 1.")
    return _network(units, _ends(nx.watts_strogatz_graph(int(units), int(degree), rewire, seed=int(seed))))


def block_model(sizes: Sequence[int] | Ints, *, inside: float = 8.0, outside: float = 2.0, seed: int = 0) -> Network:
    """Blocks of consecutive ids. On average a unit has `inside` neighbours in its block and `outside` in others.

    Pairs are tied independently, and a block too small for `inside` is complete. networkx's generator visits every
    pair of blocks, so here one sparse graph over all the units supplies the ties between them.
    """
    counts = np.asarray(sizes)
    if counts.ndim != 1 or counts.dtype.kind not in "iu" or counts.min() < 1:
        raise InputError("`sizes` must list a whole number of units, 1 or more, for each block.")
    units = int(counts.sum())
    _check(units, inside, "inside")
    _check(units, outside, "outside")
    block, starts = np.repeat(np.arange(len(counts)), counts), np.cumsum(counts) - counts
    first, *seeds = np.random.SeedSequence(seed).generate_state(len(counts) + 1).tolist()
    strangers = units - float(counts[block].mean())
    between = _pairs(units, outside / strangers if strangers else 0.0, first)
    within = [
        start + _pairs(size, inside / max(size - 1, 1), own)
        for start, size, own in zip(starts, counts.tolist(), seeds, strict=True)
    ]
    return _network(units, np.vstack([between[block[between[:, 0]] != block[between[:, 1]]], *within]))


def geometric(units: int, *, degree: float = 10.0, seed: int = 0) -> Network:
    """Points on the unit square, tied where they are near. The mean degree is `degree` but for the square's edges."""
    _check(units, degree)
    points = np.random.default_rng(seed).random((units, 2))
    return _network(units, KDTree(points).query_pairs(math.sqrt(degree / (math.pi * units)), output_type="ndarray"))


def _check(units: int, degree: float, name: str = "degree") -> None:
    if not isinstance(units, (int, np.integer)) or units < 2 or not 0 <= degree <= units - 1:
        raise InputError(
            f"Cannot generate a network with units={units} and {name}={degree}. Give a whole number of units, "
            f"2 or more, and keep `{name}` from 0 to one less than that."
        )


def _pairs(units: int, chance: float, seed: int) -> Ints:
    return _ends(nx.fast_gnp_random_graph(int(units), chance, seed=int(seed)))


def _ends(graph: Any) -> Ints:
    return np.fromiter(graph.edges, dtype=(np.int32, 2), count=graph.number_of_edges())


def _network(units: int, ends: Ints) -> Network:
    return Network.from_positions(np.arange(units), ends[:, 0], ends[:, 1])
