"""The exact joint chance of each unit's own treatment and its level, the weight of its treated friends.

A law has shape (2, levels): untreated then treated, with unit i's levels from `setting.starts[i]`. Blocks are
independent, so a level is a sum over blocks; within a block, coins are drawn without replacement.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from scipy.special import gammaln

from ..arrays import Bools, Floats, Ints
from ..design.coins import Coins
from .summaries import Setting

NEGLIGIBLE = 1e-30
FEWEST_UNITS_SHARED = 50_000  # between two threads
MOST_STEPS = 1e8  # for one unit in one block. Past it, that hub's coins in that block count as independent flips.


def flips(chance: Floats, clusters: Ints | None = None) -> Coins:
    """An independent coin for each unit, or for each cluster, whose units then have one chance."""
    of_unit = np.arange(len(chance), dtype=np.int32) if clusters is None else clusters
    shares = np.zeros((of_unit.max() + 1, 2))
    shares[of_unit] = np.column_stack([1 - chance, chance])
    return Coins(of_unit, np.arange(len(shares), dtype=np.int32), shares)


def holding(coins: Coins, units: Bools, treated: Floats) -> Coins:
    """The design given how these units' coins landed, and how many coins were treated in their blocks."""
    landed = np.bincount(coins.of_unit, treated, coins.count) / np.maximum(coins.sizes, 1)
    held = np.flatnonzero(np.bincount(coins.of_unit[units], minlength=coins.count))
    block = coins.block.copy()
    block[held] = len(coins.shares) + np.arange(len(held))
    share = np.append(1 - coins.shares[:, 0], landed[held])
    changed = coins.block[held]
    share[changed] = (np.bincount(block, landed) / np.maximum(np.bincount(block), 1))[changed]
    return Coins(coins.of_unit, block, np.column_stack([1 - share, share]))


def exposure_law(setting: Setting, coins: Coins) -> Floats:
    """The law under these coins, where every arm but the first counts as treated."""
    steps = setting.steps
    if coins.sizes.max() == 1:
        starts, weights = steps.adjacency.indptr, steps.adjacency.data.astype(np.int32)
        tied = coins.of_unit[steps.adjacency.indices]
    else:
        reach = steps.shares_by_group(coins.of_unit, coins.count)
        starts, tied = reach.indptr, reach.indices
        weights = np.rint(reach.data * np.repeat(steps.strength, np.diff(starts))).astype(np.int32)
    law, largest = np.zeros((2, setting.starts[-1])), coins.block_sizes.max()
    log_factorials = gammaln(np.arange(largest + 1) + 1.0)
    # Where units are interchangeable, a law depends on the degree alone, and one unit of each stands for the rest.
    interchangeable = coins.sizes.max() == 1 and largest in (1, coins.count) and not coins.uneven
    by_degree = interchangeable and not setting.network.weighted
    units = np.arange(len(coins.of_unit))
    if by_degree:
        _, units, like = np.unique(steps.degree, return_index=True, return_inverse=True)
    ties = starts.astype(np.int64), tied.astype(np.int32, copy=False), weights
    blocks = coins.of_unit.astype(np.int32), coins.block.astype(np.int32), coins.block_sizes, 1 - coins.shares[:, 0]

    def fill(some: Ints) -> None:
        _fill(law, some, setting.starts, *ties, *blocks, log_factorials)

    if len(units) < FEWEST_UNITS_SHARED:
        fill(units)
    else:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(fill, np.array_split(units, 2)))
    if by_degree:
        _copy(law, setting.starts, units[like])
    return law


def given_own(setting: Setting, law: Floats, own: Floats) -> Floats:
    """A law of independent flips, with each unit's own treatment fixed."""
    spread = np.repeat(own, np.diff(setting.starts))
    return np.stack([1 - spread, spread]) * law.sum(axis=0)


