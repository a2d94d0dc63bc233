"""The compiled loops of the search. Indices are unsigned, which spares numba a test for wraparound on each read."""

import numpy as np
from numba import njit

from ..arrays import Array, Floats, Ints

kernel = njit(cache=True, nogil=True, error_model="numpy")
index = np.uint64
ONE = index(1)
BLOCK = 32


@kernel
def count_outside(starts: Ints, neighbours: Ints, labels: Ints) -> Ints:
    """How many of each node's neighbours are in another cluster."""
    outside = np.empty(len(labels), np.int32)
    for node in range(len(labels)):
        own, count = labels[node], 0
        for tie in range(index(starts[node]), index(starts[node + 1])):
            count += labels[neighbours[tie]] != own
        outside[node] = count
    return outside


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
def cut_weight(starts: Ints, neighbours: Ints, weights: Floats, labels: Ints) -> float:
    cut = 0.0
    for node in range(len(labels)):
        own = labels[node]
        for tie in range(index(starts[node]), index(starts[node + 1])):
            cut += weights[tie] * np.float32(labels[neighbours[tie]] != own)
    return cut / 2


@kernel
def move_nodes(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    sizes: Ints,
    labels: Ints,
    fence: Ints,
    blocks: Ints,
    xi: float,
    cut: float,
    largest: float,
    sweeps: int,
) -> float:
    n = len(labels)
    fenced = len(fence) > 0
    curvature = 0.0 if fenced else 1.0
    totals = np.zeros(n, np.uint32)
    for node in range(n):
        totals[labels[node]] += sizes[node]
    empty = np.empty(n, np.uint32)
    empties = 0
    for label in range(n):
        empty[empties] = label
        empties += totals[label] == 0
    links = np.zeros(n, np.float32)
    touched = np.empty(n + 1, np.uint32)
    slack = np.empty(n, np.float32)
    slack[:] = -1
    for sweep in range(sweeps):
        moves = 0
        for block in blocks:
            for node in range(index(block * BLOCK), index(min(n, block * BLOCK + BLOCK))):
                if slack[node] >= 0:
                    continue
                first, last = index(starts[node]), index(starts[node + ONE])
                own, size = labels[node], sizes[node]
                count = index(0)
                for tie in range(first, last):
                    label = labels[neighbours[tie]]
                    link = links[label]
                    touched[count] = label
                    count += index(link == 0)
                    links[label] = link + weights[tie]
                inside = np.float64(links[own])
                links[own] = 0
                loose = cut + curvature * inside
                price = 2 * xi * size
                totals[own] -= size
                stay = inside * (2 * loose - curvature * inside) - price * totals[own]
                best, target, joined = 0.0, own, 0.0
                for place in range(count):
                    label = touched[place]
                    link = links[label]
                    links[label] = 0
                    gain = link * (2 * loose - curvature * link) - price * totals[label]
                    if gain > best and totals[label] + size <= largest and (not fenced or fence[label] == fence[node]):
                        best, target, joined = gain, label, link
                margin = best - stay
                slack[node] = abs(margin) / (2 * loose + 1e-30)
                if margin <= 1e-6 * inside * loose or (fenced and target == own):
                    totals[own] += size
                    continue
                if target == own:
                    empties -= 1
                    target = empty[empties]
                elif totals[own] == 0 and not fenced:
                    empty[empties] = own
                    empties += 1
                totals[target] += size
                labels[node] = target
                cut = max(loose - curvature * joined, 0.0)
                slack[node] = 0
                moves += 1
                if sweep < sweeps - 1:
                    for tie in range(first, last):
                        other = neighbours[tie]
                        label = labels[other]
                        slack[other] -= weights[tie] * np.float32(1 + (label == own) - (label == target))
        if moves == 0:
            break
    return cut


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
    new_starts: Ints,
    new_neighbours: Ints,
    new_weights: Array,
) -> None:
    links = np.zeros(len(bounds) - 1, np.float64)
    end = index(0)
    for group in range(len(bounds) - 1):
        begin = end
        links[group] = 1
        for place in range(index(bounds[group]), index(bounds[group + 1])):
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
