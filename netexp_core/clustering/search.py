"""The multilevel search."""

import numpy as np

from ..arrays import Ints
from . import kernels
from .graph import Graph, contract

OPEN = np.empty(0, dtype=np.uint32)


def move(graph: Graph, labels: Ints, xi: float, cut: float, rng: np.random.Generator, fence: Ints = OPEN) -> float:
    blocks = rng.permutation(-(-graph.nodes // kernels.BLOCK))
    return kernels.move_nodes(*graph, labels, fence, blocks, xi, cut, np.inf, 1 if len(fence) else 8)


def cycle(graph: Graph, labels: Ints, xi: float, cut: float, rng: np.random.Generator) -> tuple[Ints, float]:
    cut = move(graph, labels, xi, cut, rng)
    groups = graph.singletons()
    move(graph, groups, 0.0, 1.0, rng, labels)
    groups, count = kernels.renumber(groups)
    if count == graph.nodes:
        return labels, cut
    coarse = np.empty(count, dtype=np.uint32)
    coarse[groups] = kernels.renumber(labels)[0]
    coarse, cut = cycle(contract(graph, groups, count), coarse, xi, cut, rng)
    labels = coarse[groups]
    return labels, move(graph, labels, xi, cut, rng)


def search(graph: Graph, xi: float, labels: Ints, rng: np.random.Generator) -> Ints:
    labels, cut = labels.copy(), graph.cut(labels)
    for _ in range(3):
        labels, cut = cycle(graph, labels, xi, cut, rng)
    return labels
