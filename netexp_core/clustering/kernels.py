"""Compiled passes over a graph in CSR form. Indices are unsigned, which spares numba a test on each read."""

from typing import Any

import numpy as np
from numba import njit

from ..arrays import Floats, Ints
from .prefetch import prefetch

kernel = njit(cache=True, nogil=True, error_model="numpy")
index = np.uint64
ONE = index(1)


@kernel
def outside_shares(starts: Ints, neighbours: Ints, weights: Floats, labels: Ints) -> Floats:
    """The share of each unit's neighbours in another cluster, by weight unless `weights` is empty."""
    shares = np.zeros(len(labels))
    for unit in range(len(labels)):
        first, last = index(starts[unit]), index(starts[unit + 1])
        if first == last:
            continue
        if len(weights):
            largest, total = _row_scale(weights, first, last)
            outside = 0.0
            for tie in range(first, last):
                outside += weights[tie] / largest * (labels[neighbours[tie]] != labels[unit])
            shares[unit] = outside / total
        else:
            count = 0
            for tie in range(first, last):
                count += labels[neighbours[tie]] != labels[unit]
            shares[unit] = count / (last - first)
    return shares


@kernel
def row_shares(starts: Ints, weights: Floats, shares: Floats) -> None:
    """Fill in each tie's share of its row's weight."""
    for unit in range(len(starts) - 1):
        first, last = index(starts[unit]), index(starts[unit + 1])
        largest, total = _row_scale(weights, first, last)
        for tie in range(first, last):
            shares[tie] = weights[tie] / largest / total


@kernel
def _row_scale(weights: Floats, first: Any, last: Any) -> tuple[float, float]:
    """A row's largest weight, and its total in multiples of that, which cannot overflow."""
    largest, total = 0.0, 0.0
    for tie in range(first, last):
        largest = max(largest, weights[tie])
    for tie in range(first, last):
        total += weights[tie] / largest
    return largest, total


@kernel
def renumber(labels: Ints) -> tuple[Ints, int]:
    """Labels below their own length, renumbered by first appearance, and how many there are."""
    numbers = np.zeros(len(labels), np.uint32)
    result = np.empty(len(labels), np.uint32)
    count = 0
    for node in range(len(labels)):
        if numbers[labels[node]] == 0:
            count += 1
            numbers[labels[node]] = count
        result[node] = numbers[labels[node]] - 1
    return result, count


@kernel
def tie_weights(starts: Ints, neighbours: Ints, share: Floats, weights: Floats) -> None:
    """Fill in each tie's weight: the sum of its two ends' `share`."""
    for node in range(len(share)):
        for tie in range(index(starts[node]), index(starts[node + 1])):
            weights[tie] = share[node] + share[neighbours[tie]]


@kernel
def components(starts: Ints, neighbours: Ints) -> Ints:
    """The first node of each node's connected component, by union-find. Neighbours must be sorted.

    SciPy's routine would copy every tie twice.
    """
    parent = np.empty(len(starts) - 1, np.uint32)
    for node in range(len(parent)):
        root = parent[node] = np.uint32(node)
        for tie in range(index(starts[node]), index(starts[node + 1])):
            other = neighbours[tie]
            if other > node:
                break
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            parent[max(root, other)] = min(root, other)
            root = min(root, other)
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]
    return parent


@kernel
def cut_weight(starts: Ints, neighbours: Ints, weights: Floats, labels: Ints) -> float:
    """The weight of the ties between clusters, each counted once."""
    cut = 0.0
    for node in range(len(labels)):
        own = labels[node]
        for tie in range(index(starts[node]), index(starts[node + 1])):
            cut += weights[tie] * np.float32(labels[neighbours[tie]] != own)
    return cut / 2


@kernel
def list_members(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """The nodes in order of group, and where each group starts among them."""
    bounds = np.zeros(count + 2, np.int64)
    for group in groups:
        bounds[group + 2] += 1
    for group in range(count):
        bounds[group + 2] += bounds[group + 1]
    members = np.empty(len(groups), np.uint32)
    for node in range(len(groups)):
        members[bounds[groups[node] + 1]] = node
        bounds[groups[node] + 1] += 1
    return members, bounds[:-1]


@kernel
def merge_ties(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    groups: Ints,
    members: Ints,
    bounds: Ints,
    links: Floats,
    new_starts: Ints,
    new_neighbours: Ints,
    new_weights: Floats,
) -> None:
    """Write the ties between groups in CSR form, given `list_members`. `links` starts at 0, one for each group."""
    end, final = index(0), index(len(members) - 1)
    for group in range(len(bounds) - 1):
        begin = end
        links[group] = 1  # so that a group is never listed as its own neighbour
        for place in range(index(bounds[group]), index(bounds[group + 1])):
            # Members lie anywhere in memory, so each link of the chain to their neighbours is fetched ahead.
            prefetch(starts, members[min(place + index(12), final)])
            later = index(starts[members[min(place + index(6), final)]])
            for line in (index(0), index(16)):
                prefetch(neighbours, later + line)
                prefetch(weights, later + line)
            soon = members[min(place + index(2), final)]
            for tie in range(index(starts[soon]), index(starts[soon + ONE])):
                prefetch(groups, neighbours[tie])
            node = members[place]
            for tie in range(index(starts[node]), index(starts[node + ONE])):
                other = groups[neighbours[tie]]
                link = links[other]
                new_neighbours[end] = other
                end += index(link == 0)
                links[other] = link + weights[tie]
        links[group] = 0
        for tie in range(begin, end):
            new_weights[tie] = links[new_neighbours[tie]]
            links[new_neighbours[tie]] = 0
        new_starts[group + 1] = end
