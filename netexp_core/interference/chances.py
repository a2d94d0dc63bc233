"""The exact chance that a unit is in one arm while enough of its neighbours are in another, under a block design.

Blocks are independent, so a unit's misses (neighbours outside the wanted arm) are a sum over blocks. Given how many
of a block's coins land on an arm, which ones do is a draw without replacement.
"""

import numba
import numpy as np
import scipy.sparse as sp

from ..arrays import Bools, Floats, Ints
from ..design.coins import Coins
from ..errors import EstimationError

NEGLIGIBLE = 1e-20  # tails below this are dropped, far under the rounding error of any chance that is used
MOST_STEPS = 1e10  # for one unit in one block


def exact_chances(coins: Coins, ties: sp.csr_array, spare: Ints, own: int, others: int) -> tuple[Floats, Bools]:
    """Each unit's chance of being in arm `own` with at most `spare` neighbours outside arm `others`.

    `ties` is (units, coins) and counts neighbours. The second result says whether any draw at all meets the
    condition, which a chance that underflows cannot.
    """
    fewest, plain, with_own = _block_counts(coins, own, others)
    chance, possible = _unit_chances(
        ties.indptr, ties.indices, ties.data, spare, coins.of_unit, coins.block, coins.block_sizes,
        fewest, plain, with_own, own == others,
    )  # fmt: skip
    if np.isnan(chance).any():
        raise EstimationError(
            "A unit has neighbours in too many uneven clusters for the exact chance of a share of them to be worked "
            "out. Ask for all neighbours (a share of 1), or for the unit's own arm alone (0)."
        )
    return chance, possible


def arm_edges(coins: Coins) -> Floats:
    """(blocks, arms + 1): where each arm's stretch of a block begins and ends, measured in coins."""
    edges = np.pad(np.cumsum(coins.shares, axis=1), ((0, 0), (1, 0))) * coins.block_sizes[:, None]
    return np.where(np.abs(edges - np.rint(edges)) < 1e-9, np.rint(edges), edges)


def _block_counts(coins: Coins, own: int, others: int) -> tuple[Ints, Floats, Floats]:
    """The fewest coins of each block in arm `others`, and (blocks, 2) chances of that many and of one more.

    The second set of chances is joint with a given coin of the block landing on `own`.
    """
    edges = arm_edges(coins)[:, [own, own + 1, others, others + 1]]
    # The counts change only where the block's random offset passes the fractional part of an edge.
    breaks = np.sort(edges % 1, axis=1)
    lengths = np.diff(breaks, axis=1, prepend=0, append=1)
    offsets = np.cumsum(lengths, axis=1) - lengths / 2
    lengths[lengths < 1e-9] = 0
    below = [np.ceil(edge[:, None] - offsets) for edge in edges.T]
    in_own, in_others = below[1] - below[0], below[3] - below[2]
    fewest = np.where(lengths > 0, in_others, np.inf).min(axis=1)
    joint = lengths * in_own / np.maximum(coins.block_sizes, 1)[:, None]
    extra = [in_others == fewest[:, None] + more for more in (0, 1)]
    plain, with_own = (np.column_stack([(mass * case).sum(axis=1) for case in extra]) for mass in (lengths, joint))
    return fewest.astype(np.int64), plain, with_own


@numba.njit(cache=True, nogil=True)
def _unit_chances(
    starts: Ints, tied: Ints, counts: Ints, spare: Ints, coin_of: Ints, block_of: Ints, sizes: Ints,
    fewest: Ints, plain: Floats, with_own: Floats, same_arm: bool,
) -> tuple[Floats, Bools]:  # fmt: skip
    chance, possible = np.zeros(len(coin_of)), np.zeros(len(coin_of), np.bool_)
    for unit in range(len(coin_of)):
        row, weights = tied[starts[unit] : starts[unit + 1]], counts[starts[unit] : starts[unit + 1]]
        mine, home = coin_of[unit], block_of[coin_of[unit]]
        allowed = spare[unit] - (0 if same_arm else weights[row == mine].sum())
        if allowed < 0:
            continue
        blocks, weights = block_of[row[row != mine]], weights[row != mine]
        order = np.argsort(blocks, kind="mergesort")
        blocks, weights = blocks[order], weights[order]
        scale = 1.0 if (blocks == home).any() else with_own[home].sum()
        misses, first, unavoidable, begin = np.full(1, scale), 0, 0, 0
        while begin < len(blocks):
            block = blocks[begin]
            end = np.searchsorted(blocks, block, side="right")
            odds = with_own[block] if block == home else plain[block]
            size, hits = sizes[block] - (block == home), fewest[block] - (block == home and same_arm)
            short = end - begin - hits - (odds[1] > 0)
            if short > 0:
                unavoidable += np.sort(weights[begin:end])[:short].sum()
            if len(misses):
                part = _block_misses(weights[begin:end], allowed, size, hits, odds)
                if np.isnan(part[0]):
                    return np.full(1, np.nan), possible
                misses, first = _add_misses(misses, first, part, allowed)
            begin = end
        chance[unit], possible[unit] = misses.sum(), unavoidable <= allowed and with_own[home].sum() > 0
    return chance, possible


