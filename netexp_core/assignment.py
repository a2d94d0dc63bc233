"""A design, and one draw from it. An assignment carries its design, so analysis follows the randomisation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .arrays import Array, Bools, Floats, Ints
from .design.choice import Choice, Method
from .design.coins import Coins
from .design.plan import Plan
from .display import Row, Tabular, frame
from .errors import EstimationError, InputError, listing, suggestion
from .network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Design(Tabular):
    """How units are randomised, and how the result will be analysed. The first arm is the control.

    `choice` says why this design was chosen; an experiment randomised elsewhere has none. `covariates` are those
    that the design was made with, and `scheme` names how they were balanced. With `saturations` the design has two
    stages: a cluster's coin lands on one of those shares, and that share of its units is then treated.
    """

    network: Network
    coins: Coins
    arms: tuple[str, ...] = ("control", "treatment")
    plan: Plan = field(default_factory=Plan)
    choice: Choice | None = None
    covariates: Mapping[str, Array] = field(default_factory=dict)
    scheme: str = "complete"
    saturations: tuple[float, ...] = ()

    @property
    def clusters(self) -> Ints:
        """Each unit's cluster, numbered from 0. Under a Bernoulli design every unit is its own."""
        return self.coins.of_unit

    @property
    def method(self) -> Method:
        by_unit = self.coins.count == self.network.units or self.coins.opposite is not None
        return "bernoulli" if by_unit else "cluster"

    def chances(self) -> Floats:
        """(blocks, arms): the chance of each arm for a unit in each block."""
        if not self.saturations:
            return self.coins.shares
        treated = self.coins.shares @ self.saturations
        return np.column_stack([1 - treated, treated])

    @cached_property
    def compared(self) -> Bools:
        """True for the units whose block can give every arm. The others offer no comparison."""
        return (self.chances().min(axis=1) > 0)[self.coins.block[self.coins.of_unit]]

    def require_plain_coins(self, method: str) -> None:
        """Refuse a method that takes every unit to follow its coin, and the coins' law to be their blocks' alone."""
        if self.saturations or self.coins.opposite is not None or self.coins.balance:
            raise EstimationError(f"The {self.scheme} design does not support {method}. Use the default estimator.")

    @cached_property
    def reach(self) -> sp.csr_array:
        """(units, coins): the share of each unit's neighbours that follows each coin."""
        return self.network.neighbours.shares_by_group(self.coins.of_unit, self.coins.count)

    @cached_property
    def cut_shares(self) -> Floats:
        """The share of each unit's neighbours that follow another coin, and twice that which always opposes it."""
        coins, apart = self.coins, self.network.neighbours.share_apart
        if coins.opposite is None:
            return apart(coins.of_unit)
        return 2 * apart(2 * coins.of_unit + coins.opposite) - apart(coins.of_unit)

    @cached_property
    def cut_share(self) -> float:
        """b: the mean of `cut_shares`."""
        return float(self.cut_shares.mean())

    def assign(self, seed: int | Sequence[int] | None = None) -> "Assignment":
        """Draw the coins. Without a seed, the operating system supplies one."""
        rng = np.random.default_rng(seed)
        landed = self.coins.draw(rng)
        if not self.saturations:
            return Assignment(self, landed)
        treated, rank = np.array(self.saturations)[landed], self.network.rank
        cluster = np.empty_like(self.coins.of_unit)
        cluster[rank] = self.coins.of_unit
        within = Coins(rank, cluster, np.column_stack([1 - treated, treated]))
        return Assignment(self, landed, within.arms_of(within.draw(rng)))

    def arm_index(self, arm: str | None) -> int:
        """The position of a treatment arm, which needs naming only where there are several."""
        treatments = self.arms[1:]
        if arm is None and len(treatments) == 1:
            return 1
        if arm not in treatments:
            raise InputError(f"`arm` is {arm!r}, but must name a treatment arm. {suggestion(arm, treatments)}")
        return self.arms.index(arm)

    def to_frame(self) -> Any:
        """Each unit's id, cluster and block."""
        return frame({"unit_id": self.network.ids, "cluster": self.clusters, "block": self.coins.block[self.clusters]})

    def _rows(self) -> list[Row]:
        sizes = {"units": self.network.units, "ties": self.network.edges, "coins": self.coins.count}
        return [{"design": self.method, **sizes, "scheme": self.scheme, "estimator": self.plan.estimator}]

    def _notes(self) -> list[str]:
        return [f"Arms: {listing(self.arms)}.", *([self.choice.reason] if self.choice else [])]


@dataclass(frozen=True, eq=False, repr=False)
class Assignment(Tabular):
    """The arm that each coin landed on, as a position in `design.arms`.

    In a two-stage design it is a position in `design.saturations`, and `second_stage` holds each unit's arm.
    """

    design: Design
    landed: Ints
    second_stage: Ints | None = None

    @cached_property
    def arm_codes(self) -> Ints:
        """Each unit's arm, as a position in `design.arms`."""
        return self.design.coins.arms_of(self.landed) if self.second_stage is None else self.second_stage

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
        return self.design.chances()[coins.block[coins.of_unit], self.arm_codes]

    def coins_by_arm(self, units: Bools | slice = slice(None)) -> Ints:
        """How many coins have some of these units in each arm."""
        present = np.zeros((self.design.coins.count, len(self.design.arms)), dtype=bool)
        present[self.design.coins.of_unit[units], self.arm_codes[units]] = True
        return present.sum(axis=0)

    def to_frame(self) -> Any:
        """Each unit's id, cluster and arm, and its chance of that arm."""
        units = {"unit_id": self.design.network.ids, "cluster": self.design.clusters}
        return frame(units | {"arm": self.arm, "probability": self.probability})

    def _rows(self) -> list[Row]:
        units = np.bincount(self.arm_codes, minlength=len(self.design.arms)).tolist()
        counts = zip(self.design.arms, units, self.coins_by_arm().tolist(), strict=True)
        return [{"arm": arm, "units": size, "coins": coins} for arm, size, coins in counts]
