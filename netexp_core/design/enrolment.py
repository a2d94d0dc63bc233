"""A holdout and a ramp. Coins are dealt to waves and then to arms, once; a stage only says which waves are open."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Array, Bools, Floats, Ints
from ..assignment import Assignment, Design
from ..errors import DesignError
from .coins import FEWEST_COINS, Coins
from .ramps import MOST_WAVES, check_ramp
from .strata import stratum_size


@dataclass(frozen=True, eq=False, repr=False)
class Enrolment:
    """Every coin's wave and arm, and how far the ramp has got.

    Wave i opens when `reached` is `ramp[i]`, a share of the coins outside the holdout. The wave after the last never
    opens. `landed` holds future arms too, so read the present ones from `arm` and analyse `assignment`.
    """

    design: Design
    landed: Ints  # (coins,)
    wave: Ints  # (coins,)
    ramp: tuple[float, ...] = (1.0,)
    holdout: float = 0.0
    reached: float = 1.0

    @classmethod
    def of(cls, assignment: Assignment) -> "Enrolment":
        """An ordinary assignment, in which everyone is enrolled at once."""
        if assignment.design.saturations:
            raise DesignError("Units cannot be enrolled later in a two-stage design. Use a design with one stage.")
        return cls(assignment.design, assignment.landed, np.zeros(len(assignment.landed), dtype=np.int16))

    @property
    def open_waves(self) -> int:
        return self.ramp.index(self.reached) + 1

    @cached_property
    def enrolled(self) -> Bools:
        """True for units whose wave is open."""
        return self.wave[self.design.clusters] < self.open_waves

    @property
    def held_out(self) -> Bools:
        """True for units that will never be enrolled."""
        return self.wave[self.design.clusters] == len(self.ramp)

    @property
    def arm(self) -> Array:
        """Each unit's arm by name, and None for one that is not enrolled."""
        names = self.assignment.arm
        names[~self.enrolled] = None
        return names

    @cached_property
    def assignment(self) -> Assignment:
        """This stage, with its chances given the waves.

        Coins that are not enrolled form one block that is sure to be untreated. Estimators therefore count their
        units as untreated neighbours, and leave them out of every comparison.
        """
        if self.enrolled.all() and not self.wave.any():
            return Assignment(self.design, self.landed)
        is_open = self.wave < self.open_waves
        coins = coins_by_wave(self.design.coins, self.wave, is_open)
        return Assignment(replace(self.design, coins=coins), np.where(is_open, self.landed, 0))

    def ramp_to(self, share: float) -> "Enrolment":
        """Open the waves up to this step of the ramp. Nothing is drawn, and no unit changes arm."""
        check_ramp(self.ramp, self.holdout, share)
        if share < self.reached:
            raise DesignError(
                f"The ramp has reached {self.reached:g} and cannot go back to {share:g}, because units that have been "
                f"treated would pass for untreated. Keep it at {self.reached:g} or above."
            )
        return replace(self, reached=share)

    def __repr__(self) -> str:
        return f"Enrolment({self.enrolled.sum():,} of {len(self.enrolled):,} units, ramp at {self.reached:g})"


def enrol(
    design: Design, *, ramp: Sequence[float] = (1.0,), holdout: float = 0.0, seed: int | Sequence[int] | None = None
) -> Enrolment:
    """Draw every coin's wave and arm, and open the first wave. Without a seed, the operating system supplies one."""
    steps = tuple(ramp)
    check_enrolment(design, steps, holdout)
    if steps == (1.0,) and not holdout:
        return Enrolment.of(design.assign(seed))
    wave, landed = draw_waves(design.coins, steps, holdout, np.random.default_rng(seed))
    return Enrolment(design, landed, wave, steps, holdout, steps[0])


