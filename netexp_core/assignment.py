"""A design, and one draw from it. An assignment carries its design, so analysis follows the randomisation."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Bools, Floats, Ints
from .design.choice import Choice, Method
from .design.coins import Coins
from .design.plan import Plan
from .errors import InputError, suggestion
from .network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """How units are randomised, and how the result will be analysed. The first arm is the control.

    `choice` says why this design was chosen; an experiment randomised elsewhere has none.
    """

    network: Network
    coins: Coins
    arms: tuple[str, ...] = ("control", "treatment")
    plan: Plan = field(default_factory=Plan)
    choice: Choice | None = None

    @property
    def clusters(self) -> Ints:
        """Each unit's cluster, numbered from 0. Under a Bernoulli design every unit is its own."""
        return self.coins.of_unit

    @property
    def method(self) -> Method:
        return "bernoulli" if self.coins.count == self.network.units else "cluster"

    @cached_property
    def reach(self) -> sp.csr_array:
        """(units, coins): the share of each unit's neighbours that follows each coin."""
        return self.network.neighbours.shares_by_group(self.coins.of_unit, self.coins.count)

    @cached_property
    def cut_shares(self) -> Floats:
        """The share of each unit's neighbours that follow another coin than its own."""
        return self.network.neighbours.share_apart(self.coins.of_unit)

    @cached_property
    def cut_share(self) -> float:
        """b: the mean of `cut_shares`."""
        return float(self.cut_shares.mean())

    def assign(self, seed: int | Sequence[int] | None = None) -> "Assignment":
        """Draw the coins. Without a seed, the operating system supplies one."""
        return Assignment(self, self.coins.draw(np.random.default_rng(seed)))

    def arm_index(self, arm: str | None) -> int:
        """The position of a treatment arm, which needs naming only where there are several."""
        treatments = self.arms[1:]
        if arm is None and len(treatments) == 1:
            return 1
        if arm not in treatments:
            raise InputError(f"`arm` is {arm!r}, but must name a treatment arm. {suggestion(arm, treatments)}")
        return self.arms.index(arm)

    def __repr__(self) -> str:
        return f"Design({self.method}, {self.coins.count:,} coins, {self.network.units:,} units, arms {self.arms})"


@dataclass(frozen=True, eq=False, repr=False)
class Assignment:
    """The arm that each coin landed on, as a position in `design.arms`."""

    design: Design
    landed: Ints

    @cached_property
    def arm_codes(self) -> Ints:
        """Each unit's arm, as a position in `design.arms`."""
        return self.landed[self.design.coins.of_unit]

    @property
    def arm(self) -> Array:
        """Each unit's arm, by name."""
        return np.array(self.design.arms, dtype=object)[self.arm_codes]

    @property
    def treated(self) -> Bools:
        """True for units in any arm but the control."""
        return self.arm_codes != 0

    @property
    def probability(self) -> Floats:
        """Each unit's chance of the arm that it is in."""
        coins = self.design.coins
        return coins.shares[coins.block, self.landed][coins.of_unit]

    def __repr__(self) -> str:
        counts = np.bincount(self.arm_codes, minlength=len(self.design.arms))
        return f"Assignment({', '.join(f'{arm}: {n:,}' for arm, n in zip(self.design.arms, counts, strict=True))})"
