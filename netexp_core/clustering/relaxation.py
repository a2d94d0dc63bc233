"""A certificate from the semidefinite relaxation, with entries of 0 or more, by a splitting method (ADMM).

Write X for a clustering's matrix, with 1 where two units share a cluster, and W for the tie weights. For any
positive semidefinite S, <S, X> >= 0. Every entry of X is 0 or 1, and its diagonal is 1, so

    2 t cut + xi sum(X)  >=  sum over i of (xi - S_ii)  +  sum over i != j of min(t W_ij, xi - S_ij).

A clustering is also transitive: X_ij + X_jk - X_ik <= 1. Multiples of these triangle inequalities, for ties ij, are
added to the left side first. The solver only has to propose S, as a product V V', and multiples of 0 or more. So the
bound holds after any number of steps.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import brentq

from ..arrays import Floats, Ints
from .kernels import kernel

EPS = float(np.finfo(float).eps)
STEPS_BETWEEN_CHECKS = 10
SETTLED = 2e-4  # the relative distance between the two halves of the split at which more steps add little
OVER_RELAXATION = 1.7
TRIANGLE_TIES = 10  # a unit, on average; in denser pieces only the heaviest ties get triangle inequalities


class Stack:
    """The solver's state for pieces of one size. `ties` has shape (pieces, size, size)."""

    def __init__(self, ties: Floats, xi: float, slope: float) -> None:
        self.ties, self.xi, self.size = ties, xi, ties.shape[-1]
        self.places = np.flatnonzero(ties)
        self.weights = ties.ravel()[self.places]
        self.identity = np.eye(self.size, dtype=bool)
        self.penalty = slope / np.sqrt(self.size)
        self.primal, self.dual = np.zeros_like(ties) + self.identity, np.zeros_like(ties)  # X, and S / penalty
        self.distance = np.inf
        upper = np.triu(ties).ravel()
        count = min(np.count_nonzero(upper), TRIANGLE_TIES * len(ties) * self.size)
        heaviest = np.sort(np.argsort(-upper, kind="stable")[:count])
        self.sides = np.column_stack(np.unravel_index(heaviest, ties.shape))
        self.multiples = np.zeros((count, self.size))  # over the penalty, as is their sum on each entry:
        self.pull = np.zeros_like(ties)

    def tie_entries(self) -> tuple[Floats, Floats]:
        """Before clipping, the next step's entry at each tie is the first of these plus t times the second."""
        start = (self.primal + self.dual - self.pull).ravel()[self.places] - self.xi / self.penalty
        return start, self.weights / self.penalty

    def step(self, slope: float) -> None:
        """Go downhill within the triangles and the box from 0 to 1, then project on the semidefinite cone."""
        downhill = self.primal + self.dual + (slope * self.ties - self.xi) / self.penalty
        self.pull = _sweep_triangles(np.clip(downhill - self.pull, 0, 1), self.sides, self.multiples)
        boxed = np.clip(downhill - self.pull, 0, 1)
        boxed[:, self.identity] = 1
        mixed = OVER_RELAXATION * boxed + (1 - OVER_RELAXATION) * self.primal - self.dual
        values, vectors = np.linalg.eigh(mixed)
        factor = vectors * np.sqrt(np.maximum(-values, 0))[:, None, :]
        self.dual = factor @ factor.mT
        self.primal, before = mixed + self.dual, self.primal
        moved = np.linalg.norm(self.primal - boxed) + np.linalg.norm(self.primal - before)
        self.distance = float(moved / np.linalg.norm(boxed))

    def rebalance(self) -> None:
        """Move the penalty towards the one at which X and the scaled S are of a size."""
        change = np.clip(np.linalg.norm(self.dual) / np.linalg.norm(self.primal), 0.5, 2)
        self.penalty *= change
        for scaled in self.dual, self.multiples, self.pull:
            scaled /= change

    def certified(self, slope: float) -> float:
        """A value below 2 t cut + xi * (the sum of squared sizes), for every clustering of these pieces."""
        room = self.xi + self.penalty * (self.pull - self.dual)
        terms = np.where(self.identity, room, np.minimum(slope * self.ties, room))
        # Rounding in V V' moves an entry by at most size * EPS * sqrt(S_ii S_jj).
        trace = self.penalty * self.dual[:, self.identity].sum()
        triangles = 2 * self.penalty * np.abs(self.multiples).sum()
        sums = (terms.size + self.multiples.size) * (np.abs(terms).sum() + 4 * triangles)
        return float(terms.sum() - triangles - EPS * (4 * self.size**2 * trace + sums))


def relaxed_bound(
    pieces: Sequence[Floats], xi: float, slopes: Floats, others: Floats, slope: float, steps: int
) -> float:
    """A value below cut^2 + xi * (the sum of squared sizes), after at most `steps` steps from t = `slope`.

    `pieces` holds stacks of tie matrices. `others` bounds the rest of the network's 2 t cut + xi * (...) at each
    t in `slopes`. The quantity that it bounds is concave in t, so the bound also holds between those points.
    """
    stacks, best = [Stack(ties, xi, slope) for ties in pieces], 0.0
    other_cuts = np.maximum(np.gradient(others, slopes) / 2, 0)
    for done in range(1, steps + 1):
        slope = _own_cut(stacks, lambda t: float(np.interp(t, slopes, other_cuts)), float(slopes[-1]))
        for stack in stacks:
            stack.step(slope)
        if done % STEPS_BETWEEN_CHECKS and done < steps:
            continue
        linear = sum(stack.certified(slope) for stack in stacks) + np.interp(slope, slopes, others)
        best = max(best, float(linear - slope**2))
        if all(stack.distance < SETTLED for stack in stacks):
            break
        for stack in stacks:
            stack.rebalance()
    return best


def _own_cut(stacks: list[Stack], other_cut: Callable[[float], float], most: float) -> float:
    """The t that equals the cut which a step at t would leave. This is all that joins the pieces."""
    start, rate = (np.concatenate(part) for part in zip(*(stack.tie_entries() for stack in stacks), strict=True))
    weights = np.concatenate([stack.weights for stack in stacks])

    def excess(slope: float) -> float:
        cut = (weights * (1 - np.clip(start + slope * rate, 0, 1))).sum() / 2
        return min(cut + other_cut(slope), most) - slope

    return float(brentq(excess, 0, most, rtol=1e-6, disp=False))


@kernel
def _sweep_triangles(entries: Floats, sides: Ints, multiples: Floats) -> Floats:
    """One pass of Hildreth's projection on |X_jk - X_ik| <= 1 - X_ij, for each tie ij and each other unit k.

    The sign of a multiple says which of the two inequalities it belongs to. Returns their sum on each entry.
    """
    pull = np.zeros_like(entries)
    for side in range(len(sides)):
        piece, i, j = sides[side]
        x, total = entries[piece], pull[piece]
        for k in range(len(x)):
            old = multiples[side, k]
            slack, gap = 1 - x[i, j] - abs(old), x[j, k] - x[i, k] + 2 * old
            new = np.copysign(max(abs(gap) - slack, 0.0) / 3, gap)
            if (new == 0 and old == 0) or k in (i, j):
                continue
            multiples[side, k] = new
            x[i, j] = x[j, i] = x[i, j] + abs(old) - abs(new)
            x[j, k] = x[k, j] = x[j, k] + old - new
            x[i, k] = x[k, i] = x[i, k] - old + new
            total[i, j] = total[j, i] = total[i, j] + abs(new)
            total[j, k] = total[k, j] = total[j, k] + new
            total[i, k] = total[k, i] = total[i, k] - new
    return pull
