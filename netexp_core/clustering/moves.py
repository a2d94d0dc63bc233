"""The compiled inner loops of the search: choosing a cluster, or a group, for each node."""

from typing import Any

import numpy as np

from ..arrays import Array, Floats, Ints
from .kernels import ONE, fetch_lead, fetch_rows, index, inlined, kernel
from .prefetch import prefetch

# Values that are read together share a record, and so a cache line. A tally is a cluster's weight of ties to the
# node in hand and its number of units; a state is a node's cluster and its slack.
TALLY = np.dtype([("link", np.float32), ("size", np.uint32)], align=True)
STATE = np.dtype([("label", np.uint32), ("slack", np.float32)], align=True)
CACHED_NODES = 50_000  # up to here a level stays in the cache, and fetching ahead only costs

EXPONENTIAL = -np.log((np.arange(1024) + 0.5) / 1024)
MULTIPLIER, TOP_TEN_BITS = index(6364136223846793005), index(54)  # Knuth's linear congruential generator
ROUNDING = 1e-6  # a gain below this share of a node's ties may be single-precision error
TINY = 1e-30


@inlined
def _add_link(tallies: Array, label: Any, weight: float, touched: Ints, count: Any) -> Any:
    """Add a tie to a cluster's link, list the cluster in `touched` if it is new, and return that list's length."""
    link = tallies[label]["link"]
    tallies[label]["link"] = link + weight
    touched[count] = label
    return count + index(link == 0)  # not a branch, which would be mispredicted about half the time


@kernel
def move_nodes(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    sizes: Ints,
    largest: int,
    fewest: int,
    states: Array,
    tallies: Array,
    runs: Ints,
    xi: float,
    cut: float,
    temperatures: Floats,
    draw: Any,
) -> float:
    """Move nodes to the cluster that most lowers cut^2 + xi * sum(size^2), in place, and return the new cut.

    There is a sweep for each temperature, through the ranges of nodes in the rows of `runs`. A move may lose as
    much tie weight as the temperature times an exponential draw. A node's slack is the weight by which its
    cluster beat the next best, less what its neighbours' moves may have taken off since; the node is skipped
    while that exceeds what it may lose. No move leaves a cluster above `largest` units, or fewer than
    `fewest` clusters. `tallies` starts at 0.
    """
    n, lead = len(states), fetch_lead(starts)
    for node in range(n):
        tallies[states[node]["label"]]["size"] += sizes[node]
    unused, spare = np.empty(n + 1, np.uint32), 0
    for label in range(n):
        unused[spare] = label
        spare += tallies[label]["size"] == 0
    touched, queue, allowances = np.empty(n + 1, np.uint32), np.empty(n, np.uint32), np.empty(n)
    from_singletons = spare == 0  # then nearly all move in the first sweep, and waking them one by one is waste
    for sweep in range(len(temperatures)):
        temperature, moved = temperatures[sweep], False
        everyone = sweep <= from_singletons
        waking = from_singletons <= sweep < len(temperatures) - 1
        for run in range(len(runs)):
            length = 0
            for node in range(runs[run, 0], runs[run, 1]):
                draw = draw * MULTIPLIER + ONE
                queue[length], allowances[length] = node, temperature * EXPONENTIAL[draw >> TOP_TEN_BITS]
                length += everyone | (states[node]["slack"] < allowances[length])
            for turn in range(length):
                if n > CACHED_NODES:
                    fetch_rows(starts, neighbours, weights, states, queue, turn, length, lead)
                    node = queue[min(turn + lead, length - 1)]
                    prefetch(tallies, states[node]["label"])
                    for tie in range(index(starts[node]), index(starts[node + ONE])):
                        prefetch(tallies, states[neighbours[tie]]["label"])
                node, count = queue[turn], index(0)
                first, last = index(starts[node]), index(starts[node + ONE])
                for tie in range(first, last):
                    count = _add_link(tallies, states[neighbours[tie]]["label"], weights[tie], touched, count)
                own, size = states[node]["label"], sizes[node]
                inside, rest = np.float64(tallies[own]["link"]), tallies[own]["size"] - size
                tallies[own]["link"] = 0

                # Gains are over standing alone, where the cut would be `loose`.
                loose, price = cut + inside, 2 * xi * size
                room = largest - size if rest or n - spare > fewest else 0
                best, target, joined = (0.0 if rest else -np.inf), own, 0.0
                for place in range(count):
                    label = touched[place]
                    link = np.float64(tallies[label]["link"])
                    tallies[label]["link"] = 0
                    gain = link * (2 * loose - link) - price * tallies[label]["size"]
                    if gain > best and link > 0 and tallies[label]["size"] <= room:
                        best, target, joined = gain, label, link
                        prefetch(tallies, label)  # keeps this rare case a branch, which is faster than selects
                margin = (best - inside * (2 * loose - inside) + price * rest) / (2 * loose + TINY)
                if not margin + allowances[turn] > ROUNDING * inside:
                    states[node]["slack"] = max(-margin, 0.0)
                    continue

                if target == own:  # the node leaves to stand alone
                    spare -= 1
                    target = unused[spare]
                elif rest == 0:
                    unused[spare] = own
                    spare += 1
                tallies[own]["size"] = rest
                tallies[target]["size"] += size
                states[node]["label"], states[node]["slack"] = target, margin
                cut, moved = max(loose - joined, 0.0), True
                if waking:
                    for tie in range(first, last):
                        other = states[neighbours[tie]]
                        loss = 1 + (other["label"] == own) - (other["label"] == target)
                        other["slack"] -= weights[tie] * np.float32(loss)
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
    queue: Ints,
    resolution: float,
) -> None:
    """Let each node in `queue` that is still alone join the best neighbouring group in its own cluster, in place.

    A group is worth the weight of the ties to it less `resolution` times the product of the two sizes. `groups`
    starts as singletons, and a group keeps the number of the node that founded it.
    """
    n, lead = len(labels), fetch_lead(starts)
    for node in range(n):
        tallies[node]["size"] = sizes[node]
    touched = np.empty(n + 1, np.uint32)
    for turn in range(n):
        if n > CACHED_NODES:
            fetch_rows(starts, neighbours, weights, labels, queue, turn, n, lead)
            later = queue[min(turn + 12 * lead, n - 1)]
            prefetch(sizes, later)
            prefetch(tallies, later)
            prefetch(groups, later)
        node, count = queue[turn], index(0)
        size, own = sizes[node], labels[node]
        if tallies[node]["size"] > size:
            continue
        for tie in range(index(starts[node]), index(starts[node + ONE])):
            other = neighbours[tie]
            # Ties that leave the cluster go to the node's own tally, by arithmetic so that there is no branch.
            other = node + index(labels[other] == own) * (other - index(node))
            count = _add_link(tallies, groups[other], weights[tie], touched, count)
        tallies[node]["link"] = 0
        best, target = 0.0, node
        for place in range(count):
            group = touched[place]
            gain = tallies[group]["link"] - resolution * size * tallies[group]["size"]
            tallies[group]["link"] = 0
            if gain > best:
                best, target = gain, group
        tallies[node]["size"] -= size
        tallies[target]["size"] += size
        groups[node] = target
