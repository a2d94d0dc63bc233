"""Coins: the random part of a design."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Coins:
    """Coins that each land on an arm, and the coin that each unit follows.

    Blocks are drawn independently of each other. Within a block of m coins, an arm with share p gets m*p of
    them, rounded up or down at random so that every coin's chance is exactly p. A block of one coin is
    therefore an independent flip, a block of two is a matched pair, and one block is complete randomisation.
    """

    of_unit: Ints  # (units,) numbered from 0
    block: Ints  # (coins,) numbered from 0
    shares: Floats  # (blocks, arms), each row adding up to 1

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

    def chance(self, arm: int) -> Floats:
        """Each coin's chance of landing on the arm."""
        return self.shares[self.block, arm]

    def draw(self, rng: np.random.Generator) -> Ints:
        """The arm that each coin lands on."""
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