@numba.njit(cache=True, nogil=True)
def _fill(
    law: Floats, units: Ints, levels: Ints, starts: Ints, tied: Ints, weights: Ints, coin_of: Ints, block_of: Ints,
    sizes: Ints, share: Floats, log_factorials: Floats,
) -> None:  # fmt: skip
    width = np.diff(levels).max()
    away, part, group = np.zeros(width), np.zeros((2, width)), np.zeros(len(coin_of), np.int32)
    # Each block's ties form a linked list, which groups them without sorting.
    last, before = np.full(len(sizes), -1), np.zeros(np.diff(starts).max() + 1, np.int64)
    for unit in units:
        first, home, own_weight = starts[unit], block_of[coin_of[unit]], 0
        ties = starts[unit + 1] - first
        away[0], low, high = 1.0, 0, 0
        for tie in range(ties):
            coin = tied[first + tie]
            block = block_of[coin]
            if coin == coin_of[unit]:
                own_weight += weights[first + tie]
            elif sizes[block] == 1:
                low, high = _add_coin(away, low, high, weights[first + tie], share[block])
            else:
                before[tie], last[block] = last[block], tie
        for turn in range(ties + 1 if len(log_factorials) > 2 else 0):
            block = home if turn == ties else block_of[tied[first + turn]]
            if last[block] < 0 or (block == home and turn < ties):
                continue
            count, tie, total, even = 0, last[block], 0, True
            while tie >= 0:
                group[count] = weights[first + tie]
                even, total = even and group[count] == group[0], total + group[count]
                count, tie = count + 1, before[tie]
            last[block] = -1
            if (count == 1 and block != home) or (not even and float(count) ** 2 * total > MOST_STEPS):
                for place in range(count):
                    low, high = _add_coin(away, low, high, group[place], share[block])
                continue
            _draw_block(part, group[:count], even, sizes[block], share[block], log_factorials)
            if block == home:
                break
            low, high = _add_part(away, low, high, part, total)
        else:
            part[0, 0], part[1, 0], total = 1 - share[home], share[home], 0
        for own in range(2):
            for added in range(total + 1):
                if part[own, added] > NEGLIGIBLE:
                    offset = levels[unit] + own * own_weight + added
                    for level in range(low, high + 1):
                        law[own, offset + level] += part[own, added] * away[level]


@numba.njit(cache=True, nogil=True)
def _copy(law: Floats, levels: Ints, source: Ints) -> None:
    for unit in range(len(source)):
        shift = levels[source[unit]] - levels[unit]
        for level in range(levels[unit], levels[unit + 1]):
            law[0, level], law[1, level] = law[0, level + shift], law[1, level + shift]


@numba.njit(cache=True, nogil=True)
def _add_coin(chances: Floats, low: int, high: int, weight: int, share: float) -> tuple[int, int]:
    """Add an independent flip, in place, to a distribution that is held between `low` and `high`."""
    for level in range(high + 1, high + weight + 1):
        chances[level] = 0
    for level in range(high, low - 1, -1):
        moved = chances[np.uint64(level)] * share
        chances[np.uint64(level)] -= moved
        chances[np.uint64(level + weight)] += moved
    high += weight
    while chances[low] < NEGLIGIBLE:
        low += 1
    while chances[high] < NEGLIGIBLE:
        high -= 1
    return low, high


@numba.njit(cache=True, nogil=True)
def _add_part(chances: Floats, low: int, high: int, part: Floats, total: int) -> tuple[int, int]:
    """Convolve in place with the distribution that the two rows of `part` add up to."""
    for level in range(high + 1, high + total + 1):
        chances[level] = 0
    for level in range(high, low - 1, -1):
        mass, chances[level] = chances[level], 0
        for added in range(total + 1):
            chances[level + added] += mass * (part[0, added] + part[1, added])
    return low, high + total


@numba.njit(cache=True, nogil=True)
def _draw_block(part: Floats, weights: Ints, even: bool, size: int, share: float, logs: Floats) -> None:
    """The joint chance of one more coin of the block being treated or not, and of the weight treated among these."""
    count, total = len(weights), weights.sum()
    by_hits = np.zeros((1, 1)) if even else _weight_by_hits(weights)
    for level in range(total + 1):
        part[0, level] = part[1, level] = 0
    fewest = math.floor(size * share + 1e-9)
    extra = max(size * share - fewest, 0.0)
    for hits in range(count + 1):
        ways = logs[count] - logs[hits] - logs[count - hits] - logs[size]
        for own in range(2):
            chance = 0.0
            spare = 1 if count < size else 0  # there is no further coin when these are the whole block
            for treated in range(fewest, min(fewest + 1, size) + 1):
                rest = size - count - spare
                left = treated - hits - own
                if 0 <= left <= rest and own <= spare:
                    log_chance = ways + logs[treated] + logs[size - treated] + logs[rest] - logs[left]
                    chance += (extra if treated > fewest else 1 - extra) * math.exp(log_chance - logs[rest - left])
            if even:
                part[own, hits * weights[0]] += chance
            elif chance > NEGLIGIBLE:
                for level in range(total + 1):
                    part[own, level] += chance * by_hits[hits, level]


@numba.njit(cache=True, nogil=True)
def _weight_by_hits(weights: Ints) -> Floats:
    """Row j is the distribution of the weight of j of these coins, picked at random."""
    table, reached = np.zeros((len(weights) + 1, weights.sum() + 1)), 0
    table[0, 0] = 1
    for seen in range(1, len(weights) + 1):
        weight = weights[seen - 1]
        for hits in range(seen, 0, -1):
            picked, row, fewer = hits / seen, table[hits], table[hits - 1]
            for level in range(reached + 1):
                row[level] *= 1 - picked
            for level in range(reached + 1):
                row[np.uint64(level + weight)] += picked * fewer[level]
        reached += weight
    return table
