"""Changes to a network's ties, for `Policy(ties=...)`. Each returns a network of the same units.

A random change is one seeded draw, which goes by the ids and so not by row order. A new tie has the median weight.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..arrays import Bools, Floats, Ints
from ..errors import InputError
from ..network import Network
from .policies import Centrality, Policy, checked_share

MOST_ADDED = 100  # ties a unit


def with_ties(network: Network, source: Any, target: Any) -> Network:
    """Add the ties between these ids."""
    return _adding(network, *_listed(_among(network, source, target))[:2])


def without_ties(network: Network, source: Any, target: Any) -> Network:
    """Remove the ties between these ids."""
    tail, head, _ = _listed(network)
    return _keeping(network, ~_among(network, source, target).adjacency[tail, head])


def remove_ties(network: Network, share: float, *, seed: int = 0) -> Network:
    """Remove each tie with this chance."""
    return _keeping(network, np.random.default_rng(seed).random(network.edges) >= checked_share(share, "share"))


def add_ties(network: Network, share: float, *, seed: int = 0) -> Network:
    """Add ties between random pairs, up to this share of the number that there are."""
    count = round(checked_share(share, "share") * network.edges)
    return _adding(network, *_random_units(network, (2, count), np.random.default_rng(seed)))


def move_ties(network: Network, share: float, *, seed: int = 0) -> Network:
    """With this chance, one end of each tie moves to a random unit. In a directed network it is the target."""
    rng, (tail, head, weight) = np.random.default_rng(seed), _listed(network)
    moved = rng.random(len(tail)) < checked_share(share, "share")
    stays = tail if network.directed else np.where(rng.random(len(tail)) < 0.5, tail, head)
    head = np.where(moved, _random_units(network, len(tail), rng), head)
    return _built(network, np.where(moved, stays, tail), head, weight)


def cap_degree(network: Network, most: int, *, seed: int = 0) -> Network:
    """Leave no unit more than `most` friends. Each picks that many at random, and an undirected tie needs both."""
    if most < 0:
        raise InputError(f"`most` is {most}, but must be a number of friends, 0 or more.")
    tail, head, _ = _listed(network)
    luck = np.random.default_rng(seed).random(len(tail))
    ends = tail if network.directed else np.append(tail, head)
    order = np.lexsort((np.resize(luck, len(ends)), ends))
    picked = np.empty(len(ends), bool)
    picked[order] = np.arange(len(ends)) - np.searchsorted(ends[order], ends[order]) < most
    return _keeping(network, picked if network.directed else picked[: len(tail)] & picked[len(tail) :])


def raise_degree(network: Network, fewest: int, *, seed: int = 0) -> Network:
    """Give each unit that has under `fewest` friends the rest, at random."""
    if not 0 <= fewest <= (limit := min(MOST_ADDED, network.units // 2)):
        raise InputError(f"`fewest` is {fewest}, but must be a number of friends from 0 to {limit}.")
    rng, by_id = np.random.default_rng(seed), np.argsort(network.rank)
    while len(lacking := np.repeat(by_id, np.maximum(fewest - network.degree, 0)[by_id])):
        network = _adding(network, lacking, _random_units(network, len(lacking), rng))
    return network


def isolate_central(network: Network, share: float, by: Centrality = "degree", *, seed: int = 0) -> Network:
    """Remove every tie of this share of units, the most central first."""
    luck = np.random.default_rng(seed).random(network.units)[network.rank]
    central, (tail, head, _) = luck < Policy.best_connected(network, share, by).chance, _listed(network)
    return _keeping(network, ~(central[tail] | central[head]))


def _among(network: Network, source: Any, target: Any) -> Network:
    named = Network.from_edges(source, target, ids=network.labels, directed=network.directed)
    if outside := named.row_counts.outside:
        raise InputError(f"{outside:,} of these ties have an end that is not a unit. Check the ids.")
    return named


def _listed(network: Network) -> tuple[Ints, Ints, Floats]:
    """Each tie once, in the order of the ids."""
    ties, rank = sp.coo_array(network.adjacency), network.rank.astype(np.int64)
    tail, head = rank[ties.row], rank[ties.col]
    once = np.flatnonzero(network.directed | (tail < head))
    once = once[np.argsort(tail[once] * network.units + head[once])]
    return ties.row[once], ties.col[once], ties.data[once].astype(float)


def _random_units(network: Network, shape: int | tuple[int, int], rng: np.random.Generator) -> Ints:
    return np.argsort(network.rank)[rng.integers(network.units, size=shape)]


def _keeping(network: Network, kept: Bools) -> Network:
    tail, head, weight = _listed(network)
    return _built(network, tail[kept], head[kept], weight[kept])


def _adding(network: Network, source: Ints, target: Ints) -> Network:
    tail, head, weight = _listed(network)
    added = np.full(len(source), np.median(weight) if len(weight) else 1.0)
    return _built(network, np.append(tail, source), np.append(head, target), np.append(weight, added))


def _built(network: Network, tail: Ints, head: Ints, weight: Floats) -> Network:
    weights = weight if network.weighted else None
    return Network.from_positions(network.labels, tail, head, weight=weights, directed=network.directed)
