"""The coins that a test of spillover holds fixed. Their units are the focal ones."""

import numba
import numpy as np

from ..arrays import Bools, Floats, Ints
from ..assignment import Design
from .redraws import coins_by_id

SWEEPS = 3
WEIGHT_STEPS = 2.0**36  # weights are whole numbers, so the order in which they are added cannot break a tie


def focal_coins(design: Design) -> Bools:
    """Split the coins so that focal units' exposure varies as much as it can when only the others are redrawn.

    That variance goes with the sum of squared `reach` from focal units to other coins, a directed cut, which a local
    search enlarges. The split depends on the design alone: not on the draw, the outcomes or a seed.
    """
    coins, reach = design.coins, design.reach
    place = np.empty(coins.count, dtype=np.int32)
    place[coins_by_id(design)] = np.arange(coins.count)
    # One coin of a matched pair gives the other away, so the two are held or redrawn together.
    first = np.full(len(coins.shares), coins.count, dtype=np.int32)
    np.minimum.at(first, coins.block, place)
    group = np.where(coins.block_sizes[coins.block] == 2, first[coins.block], place)
    of_unit = group[coins.of_unit]
    ends = np.cumsum(np.bincount(of_unit, minlength=coins.count))
    return _directed_cut(np.argsort(of_unit), ends, reach.indptr, group[reach.indices], reach.data)[group]


@numba.njit(cache=True, nogil=True)
def _directed_cut(members: Ints, ends: Ints, starts: Ints, reached: Ints, shares: Floats) -> Bools:
    """Make each group in turn focal if it would hear more from the free groups than the focal ones hear from it."""
    focal, heard = np.zeros(len(ends), np.bool_), np.zeros(len(ends), np.int64)
    for _ in range(SWEEPS):
        for group in range(len(ends)):
            units = members[ends[group - 1] if group else 0 : ends[group]]
            hears = 0
            for unit in units:
                for tie in range(starts[unit], starts[unit + 1]):
                    hears += _weight(shares[tie]) * (reached[tie] != group) * (not focal[reached[tie]])
            if (hears > heard[group]) != focal[group]:
                focal[group] = not focal[group]
                sign = 1 if focal[group] else -1
                for unit in units:
                    for tie in range(starts[unit], starts[unit + 1]):
                        heard[reached[tie]] += sign * _weight(shares[tie]) * (reached[tie] != group)
    return focal


@numba.njit(cache=True, nogil=True)
def _weight(share: float) -> int:
    return int(share * share * WEIGHT_STEPS + 1.25)  # at least 1, and not on the edge for a share such as a half
