"""How the search spends its fixed budget of work: cycles, chains of cycles, and two chains side by side."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from ..arrays import Ints
from . import exhaustive
from .graph import Graph, contract
from .multilevel import SETTLING, Progress, cycle, group_labels, move
from .repair import peel

BUDGET = 4_000_000  # the `Graph.work` of all the cycles in a chain
MOST_CYCLES = 24
CYCLES_FOR_TWO_CHAINS = 4
WARM_SAVING = 3  # a point on a frontier gets up to this many times fewer cycles
HEAT = 0.2  # the first cycle's temperature, in tie weight; the mean unit has a weight of 2
SIDE_BY_SIDE_WORK = 100_000_000  # past this, two chains take turns to save memory

Result = TypeVar("Result")


def search(
    graph: Graph, xis: Sequence[float], start: Ints | None, rng: Generator, progress: Progress, quick: bool = False
) -> list[Ints]:
    """Candidate labels, at least one for each of `xis`, which must be in falling order. `quick` is one cycle."""
    if graph.nodes <= exhaustive.MOST_NODES:
        return exhaustive.optima(graph, xis)
    cycles = 1 if quick else max(min(BUDGET // graph.work, MOST_CYCLES) // min(len(xis), WARM_SAVING), 1)
    if graph.fewest > 1:
        # A floor from the outset would keep whichever merges came first, so it is brought in afterwards.
        free = search(graph._replace(fewest=1), xis, start, rng, progress, quick)
        return [_with_enough_clusters(graph, labels, xi, cycles, rng) for labels, xi in zip(free, itertools.cycle(xis))]
    if len(xis) > 1:
        halves = xis[: (len(xis) + 1) // 2], xis[(len(xis) + 1) // 2 :]
        upper, lower = _both(graph, [partial(_descend, graph, half, start, cycles) for half in halves], rng, progress)
        return upper + lower
    if start is None:
        return [_from_singletons(graph, xis[0], cycles, rng, progress)]
    # A chain of its own, so that a poor start cannot trap the search.
    cold = _from_singletons(graph, xis[0], cycles, rng, part(progress, 0, 0.5))
    return [cold, anneal(graph, start, xis[0], cycles, rng, part(progress, 0.5, 1))]


def anneal(
    graph: Graph, labels: Ints, xi: float, cycles: int, rng: Generator, progress: Progress, settled: bool = False
) -> Ints:
    """The best result in a chain of ever cooler cycles."""
    found = []
    for done in range(cycles):
        share = part(progress, done / cycles, (done + 1) / cycles)
        labels = cycle(graph, labels, xi, HEAT * (1 - done / cycles), rng, share, settled and not done)
        found.append(labels)
    return labels if cycles == 1 else min(found, key=partial(graph.cost, xi=xi))


def silent(done: float) -> None:
    """Progress that goes unreported."""


def part(progress: Progress, first: float, last: float) -> Progress:
    """Progress through one stretch of a longer job."""
    return lambda done: progress(min(first + done * (last - first), last))


def _with_enough_clusters(graph: Graph, labels: Ints, xi: float, cycles: int, rng: Generator) -> Ints:
    """Reach the fewest clusters allowed by peeling off nodes, and improve on that while staying there."""
    if graph.allows(labels):
        return labels
    found = [peel(graph, labels, xi)]
    for done in range(cycles):
        heat = HEAT * (1 - done / cycles)
        found.append(cycle(graph, found[-1], xi, heat, rng, silent))
        # Merging freely and peeling again trades one small cluster for another, which no single move can.
        loose = cycle(graph._replace(fewest=1), found[-1], xi * 4 ** rng.random(), heat, rng, silent)
        found.append(cycle(graph, peel(graph, loose, xi), xi, 0.0, rng, silent))
        found = [min(found, key=partial(graph.cost, xi=xi))]
    return found[0]


def _from_singletons(graph: Graph, xi: float, cycles: int, rng: Generator, progress: Progress) -> Ints:
    chain = partial(anneal, graph, graph.singletons(), xi, cycles)
    if cycles < CYCLES_FOR_TWO_CHAINS:
        return chain(rng, progress)
    parents = _both(graph, [chain, chain], rng, part(progress, 0, 0.8))
    return _cross(graph, parents, xi, cycles, rng, part(progress, 0.8, 1))


def _descend(
    graph: Graph, xis: Sequence[float], start: Ints | None, cycles: int, rng: Generator, progress: Progress
) -> list[Ints]:
    """Start each xi from the answer at the one before, whose clusters mostly need only to be merged."""
    found = [start if start is not None and _helps(graph, start, xis[0]) else graph.singletons()]
    for done, xi in enumerate(xis):
        share = part(progress, done / len(xis), (done + 1) / len(xis))
        found.append(anneal(graph, found[-1], xi, cycles, rng, share, settled=done > 0))
    return found[1:]


def _helps(graph: Graph, start: Ints, xi: float) -> bool:
    """Whether `start` beats singletons without being so coarse that it would trap a short chain.

    Even on a path, where splitting costs the most bias, the optimum has xi * v of only twice b^2.
    """
    return graph.cost(start, xi) < min(graph.cost(graph.singletons(), xi), 3 * graph.cut(start) ** 2)


def _cross(graph: Graph, parents: list[Ints], xi: float, cycles: int, rng: Generator, progress: Progress) -> Ints:
    """Search again, moving as one the nodes that both parents keep together."""
    cost = partial(graph.cost, xi=xi)
    better, worse = sorted(parents, key=cost)
    pairs, groups = np.unique(better.astype(np.int64) * graph.nodes + worse, return_inverse=True)
    groups = groups.astype(np.uint32)
    agreed, labels = contract(graph, groups, len(pairs)), group_labels(better, groups, len(pairs))
    child = anneal(agreed, labels, xi, cycles, rng, progress)[groups]
    move(graph, child, xi, graph.cut(child), SETTLING, rng)
    return min(better, child, key=cost)


def _both(
    graph: Graph, tasks: Sequence[Callable[[Generator, Progress], Result]], rng: Generator, progress: Progress
) -> list[Result]:
    """Run two tasks. Each has its own random stream and shares only the graph, so timing cannot reach a result."""
    (first, second), streams = tasks, rng.spawn(2)
    if graph.work > SIDE_BY_SIDE_WORK:
        return [first(streams[0], part(progress, 0, 0.5)), second(streams[1], part(progress, 0.5, 1))]
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second, streams[1], silent)  # progress stays on the caller's thread
        return [first(streams[0], progress), other.result()]
