"""A conservative variance for a sum over the units that meet exposure conditions, in time linear in the ties.

A coin is pivotal for a unit if the unit would leave its condition were that coin alone to land elsewhere. What the
sum would lose by a change of coins is observed, and by symmetry it bounds what the sum would gain. The Efron-Stein
inequality over blocks, and the Poincare inequality for swaps within one, turn those losses into a variance bound.
"""

from dataclasses import dataclass

import numba
import numpy as np
import scipy.sparse as sp

from ..arrays import Floats, Ints
from ..design.coins import Coins
from .chances import arm_edges
from .conditions import Condition


@dataclass(frozen=True, eq=False)
class Pivots:
    """(coins, units) marks of the coins that hold each unit in a condition, under one draw.

    `rivals` counts, for a neighbours' pivotal coin, the unit's coins in that block that are in another arm.
    """

    pivotal: sp.csc_array
    rivals: sp.csc_array


def find_pivots(condition: Condition, landed: Ints) -> Pivots:
    ties, coins = condition.neighbourhoods.ties, condition.neighbourhoods.design.coins
    starts, found, rivals = _pivots(
        ties.indptr, ties.indices, ties.data, condition.slack(landed), coins.of_unit, coins.block,
        landed == condition.others,
    )  # fmt: skip
    shape = ties.shape[::-1]
    return Pivots(*(sp.csc_array((data, found, starts), shape=shape) for data in (np.ones(len(found)), rivals)))


def overlap(pivots: list[Pivots], terms: list[Floats]) -> Floats:
    """For each coin, a bound on the squared errors, over all swaps, of taking two coins' losses to add up."""
    largest = sum(each.rivals.sign() @ np.abs(values) for each, values in zip(pivots, terms, strict=True))
    in_all = sum(each.rivals @ np.abs(values) for each, values in zip(pivots, terms, strict=True))
    return np.asarray(2 * largest * in_all)


def variance_bound(coins: Coins, landed: Ints, losses: Floats, overlaps: Floats | None) -> float:
    """From what the sum would lose with each coin. `overlaps` is None where units depend on their own coin alone."""
    blocks, arms = coins.shares.shape
    cell, size = coins.block.astype(np.int64) * arms + landed, np.maximum(coins.block_sizes, 1)
    count, total, squares = (
        np.bincount(cell, values, blocks * arms).reshape(blocks, arms) for values in (None, losses, losses**2)
    )
    mean, expected = total / np.maximum(count, 1), np.diff(arm_edges(coins), axis=1)
    scatter = np.bincount(cell, (losses - mean.ravel()[cell]) ** 2, blocks * arms).reshape(blocks, arms)

    # The sum of (loss + loss)**2 over the pairs of coins in different arms of a block.
    swaps = ((size[:, None] - count) * squares - total**2).sum(axis=1) + total.sum(axis=1) ** 2
    swaps = np.maximum(swaps, 0)
    if overlaps is None:
        # Aronow and Samii's bound is tighter, but needs two coins in each arm of the block in every draw.
        within = (scatter * count / np.maximum(count - 1, 1)).sum(axis=1)
        paired = ((size - 1) * within + total.sum(axis=1) ** 2) / size
        shuffling = np.where((expected >= 2).all(axis=1), paired, 2 * swaps / size)
    else:
        shuffling = 2 * (np.sqrt(swaps) + np.sqrt(np.bincount(coins.block, overlaps, blocks))) ** 2 / size

    # An arm that was rounded up might have been without any one of its coins.
    rounding = (squares / np.maximum(count, 1) * (count > expected + 1e-9)).sum(axis=1)
    return float(shuffling.sum() + rounding @ np.where(size > 1, arms - 1, 1))


@numba.njit(cache=True, nogil=True)
def _pivots(
    starts: Ints, tied: Ints, counts: Ints, slack: Ints, coin_of: Ints, block_of: Ints, hit: Ints
) -> tuple[Ints, Ints, Floats]:
    room = len(tied) + len(coin_of)
    ends, found, rivals = np.zeros(len(coin_of) + 1, np.int64), np.empty(room, np.int64), np.zeros(room)
    elsewhere, filled = np.zeros(block_of.max() + 1), 0
    for unit, mine in enumerate(coin_of):
        if slack[unit] >= 0:
            found[filled] = mine
            filled += 1
            elsewhere[block_of[mine]] += not hit[mine]
            row = tied[starts[unit] : starts[unit + 1]]
            for coin in row:
                elsewhere[block_of[coin]] += coin != mine and not hit[coin]
            for place, coin in enumerate(row):
                if coin != mine and hit[coin] and counts[starts[unit] + place] > slack[unit]:
                    found[filled], rivals[filled] = coin, elsewhere[block_of[coin]]
                    filled += 1
            elsewhere[block_of[mine]] = 0
            for coin in row:
                elsewhere[block_of[coin]] = 0
        ends[unit + 1] = filled
    return ends, found[:filled], rivals[:filled]