def check_enrolment(design: Design, ramp: Sequence[float], holdout: float) -> None:
    """Refuse a holdout or ramp that the design cannot support, or that some draw would leave too small."""
    check_ramp(ramp, holdout)
    if ramp[0] == 1 and not holdout:
        return
    coins = design.coins
    if design.saturations or coins.balance:
        raise DesignError(
            f"The {design.scheme} design cannot have a holdout or a ramp, because the chances within a part of it "
            "are not known. Use a complete, blocked or matched design."
        )
    lot, block = _lots(coins, np.arange(coins.count))
    fewest = np.floor(np.bincount(lot)[:, None] * coins.shares[block] + 1e-9)
    if coins.opposite is not None:  # a coin with units on both sides serves both arms
        opposed = np.bincount(coins.of_unit, coins.opposite, coins.count)
        fewest = np.maximum(fewest, np.bincount(lot, (opposed > 0) & (opposed < coins.sizes))[:, None])
    first = ramp[0] * (1 - holdout)
    worst = np.sort(fewest, axis=0)[: math.floor(len(block) * first + 1e-9)].sum(axis=0)
    noun = "units" if coins.count == design.network.units else "clusters"
    if worst.min() < FEWEST_COINS:
        raise DesignError(
            f"The first stage enrols {100 * first:.3g}% of {coins.count:,} {noun}, which could leave arm "
            f"{design.arms[worst.argmin()]!r} with {worst.min():.0f}, and an interval needs at least {FEWEST_COINS} "
            f"in every arm. Start the ramp higher, hold out less, or use more {noun}."
        )
    if holdout and len(block) * holdout < 1 - 1e-9:
        raise DesignError(
            f"A holdout of {holdout:g} could be empty, because the {coins.count:,} {noun} are enrolled in "
            f"{len(block):,} lots. Hold out at least {math.ceil(1000 / len(block)) / 1000:g}, or nothing."
        )


def draw_waves(coins: Coins, ramp: Sequence[float], holdout: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Each coin's wave, and then its arm, drawn among the coins of its block and wave.

    Every coin has exactly the planned chance of each wave, and each wave is spread evenly over the blocks.
    """
    lot, block = _lots(coins, rng.permutation(coins.count))
    shares: Floats = np.diff([0, *np.multiply(ramp, 1 - holdout), 1])
    waves = np.sort(Coins(np.arange(len(block)), np.zeros_like(block), shares[None]).draw(rng))
    counts = np.bincount(waves)
    spacing = (np.arange(len(waves)) - np.searchsorted(waves, waves) + 0.5) / counts[waves]
    wave = np.roll(waves[np.argsort(spacing, kind="stable")], rng.integers(len(waves)))[lot]
    return wave, coins_by_wave(coins, wave, np.ones(coins.count, dtype=bool)).draw(rng)


def coins_by_wave(coins: Coins, wave: Ints, is_open: Bools) -> Coins:
    """The coins with each block split by wave. Those that are not open share one block, all in the first arm."""
    never = len(coins.shares) * (MOST_WAVES + 1)
    key = np.where(is_open, coins.block.astype(np.int64) * (MOST_WAVES + 1) + wave, never)
    keys, block = np.unique(key, return_inverse=True)
    shares = np.vstack([coins.shares, np.eye(coins.shares.shape[1])[0]])[keys // (MOST_WAVES + 1)]
    opposite = None if coins.opposite is None else coins.opposite & is_open[coins.of_unit]
    return replace(coins, block=block.astype(np.int32), shares=shares, opposite=opposite)


def _lots(coins: Coins, shuffled: Ints) -> tuple[Ints, Ints]:
    """Each coin's lot, and each lot's block. A lot enrols as one, and is large enough to be split between the arms.

    A small block, such as a matched pair, is one lot.
    """
    distinct, kind = np.unique(coins.shares, axis=0, return_inverse=True)
    size = np.array([stratum_size(shares[shares > 0]) for shares in distinct])[kind]
    lots = np.maximum(coins.block_sizes // size, 1)
    order = shuffled[np.argsort(coins.block[shuffled], kind="stable")]
    block = coins.block[order]
    place = np.arange(coins.count) - np.searchsorted(block, block)
    lot = np.empty(coins.count, dtype=np.int64)
    lot[order] = (np.cumsum(lots) - lots)[block] + np.minimum(place // size[block], lots[block] - 1)
    return lot, np.repeat(np.arange(len(lots)), lots)
