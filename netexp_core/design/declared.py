"""Experiments that were randomised elsewhere."""

from typing import Any, Unpack

import numpy as np

from ..arrays import Floats, Ints
from ..assignment import Assignment, Design
from ..errors import InputError
from ..network import Network
from ..tables import as_numbers, unit_values
from .arms import control_first
from .coins import Coins
from .grouping import coin_blocks, per_coin, unit_coins, unit_labels
from .plan import AnalysisOptions, Plan, checked_spillover
from .planning import with_estimator

# Probabilities are often written to two or three decimals, such as 0.33 for a third.
ROUNDING = 0.0101


def declare_assignment(
    network: Network,
    arm: Any,
    *,
    clusters: Any = None,
    blocks: Any = None,
    probability: Any = None,
    control: object = None,
    spillover: float | tuple[float, float] | None = None,
    outcome_sd: float | None = None,
    id: str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Assignment:
    """Describe an assignment that was drawn elsewhere, so that it can be analysed like one of ours.

    By default the clusters of each block are taken to be completely randomised, in the numbers observed. With
    `probability`, each unit's chance of the arm that it is in, the clusters are independent flips instead.
    """
    codes, levels = unit_labels(network, arm, "arm", id)
    names = [str(level) for level in levels]
    arms = control_first(names, control)
    units = unit_coins(network, clusters, id)
    landed = per_coin(*units, np.array([arms.index(name) for name in names], dtype=np.int16)[codes], "arm")
    block = coin_blocks(network, units, blocks, id)
    if probability is None:
        counts = np.zeros((block.max() + 1, len(arms)))
        np.add.at(counts, (block, landed), 1)
        coins = Coins(units.codes, block, counts / counts.sum(axis=1, keepdims=True))
        if not (counts > 0).all(axis=1).any():
            raise InputError("No block has units in every arm, so the arms cannot be compared. Check `blocks`.")
    else:
        chance = as_numbers(unit_values(network, probability, "probability", id), "probability")
        if not ((chance > 0) & (chance < 1)).all():
            raise InputError("`probability` must lie strictly between 0 and 1 for every unit.")
        shares = _shares(per_coin(*units, chance, "probability"), landed, block, len(arms))
        coins = Coins(units.codes, np.arange(len(landed), dtype=np.int32), shares)
    largest = None if spillover is None else checked_spillover(spillover, outcome_sd)[1]
    plan = Plan(spillover=largest, outcome_sd=outcome_sd, block_effects=blocks is not None and probability is None)
    return Assignment(with_estimator(Design(network, coins, arms, plan), options), landed)


def _shares(chance: Floats, landed: Ints, block: Ints, arms: int) -> Floats:
    """Every coin's chance of every arm, from its chance of the one that it landed on."""
    if arms == 2:
        treated = _reconciled(np.where(landed == 1, chance, 1 - chance), landed)
        return np.column_stack([1 - treated, treated])
    shares = np.zeros((block.max() + 1, arms))
    shares[block, landed] = chance
    if (shares[block, landed] != chance).any() or (np.abs(shares.sum(axis=1) - 1) > ROUNDING).any():
        raise InputError(
            "With more than two arms, `probability` must be the same for all of an arm's units in a block, and add "
            "up to 1 over the arms. Name as `blocks` the groups within which the chances were equal."
        )
    return (shares / shares.sum(axis=1, keepdims=True))[block]


def _reconciled(treated: Floats, landed: Ints) -> Floats:
    """Merge chances that differ only by rounding in each arm, such as 0.13 and 1 - 0.88, which would reveal the arm."""
    levels, level = np.unique(treated.round(12), return_inverse=True)
    counts = np.bincount(level)
    share = np.bincount(level, landed) / counts
    apart = (np.diff(levels) < ROUNDING) & (np.abs(np.diff(share)) == 1) & (counts[1:] + counts[:-1] >= 10)
    for low in np.flatnonzero(apart):
        levels[low : low + 2] = levels[low : low + 2].mean()
    return levels[level]
