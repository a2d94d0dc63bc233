"""Compiled passes over a graph in CSR form. Indices are unsigned, which spares numba a test on each read."""

from typing import Any

import numpy as np
from numba import njit

from ..arrays import Array, Floats, Ints
from .prefetch import prefetch

kernel = njit(cache=True, nogil=True, error_model="numpy")
index = np.uint64
ONE = index(1)
AHEAD = index(64)
inlined = njit(inline="always")


@inlined
def _fetch_ahead(values: Array, neighbours: Ints, tie: Any) -> None:
    """Start to load the value of a neighbour that a pass through every tie will soon reach."""
    prefetch(values, neighbours[min(tie + AHEAD, index(len(neighbours) - 1))])


@inlined
def fetch_lead(starts: Ints) -> int:
    """How many nodes it takes to fill a wait for memory: more, the fewer ties they have."""
    return 1 + 12 * len(starts) // (starts[-1] + len(starts))


@inlined
def fetch_rows(
    starts: Ints, neighbours: Ints, weights: Floats, values: Array, queue: Ints, turn: int, length: int, lead: int
) -> None:
    """Start to load, for the next nodes in a queue, each link of the chain that leads to their neighbours' values."""
    prefetch(starts, queue[index(min(turn + 12 * lead, length - 1))])
    row = index(starts[queue[index(min(turn + 7 * lead, length - 1))]])
    for line in (index(0), index(16)):
        prefetch(neighbours, row + line)
        prefetch(weights, row + line)
    node = queue[index(min(turn + 3 * lead, length - 1))]
    for tie in range(index(starts[node]), index(starts[node + ONE])):
        prefetch(values, neighbours[tie])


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
                _fetch_ahead(labels, neighbours, tie)
                outside += weights[tie] / largest * (labels[neighbours[tie]] != labels[unit])
            shares[unit] = outside / total
        else:
            count = 0
            for tie in range(first, last):
                _fetch_ahead(labels, neighbours, tie)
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
            _fetch_ahead(share, neighbours, tie)
            weights[tie] = share[node] + share[neighbours[tie]]


@kernel
def join_components(starts: Ints, neighbours: Ints, parent: Ints) -> None:
    """Turn singletons into the connected components, by union-find. SciPy's routine would copy every tie."""
    for node in range(len(parent)):
        root = np.uint32(node)
        while parent[root] != root:
            root = parent[root]
        for tie in range(index(starts[node]), index(starts[node + 1])):
            _fetch_ahead(parent, neighbours, tie)
            other = neighbours[tie]
            while parent[other] != other:
                parent[other] = parent[parent[other]]
                other = parent[other]
            if other != root:
                parent[max(root, other)] = min(root, other)
                root = min(root, other)
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


@kernel
def cut_weight(starts: Ints, neighbours: Ints, weights: Floats, labels: Ints) -> float:
    """The weight of the ties between clusters, each counted once."""
    cut = 0.0
    for node in range(len(labels)):
        own = labels[node]
        for tie in range(index(starts[node]), index(starts[node + 1])):
            _fetch_ahead(labels, neighbours, tie)
            cut += weights[tie] * np.float32(labels[neighbours[tie]] != own)
    return cut / 2


@kernel
def inside_weights(starts: Ints, neighbours: Ints, weights: Floats, labels: Ints) -> Floats:
    """The weight of each node's ties within its cluster."""
    inside = np.zeros(len(labels))
    for node in range(len(labels)):
        for tie in range(index(starts[node]), index(starts[node + 1])):
            _fetch_ahead(labels, neighbours, tie)
            inside[node] += weights[tie] * np.float32(labels[neighbours[tie]] == labels[node])
    return inside


@kernel
def expand_runs(runs: Ints, count: int) -> Ints:
    """The `count` nodes in the ranges that are the rows of `runs`."""
    nodes, place = np.empty(count, np.uint32), 0
    for run in range(len(runs)):
        for node in range(runs[run, 0], runs[run, 1]):
            nodes[place] = node
            place += 1
    return nodes


@kernel
def list_members(groups: Ints, count: int, nodes: Ints) -> tuple[Ints, Ints]:
    """Every node, by group and then in the order of `nodes`, and where each group starts among them."""
    bounds = np.zeros(count + 2, np.int64)
    for group in groups:
        bounds[group + 2] += 1
    for group in range(count):
        bounds[group + 2] += bounds[group + 1]
    members = np.empty(len(groups), np.uint32)
    for node in nodes:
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
    end, lead = index(0), fetch_lead(starts)
    for group in range(len(bounds) - 1):
        begin = end
        links[group] = 1  # so that a group is never listed as its own neighbour
        for place in range(bounds[group], bounds[group + 1]):
            fetch_rows(starts, neighbours, weights, groups, members, place, len(members), lead)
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
