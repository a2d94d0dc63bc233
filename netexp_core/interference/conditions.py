"""Exposure conditions: a unit's own arm, together with the arm of at least a share of its neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from ..arrays import Bools, Floats, Ints
from ..assignment import Design
from ..errors import InputError
from .chances import exact_chances

LEAST_CHANCE = 0.02  # of the neighbours' part of a condition, given the unit's own arm


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """A design's neighbours, of whom a condition asks `share`. They are counted, whatever the ties' weights."""

    design: Design
    share: float

    def __post_init__(self) -> None:
        if not 0 <= self.share <= 1:
            raise InputError(f"`share` is {self.share}, but must be a share of neighbours from 0 to 1.")

    @cached_property
    def ties(self) -> sp.csr_array:
        """(units, coins): how many of each unit's neighbours follow each coin. Empty where none matter."""
        network, coins = self.design.network, self.design.coins
        if not self.share:
            return sp.csr_array((network.units, coins.count), dtype=np.int64)
        if network.weighted:
            reach = network.neighbours.unweighted().shares_by_group(coins.of_unit, coins.count)
        else:
            reach = self.design.reach
        counts = np.rint(reach.data * np.repeat(network.degree, np.diff(reach.indptr))).astype(np.int64)
        return sp.csr_array((counts, reach.indices, reach.indptr), shape=reach.shape)

    @cached_property
    def degree(self) -> Ints:
        return self.ties.sum(axis=1)

    @cached_property
    def needed(self) -> Ints:
        """The fewest neighbours that make up the share."""
        return np.ceil(self.share * self.degree * (1 - 1e-12)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Condition:
    """Being in arm `own`, with enough neighbours in arm `others`. Arrays have an entry for each unit.

    A unit without neighbours meets a condition whose two arms are the same, and never a mixed one.
    """

    neighbourhoods: Neighbourhoods
    own: int
    others: int

    @property
    def name(self) -> str:
        arms, share = self.neighbourhoods.design.arms, self.neighbourhoods.share
        enough = "all" if share == 1 else f"at least {100 * share:.4g}% of"
        return arms[self.own] + (f", with {enough} neighbours in {arms[self.others]}" if share else "")

    @property
    def chance(self) -> Floats:
        return self._exact[0]

    @property
    def possible(self) -> Bools:
        """Whether some draw of the design meets the condition."""
        return self._exact[1]

    @cached_property
    def likely(self) -> Bools:
        """Whether the chance is large enough to weight by. This follows from the design, never from the draw."""
        least = np.maximum(LEAST_CHANCE * self._own_chance, 1 / len(self.chance))
        return self.chance >= least * (1 - 1e-9)

    def slack(self, landed: Ints) -> Ints:
        """How many neighbours each unit could lose and still meet the condition. Negative if it does not meet it."""
        around = self.neighbourhoods
        in_arm = landed[around.design.coins.of_unit] == self.own
        return np.where(in_arm & self._defined, around.ties @ (landed == self.others) - around.needed, -1)

    @property
    def _defined(self) -> Bools:
        return (self.neighbourhoods.degree > 0) | (self.own == self.others)

    @property
    def _own_chance(self) -> Floats:
        coins = self.neighbourhoods.design.coins
        return coins.chance(self.own)[coins.of_unit]

    @cached_property
    def _exact(self) -> tuple[Floats, Bools]:
        around = self.neighbourhoods
        if around.ties.nnz:
            spare = around.degree - around.needed
            chance, possible = exact_chances(around.design.coins, around.ties, spare, self.own, self.others)
        else:
            chance, possible = self._own_chance, self._own_chance > 0
        return chance * self._defined, possible & self._defined
