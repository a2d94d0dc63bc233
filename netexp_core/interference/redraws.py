"""The law of a design's draw, given the arms of some of its coins.

`Coins.draw` settles how many of a block's coins each arm gets, and then arranges them uniformly. Holding some coins
fixed reweights the possible counts by Bayes' rule, and leaves the arrangement of the others uniform.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from ..arrays import Bools, Floats, Ints
from ..assignment import Assignment, Design
from ..design.coins import Coins
from ..errors import EstimationError, InputError

ROUNDING = 1e-7  # a block's share of coins this near a whole number is that number


@dataclass(frozen=True, eq=False)
class Redraws:
    """The coins that can still vary, block by block. A draw holds the arms of `free`, in that order."""

    free: Ints  # (free coins,)
    sizes: Ints  # (blocks,) free coins in each
    counts: Ints  # (blocks, roundings, arms) free coins that each arm gets
    weights: Floats  # (blocks, roundings) the chance of each row of `counts`

    @cached_property
    def block(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def chances(self) -> Floats:
        """(arms, free coins): the conditional chance of each arm."""
        expected = np.einsum("br,bra->ab", self.weights, self.counts)
        return np.repeat(expected / self.sizes, self.sizes, axis=1)

    def at_most(self, limit: int) -> bool:
        """Whether there are no more than `limit` possible draws."""
        if len(self.sizes) > math.log2(limit):  # every block has at least two
            return False
        ways = gammaln(self.sizes + 1)[:, None] - gammaln(self.counts + 1).sum(axis=2)
        return bool(logsumexp(ways, b=self.weights > 0, axis=1).sum() < math.log(limit + 0.5))

    def draw(self, rng: np.random.Generator) -> Ints:
        return _deal(self.sizes, self.counts, self.weights, rng.random(len(self.sizes)), rng.random(len(self.free)))

    def every(self) -> Iterator[tuple[Ints, float]]:
        """Each possible draw, with its chance."""
        blocks = []
        for counts, weights in zip(self.counts, self.weights, strict=True):
            draws = []
            for count, weight in zip(counts[weights > 0], weights[weights > 0], strict=True):
                orders = list(_arrangements(count.tolist()))
                draws += [(order, weight / len(orders)) for order in orders]
            blocks.append(draws)
        for parts in itertools.product(*blocks):
            orders_by_block, chances = zip(*parts, strict=True)
            yield np.concatenate(orders_by_block), math.prod(chances)


def conditional_law(assignment: Assignment, fixed: Bools) -> Redraws:
    """How the design would draw again, given that the `fixed` coins land as they did, before any test of balance."""
    if assignment.design.saturations:
        raise EstimationError("A two-stage design is not redrawn. Its own test of interference takes that place.")
    coins, landed = assignment.design.coins, assignment.landed
    counts, prior = _roundings(coins)
    blocks, arms = coins.shares.shape
    cell = coins.block.astype(np.int64) * arms + landed
    seen, held = (np.bincount(c, minlength=blocks * arms).reshape(blocks, 1, arms) for c in (cell, cell[fixed]))
    if not ((counts == seen).all(axis=2) & (prior > 0)).any(axis=1).all():
        raise InputError(
            "The design could not have drawn this assignment, so it cannot be redrawn. Describe how it was drawn "
            "with `declare_assignment`."
        )
    possible = (prior > 0) & (counts >= held).all(axis=2)
    left = np.maximum(counts - held, 0)
    likelihood = (gammaln(counts + 1) - gammaln(left + 1)).sum(axis=2)
    weights = softmax(np.log(prior, out=np.full(prior.shape, -np.inf), where=possible) + likelihood, axis=1)

    varies = ((left > 0) & possible[:, :, None]).any(axis=1).sum(axis=1) > 1
    order = coins_by_id(assignment.design)
    free = order[(~fixed & varies[coins.block])[order]]
    kept, first, member, sizes = np.unique(coins.block[free], True, True, True)
    by_first = np.argsort(first)
    kept = kept[by_first]
    return Redraws(free[np.argsort(first[member], kind="stable")], sizes[by_first], left[kept], weights[kept])


def coins_by_id(design: Design) -> Ints:
    """The coins in order of their first unit's id, which no order of rows or naming of clusters can change."""
    first = np.full(design.coins.count, design.network.units, dtype=design.network.rank.dtype)
    np.minimum.at(first, design.coins.of_unit, design.network.rank)
    return np.argsort(first)


def _roundings(coins: Coins) -> tuple[Ints, Floats]:
    """The counts by arm that each block's random offset can give, (blocks, roundings, arms), and their chances."""
    edges = coins.block_sizes[:, None] * np.cumsum(coins.shares, axis=1)
    whole = np.floor(edges + ROUNDING)
    fraction = np.where(edges - whole < ROUNDING, 0, edges - whole)
    starts = np.sort(fraction, axis=1)  # the last arm's is 0
    lengths = np.diff(starts, axis=1, append=1)
    below = whole.astype(np.int32)[:, None, :] + (starts[:, :, None] < fraction[:, None, :])
    return np.diff(below, axis=2, prepend=np.int32(0)), np.where(lengths < ROUNDING, 0, lengths)


def _arrangements(counts: list[int]) -> Iterator[Ints]:
    """Every distinct order of `counts[arm]` copies of each arm."""
    *earlier, last = counts
    if not earlier:
        yield np.zeros(last, dtype=np.int16)
        return
    for others in _arrangements(earlier):
        for places in itertools.combinations(range(sum(counts)), len(others)):
            order = np.full(sum(counts), len(earlier), dtype=np.int16)
            order[list(places)] = others
            yield order


@numba.njit(cache=True, nogil=True)
def _deal(sizes: Ints, counts: Ints, weights: Floats, for_block: Floats, for_coin: Floats) -> Ints:
    """Pick each block's counts, and deal them out without replacement: one pass, with no sort or shuffle."""
    arms = counts.shape[2]
    landed, ends, coin = np.empty(len(for_coin), np.int16), np.empty(arms, np.int64), 0
    for block in range(len(sizes)):
        rounding, below = 0, 0.0
        for candidate in range(weights.shape[1]):
            if weights[block, candidate] > 0 and below <= for_block[block]:
                rounding = candidate
            below += weights[block, candidate]
        total = 0
        for arm in range(arms):
            total += counts[block, rounding, arm]
            ends[arm] = total
        for remaining in range(sizes[block], 0, -1):
            ticket, passed = int(for_coin[coin] * remaining), 0
            for arm in range(arms - 1):
                beyond = ticket >= ends[arm]
                passed += beyond
                ends[arm] -= 1 - beyond
            landed[coin] = passed
            coin += 1
    return landed
