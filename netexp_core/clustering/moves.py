"""The compiled inner loops of the search: choosing a cluster, or a group, for each node."""

from typing import Any

import numpy as np
from numba import njit

from ..arrays import Array, Floats, Ints
from .kernels import ONE, index, kernel
from .prefetch import prefetch

NEAR, FAR = index(24), index(64)  # how many ties ahead to fetch a neighbour's cluster, and its label

# A cluster's number of units and its weight of ties to the node in hand are read together, so they share a cache line.
TALLY = np.dtype([("link", np.float32), ("size", np.uint32)], align=True)

EXPONENTIAL = -np.log((np.arange(1024) + 0.5) / 1024)
MULTIPLIER, TOP_TEN_BITS = index(6364136223846793005), index(54)  # Knuth's linear congruential generator
TINY = 1e-30
ROUNDING = 1e-6  # a gain below this share of a node's ties may be single-precision error


@njit(inline="always")
def tally_links(
    neighbours: Ints, weights: Floats, labels: Ints, first: Any, last: Any, tallies: Array, touched: Ints
) -> Any:
    """Add a node's ties to the links of its neighbours' clusters. List those in `touched`, and return how many."""
    count, end = index(0), index(len(neighbours) - 1)
    for tie in range(first, last):
        prefetch(labels, neighbours[min(tie + FAR, end)])
        prefetch(tallies, labels[neighbours[min(tie + NEAR, end)]])
        label = labels[neighbours[tie]]
        link = tallies[label]["link"]
        touched[count] = label
        count += index(link == 0)  # not a branch, which would be mispredicted about half the time
        tallies[label]["link"] = link + weights[tie]
    return count


@kernel
def move_nodes(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    sizes: Ints,
    labels: Ints,
    tallies: Array,
    slack: Floats,
    runs: Ints,
    xi: float,
    cut: float,
    temperatures: Floats,
    draw: Any,
) -> float:
    """Move nodes to the cluster that most lowers cut^2 + xi * sum(size^2), in place, and return the new cut.

    There is a sweep for each temperature, through the ranges of nodes in the rows of `runs`. A move may lose as
    much tie weight as the temperature times an exponential draw. `tallies` starts at 0 and `slack` below 0. A
    node's slack is the weight by which its cluster beat the next best, less what its neighbours' moves may have
    taken off since; the node is skipped while that exceeds what it may lose.
    """
    n = len(labels)
    for node in range(n):
        tallies[labels[node]]["size"] += sizes[node]
    unused, spare = np.empty(n + 1, np.uint32), 0
    for label in range(n):
        unused[spare] = label
        spare += tallies[label]["size"] == 0
    touched = np.empty(n + 1, np.uint32)
    for sweep in range(len(temperatures)):
        temperature, moved = temperatures[sweep], False
        for run in range(len(runs)):
            for node in range(runs[run, 0], runs[run, 1]):
                draw = draw * MULTIPLIER + ONE
                allowance = temperature * EXPONENTIAL[draw >> TOP_TEN_BITS]
                if slack[node] >= allowance:
                    continue
                first, last = index(starts[node]), index(starts[node + ONE])
                count = tally_links(neighbours, weights, labels, first, last, tallies, touched)
                own, size = labels[node], sizes[node]
                inside, rest = np.float64(tallies[own]["link"]), tallies[own]["size"] - size
                tallies[own]["link"] = 0

                # Gains are over standing alone, where the cut would be `loose`.
                loose, price = cut + inside, 2 * xi * size
                best, target, joined = (0.0 if rest else -np.inf), own, 0.0
                for place in range(count):
                    label = touched[place]
                    link = np.float64(tallies[label]["link"])
                    tallies[label]["link"] = 0
                    gain = link * (2 * loose - link) - price * tallies[label]["size"]
                    if gain > best and link > 0:
                        best, target, joined = gain, label, link
                        prefetch(
                            tallies, label
                        )  # keeps this rare case a branch: as conditional moves it is twice as slow
                margin = (best - inside * (2 * loose - inside) + price * rest) / (2 * loose + TINY)
                if not margin + allowance > ROUNDING * inside:
                    slack[node] = max(-margin, 0.0)
                    continue

                if target == own:
                    spare -= 1
                    target = unused[spare]
                elif rest == 0:
                    unused[spare] = own
                    spare += 1
                tallies[own]["size"] = rest
                tallies[target]["size"] += size
                labels[node], slack[node], cut, moved = target, margin, max(loose - joined, 0.0), True
                if sweep + 1 < len(temperatures):
                    for tie in range(first, last):
                        label = labels[neighbours[tie]]
                        slack[neighbours[tie]] -= weights[tie] * np.float32(1 + (label == own) - (label == target))
        if not moved and temperature == 0:
            break
    return cut


@kernel
def gather_nodes(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    sizes: Ints,
    labels: Ints,
    groups: Ints,
    tallies: Array,
    runs: Ints,
    resolution: float,
) -> None:
    """Let each node that is still alone join the best neighbouring group in its own cluster, in place.

    A group is worth the weight of the ties to it less `resolution` times the product of the two sizes. `groups`
    starts as singletons, and a group keeps the number of the node that founded it.
    """
    for node in range(len(labels)):
        tallies[node]["size"] = sizes[node]
    touched = np.empty(len(labels) + 1, np.uint32)
    for run in range(len(runs)):
        for node in range(runs[run, 0], runs[run, 1]):
            size = sizes[node]
            if tallies[node]["size"] > size:
                continue
            first, last = index(starts[node]), index(starts[node + ONE])
            for tie in range(first, last):
                prefetch(labels, neighbours[tie])
            count = tally_links(neighbours, weights, groups, first, last, tallies, touched)
            best, target = 0.0, np.uint32(node)
            for place in range(count):
                group = touched[place]
                gain = tallies[group]["link"] - resolution * size * tallies[group]["size"]
                gain *= labels[group] == labels[node]
                tallies[group]["link"] = 0
                if gain > best:
                    best, target = gain, group
            tallies[node]["size"] -= size
            tallies[target]["size"] += size
            groups[node] = target
