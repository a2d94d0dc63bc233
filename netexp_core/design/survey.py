"""The searches behind a design, all on one prepared graph."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..clustering.multilevel import Progress
from ..clustering.objective import Clustering
from ..clustering.problem import Problem, best_at
from ..clustering.search import part
from .choice import Method, Rule, Score, xi_for
from .spillovers import Options

# The worst case takes a cluster's outcomes as perfectly correlated, so the clusterings worth trying have a lower xi.
XI_STEPS = 3.0 ** -np.arange(7)
# The best clustering at xi has at least xi/2 effective clusters, so the smallest arm can count on 16 of them.
XI_A_SHARE = 32
LARGE_WORK = 4_000_000  # past this `Graph.work` a search is one cycle, and only having fewer searches saves time
LOWEST_XI_DRAWN = 2.0


@dataclass(frozen=True)
class Survey:
    """The clusterings found, with labels in the order of the sorted ids, and the xis to try a design at."""

    found: list[Clustering]
    ladder: list[float]

    def frontier(self) -> tuple[Score, ...]:
        """Those that no other beats on both bias and variance, from the finest to the coarsest."""
        kept: list[Score] = []
        for one in sorted(map(score_of, self.found), key=lambda one: (one.variance, one.bias)):
            if not kept or one.bias < kept[-1].bias:
                kept.append(one)
        return tuple(kept)


def score_of(clustering: Clustering) -> Score:
    return Score(clustering.clusters, clustering.bias, clustering.variance)


def survey(
    problem: Problem,
    spillover: tuple[float, float],
    rule: Rule,
    method: Method | None,
    smallest_share: float,
    progress: Progress,
    supplied: bool = False,
) -> Survey:
    """Search at the spillover (a range, in SDs), where the decision flips, and along the frontier.

    Points that are only drawn get a quick search. All are, if the clusters were `supplied` by the user.
    """
    found, searched, large = problem.extremes(), list[float](), problem.graph.work > LARGE_WORK
    bernoulli, ceiling = score_of(found[-1]), 4.0 * problem.network.units

    def search(xis: Iterable[float], first: float, last: float, quick: bool, warm_at: float | None = None) -> None:
        if xis := list(xis):
            start = None if warm_at is None else best_at(found, warm_at).labels
            found.extend(problem.search(xis, start, part(progress, first, last), quick=quick or supplied))
            searched.extend(xis)

    def options() -> Options:
        return Options([score_of(one) for one in found], bernoulli, rule)

    def far_from(others: list[float], xis: Iterable[float], ratio: float) -> list[float]:
        return [xi for xi in xis if not any(other / ratio < xi < other * ratio for other in others)]

    low, working = spillover
    if low < working:
        ends = min(xi_for(working), ceiling), min(xi_for(low), ceiling)
        count = min(2 + int(math.log2(ends[1] / ends[0])), 4 if large else 16)
        search(np.geomspace(*ends, count), 0, 0.2, quick=False)
        working = options().least_regret(low, working, method)[0]
    xi = xi_for(working)

    # Clusters first beat the Bernoulli design at the xi that is the largest (b0^2 - b^2) / v. Searching at the
    # largest ratio so far finds a larger one if there is any, which is Dinkelbach's method.
    flip = max(bernoulli.bias**2, 1e-6) / bernoulli.variance / 8
    if large:
        search([flip, min(xi, ceiling)], 0.2, 0.5, quick=False)
    else:
        search([xi], 0.2, 0.5, quick=False)
        for _ in range(3):
            search([flip], 0.5, 0.5, quick=True)
            flip = max((bernoulli.bias**2 - one.bias**2) / one.variance for one in found) or flip / 8

    ladder = (min(max(xi, XI_A_SHARE / smallest_share), ceiling) * XI_STEPS).tolist()
    if large:  # four rungs, of which the first has usually been searched already
        ladder = np.geomspace(max(min(xi, ceiling), ladder[2]), ladder[-1], 4).tolist()
    wanted: list[float] = []
    if not supplied and (method or options().verdict(working)) == "cluster":
        wanted = far_from(searched, ladder, 2) if large else ladder
    step = 40 if large else 4
    drawn = flip / step ** np.arange(1, max(math.log(flip / LOWEST_XI_DRAWN, step), 2) + 1)
    drawn_only = far_from(searched + wanted, drawn, math.sqrt(step))
    if large:
        search(wanted + drawn_only, 0.5, 1, quick=False, warm_at=xi)
    else:
        search(wanted, 0.5, 0.9, quick=False, warm_at=xi)
        search(drawn_only, 0.9, 1, quick=True)
    return Survey(found, ladder)
