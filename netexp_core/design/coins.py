"""Coins: the random part of a design."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ..arrays import Bools, Floats, Ints

FEWEST_COINS = 2  # that an arm needs for an interval


class Balance(NamedTuple):
    """Rerandomisation: a draw stands only if the arms' totals of these (coins, columns) features are close enough."""

    features: Floats
    limit: float

    def imbalance(self, landed: Ints) -> float:
        return float(sum(np.square((landed == arm) @ self.features).sum() for arm in range(landed.max() + 1)))

    def accepts(self, landed: Ints) -> bool:
        return self.imbalance(landed) <= self.limit


@dataclass(frozen=True, eq=False)
class Coins:
    """Coins that each land on an arm, and the coin that each unit follows.

    Blocks are drawn independently of each other. Within a block of m coins, an arm with share p gets m*p of
    them, rounded up or down at random so that every coin's chance is exactly p. A block of one coin is
    therefore an independent flip, a block of two is a matched pair, and one block is complete randomisation.

    With two arms of equal shares, a unit may be `opposite`: it then takes the arm that its coin did not land on.
    """

    of_unit: Ints  # (units,) numbered from 0
    block: Ints  # (coins,) numbered from 0
    shares: Floats  # (blocks, arms), each row adding up to 1
    opposite: Bools | None = None  # (units,)
    balance: Balance | None = None

    @property
    def count(self) -> int:
        return len(self.block)

    @cached_property
    def sizes(self) -> Ints:
        """Units that follow each coin."""
        return np.bincount(self.of_unit, minlength=self.count)

    @cached_property
    def block_sizes(self) -> Ints:
        """Coins in each block."""
        return np.bincount(self.block, minlength=len(self.shares))

    @cached_property
    def uneven(self) -> bool:
        """Whether some coins have other chances than others."""
        return bool((self.shares != self.shares[0]).any())

    def fewest(self) -> Ints:
        """The fewest coins that any draw leaves in each arm."""
        return np.floor(self.block_sizes[:, None] * self.shares + 1e-9).sum(axis=0).astype(int)

    def chance(self, arm: int) -> Floats:
        """Each coin's chance of landing on the arm."""
        return self.shares[self.block, arm]

    def draw(self, rng: np.random.Generator) -> Ints:
        """The arm that each coin lands on."""
        while True:
            landed = self._deal(rng)
            if self.balance is None or self.balance.accepts(landed):
                return landed

    def arms_of(self, landed: Ints) -> Ints:
        """Each unit's arm, where the coins landed so."""
        arms = landed[self.of_unit]
        return arms if self.opposite is None else arms ^ self.opposite

    def to_units(self, surprise: Floats) -> Floats:
        """Each unit's departure from its chance of an arm, from each coin's."""
        return surprise[self.of_unit] * self._signs

    def _deal(self, rng: np.random.Generator) -> Ints:
        shuffled = rng.permutation(self.count)
        order = shuffled[np.argsort(self.block[shuffled], kind="stable")]
        block = self.block[order]
        place = np.arange(self.count) - (np.cumsum(self.block_sizes) - self.block_sizes)[block]
        # Evenly spaced points with one random offset a block: exact chances, and counts within one of m*p.
        point = (place + rng.random(len(self.shares))[block]) / self.block_sizes[block]
        landed = np.empty(self.count, dtype=np.int16)
        landed[order] = (point[:, None] >= np.cumsum(self.shares, axis=1)[block, :-1]).sum(axis=1)
        return landed

    def count_variance(self, arm: int) -> Floats:
        """The variance of how many of each block's coins land on the arm."""
        fraction = (self.block_sizes * self.shares[:, arm]) % 1
        return fraction * (1 - fraction)

    def total(self, values: Floats) -> Floats:
        """Turn (units, columns) slopes on the units' arms into slopes on their coins."""
        return self._membership @ values

    def decorrelate(self, slopes: Floats, arm: int) -> Floats:
        """Turn (coins, columns) slopes into those of independent flips that give the same variance.

        With z the coins' indicators of the arm and p their chances, the variance of sum(z * slopes) is
        sum(p * (1 - p) * decorrelated**2): what the slopes of a block have in common cancels in the draw.
        """
        size, share = self.block_sizes, self.shares[:, arm]
        common = self.count_variance(arm) / np.maximum(size * share * (1 - share), 1e-300)
        apart = np.maximum(size - common, 0) / np.maximum(size - 1, 1)
        mean = (_summing(self.block, len(size)) @ slopes) / size[:, None]
        change = (np.sqrt(common) - np.sqrt(apart))[:, None] * mean
        return np.sqrt(apart)[self.block, None] * slopes + change[self.block]

    @cached_property
    def _membership(self) -> sp.csc_array:
        return _summing(self.of_unit, self.count, self._signs)

    @cached_property
    def _signs(self) -> Floats | float:
        return 1.0 if self.opposite is None else 1.0 - 2 * self.opposite


def _summing(group: Ints, groups: int, signs: Floats | float = 1.0) -> sp.csc_array:
    return sp.csc_array((signs * np.ones(len(group)), group, np.arange(len(group) + 1)), shape=(groups, len(group)))