@numba.njit(cache=True, nogil=True)
def _add_misses(misses: Floats, first: int, part: Floats, allowed: int) -> tuple[Floats, int]:
    """Convolve a distribution that starts at `first` with one that starts at 0, up to `allowed`."""
    total = np.zeros(min(len(misses) + len(part) - 1, allowed + 1 - first))
    for added in range(min(len(part), len(total))):
        if part[added] > 0:
            for before in range(min(len(misses), len(total) - added)):
                total[before + added] += misses[before] * part[added]
    low, high = 0, len(total)
    while low < high and total[low] < NEGLIGIBLE:
        low += 1
    while low < high and total[high - 1] < NEGLIGIBLE:
        high -= 1
    return total[low:high], first + low


@numba.njit(cache=True, nogil=True)
def _block_misses(weights: Ints, allowed: int, size: int, fewest: int, odds: Floats) -> Floats:
    """The chance of 0, 1, ... `allowed` misses among coins with these numbers of neighbours. NaN if out of reach."""
    misses, light = np.zeros(min(weights.sum(), allowed) + 1), weights[weights <= allowed]
    heavy = len(weights) - len(light)  # coins that would break the condition alone, so must all hit
    for more in range(2):
        hits, mass = fewest + more, odds[more]
        for drawn in range(heavy):
            mass *= max(hits - drawn, 0) / (size - drawn)
        if mass > 0 and len(light):
            _draw_coins(light, size - heavy, size - hits, mass, misses)
        else:
            misses[0] += mass
    return misses


@numba.njit(cache=True, nogil=True)
def _draw_coins(weights: Ints, size: int, missing: int, mass: float, misses: Floats) -> None:
    """Add to `misses` the distribution of the weight that misses, when `missing` of `size` coins do.

    The table's row is the number of coins missed, and its column their weight beyond the typical one. Both stay
    within a few standard deviations, and coins of one weight need one column.
    """
    typical = round(weights.mean())
    beyond = weights - typical
    beyond = beyond[np.argsort(np.abs(beyond), kind="mergesort")]
    if 30 * len(beyond) ** 1.5 * np.sqrt((beyond**2).sum()) > MOST_STEPS:
        misses[0] = np.nan
        return
    table, top, left = np.full((1, 1), mass), 0, 0
    for drawn, step in enumerate(beyond):
        rows, columns = table.shape
        grown, stay, move = np.zeros((rows + 1, columns + abs(step))), max(-step, 0), max(step, 0)
        for row in range(rows):
            miss = (missing - top - row) / (size - drawn)
            before, if_hit, if_missed = table[row], grown[row, stay:], grown[row + 1, move:]
            for column in range(columns):
                if_hit[column] += before[column] * (1 - miss)
                if_missed[column] += before[column] * miss
        table, top, left = _trimmed(grown, top, left - stay)
    for row in range(table.shape[0]):
        for column in range(table.shape[1]):
            weight = (top + row) * typical + left + column
            if 0 <= weight < len(misses):
                misses[weight] += table[row, column]


@numba.njit(cache=True, nogil=True)
def _trimmed(table: Floats, top: int, left: int) -> tuple[Floats, int, int]:
    """The table without its negligible margins, and the place of its new corner."""
    upper, lower, first, last = 0, table.shape[0], 0, table.shape[1]
    while lower - upper > 1 and table[upper].sum() < NEGLIGIBLE:
        upper += 1
    while lower - upper > 1 and table[lower - 1].sum() < NEGLIGIBLE:
        lower -= 1
    while last - first > 1 and table[:, first].sum() < NEGLIGIBLE:
        first += 1
    while last - first > 1 and table[:, last - 1].sum() < NEGLIGIBLE:
        last -= 1
    return np.ascontiguousarray(table[upper:lower, first:last]), top + upper, left + first
