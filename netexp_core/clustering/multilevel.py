"""One cycle of the search: move nodes, merge them into groups, move the groups, and so on up and back down."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ..arrays import Floats, Ints
from . import kernels, moves
from .graph import Graph, contract

Progress = Callable[[float], object]

RUNS = 1024  # a sweep takes this many runs of consecutive nodes in random order, so memory is still read in sequence
COOLING = np.array([1.0, 0.8, 0.6, 0.4, 0.2, 0.0, 0.0, 0.0])
SETTLING = np.zeros(3)
LEAST_SHRINKAGE = 0.05  # of the nodes that have ties
ISOLATED_COUNT = 1e-4  # what a node without ties counts for, as it makes a level cost more but can never merge


def cycle(
    graph: Graph, labels: Ints, xi: float, heat: float, rng: Generator, progress: Progress, settled: bool = False
) -> Ints:
    """Improve a clustering at every scale. With `heat` above 0 the result can be worse than `labels`.

    Clusters that are `settled` were found at a nearby xi, and their single nodes move only at the end.
    """
    labels, cut = labels.copy(), graph.cut(labels)
    finer: list[tuple[Graph, Ints]] = []  # the levels to come back through, each with its map to the next
    level, room, left = graph, graph.work, 1.0
    while True:
        if finer or not settled:
            cut = move(level, labels, xi, cut, heat * level.sizes.mean() ** (1 / 3) * COOLING, rng)
        left *= 0.6  # the depth is not known in advance, and each level costs a little over half of the last
        progress(0.85 * (1 - left))
        groups, count = gather(level, labels, xi, cut, rng)
        if level.nodes - count <= LEAST_SHRINKAGE * (
            np.count_nonzero(np.diff(level.starts)) + ISOLATED_COUNT * level.nodes
        ):
            break
        if not finer or level.work <= room:
            room -= level.work if finer else 0
            finer.append((level, groups))
        else:  # levels can stay nearly as dense as the graph, and keeping them all would multiply its memory
            finer[-1] = finer[-1][0], groups[finer[-1][1]]
        level, labels = contract(level, groups, count), group_labels(labels, groups, count)
    if not finer:
        move(graph, labels, xi, cut, SETTLING, rng)
    while finer:
        level, groups = finer.pop()
        labels = labels[groups]
        cut = move(level, labels, xi, cut, SETTLING, rng)
    progress(1.0)
    return labels


def move(graph: Graph, labels: Ints, xi: float, cut: float, temperatures: Floats, rng: Generator) -> float:
    """Move single nodes between clusters, in place, and return the new cut."""
    # NumPy allocates the arrays that are read at random, because it asks for huge pages and numba does not.
    states, tallies = np.zeros(graph.nodes, moves.STATE), np.zeros(graph.nodes, moves.TALLY)
    states["label"] = labels
    draw = rng.integers(2**64, dtype=np.uint64)
    cut = moves.move_nodes(*graph, states, tallies, _runs(graph, rng), xi, cut, temperatures, draw)
    labels[:] = states["label"]
    return cut


def gather(graph: Graph, labels: Ints, xi: float, cut: float, rng: Generator) -> tuple[Ints, int]:
    """Split the clusters into small connected groups, and count those.

    Going cluster by cluster keeps the work in the cache, and puts neighbours side by side in the next level.
    """
    # Half the resolution that linearises the objective, so that the levels keep shrinking. The floor lets a
    # clustering that cuts nothing still be taken apart.
    resolution = xi / (2 * max(cut, 1e-3 * graph.sizes.sum()))
    groups, tallies = graph.singletons(), np.zeros(graph.nodes, moves.TALLY)
    order = kernels.list_members(labels, graph.nodes, kernels.expand_runs(_runs(graph, rng), graph.nodes))[0]
    moves.gather_nodes(*graph[:4], labels, groups, tallies, order, resolution)
    groups[order], count = kernels.renumber(groups[order])
    return groups, count


def group_labels(labels: Ints, groups: Ints, count: int) -> Ints:
    """The cluster of each of `count` groups, none of which spans two."""
    coarse = np.empty(count, dtype=np.uint32)
    coarse[groups] = kernels.renumber(labels)[0]
    return coarse


def _runs(graph: Graph, rng: Generator) -> Ints:
    length = max(graph.nodes // RUNS, 1)
    firsts = rng.permutation(np.arange(0, graph.nodes, length, dtype=np.uint64))
    return np.column_stack([firsts, np.minimum(firsts + length, graph.nodes)])
