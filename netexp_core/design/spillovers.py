"""How the decision varies with the spillover: where it flips, and what to assume when a range is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from .choice import Method, Rule, Score, decide, xi_for


@dataclass(frozen=True)
class Options:
    """The clusterings on offer beside the Bernoulli design. Spillovers here are in outcome SDs."""

    clusterings: Sequence[Score]
    bernoulli: Score
    rule: Rule

    def best(self, spillover: float) -> Score:
        """The clustering with the least worst-case error."""
        return min(self.clusterings, key=lambda one: (one.objective(xi_for(spillover)), one.variance))

    def verdict(self, spillover: float) -> Method:
        return decide(self.best(spillover), self.bernoulli, spillover, 1.0, self.rule).method

    def flip(self, spillover: float) -> float | None:
        """The nearest spillover, by ratio, past which the rule prefers the other design."""
        edges = [0.0, *self._turning_points(), math.inf]
        verdicts = [self.verdict(_between(*ends)) for ends in pairwise(edges)]
        flips = [edge for edge, (below, above) in zip(edges[1:-1], pairwise(verdicts), strict=True) if below != above]
        return min(flips, key=lambda edge: max(edge, spillover) / min(edge, spillover or 1e-150), default=None)

    def least_regret(self, low: float, high: float, method: Method | None = None) -> tuple[float, float]:
        """The spillover in the range at which the rule picks the design with the least regret, and that regret.

        Regret is the largest ratio, over the range, of a design's worst-case MSE to the least on offer. The first
        is linear in xi and the second concave, so the ratio is largest at an end.
        """
        xis = xi_for(low), xi_for(high)
        least = [min(one.objective(xi) for one in [*self.clusterings, self.bernoulli]) for xi in xis]

        def regret(spillover: float) -> float:
            design = self.best(spillover) if (method or self.verdict(spillover)) == "cluster" else self.bernoulli
            return max(design.objective(xi) / floor for xi, floor in zip(xis, least, strict=True))

        edges = [low, *(edge for edge in self._turning_points() if low < edge < high), high]
        working = min([high, *(_between(*ends) for ends in pairwise(edges))], key=lambda one: (regret(one), -one))
        return working, regret(working)

    def _turning_points(self) -> list[float]:
        """Every spillover at which the best clustering, or the verdict on one, could change."""
        points = set()
        for one, other in combinations(self.clusterings, 2):
            if (removed := one.bias**2 - other.bias**2) * (added := other.variance - one.variance) > 0:
                points.add(2 * math.sqrt(added / removed))
        for one in self.clusterings:
            at_one = decide(one, self.bernoulli, 1.0, 1.0, self.rule)
            points.add((at_one.threshold / at_one.statistic) ** (1 if self.rule == "sqrt(K)*phi" else 2))
        return sorted(points - {math.inf})


def _between(low: float, high: float) -> float:
    if math.isinf(high):
        return 2 * low or 1.0
    return math.sqrt(low) * math.sqrt(high) if low else high / 2
