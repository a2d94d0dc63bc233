"""Blocks of coins that leave no draw with an arm too small to analyse."""

import math

import numpy as np

from ..arrays import Floats, Ints
from ..errors import DesignError
from .coins import FEWEST_COINS, Coins

LARGEST_EXACT_STEP = 100


def blocked_coins(of_unit: Ints, block: Ints, shares: Floats) -> Coins:
    """Coins drawn within the given blocks, each split further into strata of clusters of similar size.

    Without the strata, a few large clusters among many small ones could all land on one arm.
    """
    sizes, step = np.bincount(of_unit), stratum_size(shares)
    order = np.lexsort((-sizes, block))
    ordered, ends = sizes[order], np.cumsum(np.bincount(block))
    starts = np.r_[0, ends[:-1]]
    opens = np.zeros(len(block), dtype=bool)
    opens[starts] = True
    splittable = (ends - starts >= 2 * step) & (ordered[starts] > 2 * ordered[ends - 1])
    for start, end in zip(starts[splittable], ends[splittable], strict=True):
        while True:
            alike = np.count_nonzero(2 * ordered[start:end] >= ordered[start])
            start += step * max(1, round(alike / step))
            if end - start < step:
                break
            opens[start] = True
    stratum = np.empty(len(block), dtype=np.int32)
    stratum[order] = np.cumsum(opens) - 1
    return Coins(of_unit, stratum, np.tile(shares, (int(opens.sum()), 1)))


def check_block_sizes(block: Ints, arms: int) -> None:
    sizes = np.bincount(block)
    if len(sizes) > 1 and sizes.min() < arms:
        raise DesignError(
            f"{np.count_nonzero(sizes < arms):,} of the blocks have too few units or clusters to give one to each of "
            f"the {arms} arms. Merge each with another block."
        )


def is_analysable(coins: Coins) -> bool:
    return bool(coins.fewest().min() >= FEWEST_COINS)


def check_analysable(coins: Coins, arms: tuple[str, ...]) -> None:
    if not is_analysable(coins):
        fewest = coins.fewest()
        noun = "units" if coins.count == len(coins.of_unit) else "clusters"
        raise DesignError(
            f"With {coins.count:,} {noun}, a draw could leave arm {arms[fewest.argmin()]!r} with {fewest.min()}, "
            f"and an interval needs at least {FEWEST_COINS} in every arm. "
            f"Use more {noun}, larger blocks or more even shares."
        )


def stratum_size(shares: Floats) -> int:
    """The smallest stratum that gives every arm enough coins, and its exact share if a modest size can."""
    return exact_size(shares, FEWEST_COINS) or math.ceil(FEWEST_COINS / shares.min() - 1e-9)


def exact_size(shares: Floats, each: int) -> int | None:
    """The fewest coins, if that is a modest number, that split exactly into these shares with `each` in every arm."""
    sizes = range(math.ceil(each / shares.min() - 1e-9), LARGEST_EXACT_STEP + 1)
    return next((size for size in sizes if np.allclose(size * shares, np.rint(size * shares))), None)
