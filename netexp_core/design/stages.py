"""Two-stage designs: a cluster draws its saturation, and then that share of its units is treated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Ints
from ..assignment import Design
from ..errors import DesignError, InputError
from .strata import blocked_coins, check_analysable

SATURATIONS = (0.0, 0.5, 1.0)


def first_stage(method: str, saturations: Sequence[float] | None, arms: Mapping[str, float]) -> dict[float, float]:
    """Each saturation's share of the clusters; none for a design of one stage.

    The mixed design is the case in which half of the clusters are randomised whole, and half unit by unit.
    """
    if saturations is not None and method != "saturation":
        raise InputError('`saturations` needs `method = "saturation"`.')
    if method not in ("saturation", "mixed"):
        return {}
    if len(arms) != 2:
        raise DesignError(f"The {method} design has two arms, not {len(arms)}.")
    control, treated = arms.values()
    if method == "mixed":
        return {0.0: control / 2, treated: 0.5, 1.0: treated / 2}
    levels = sorted(map(float, SATURATIONS if saturations is None else saturations))
    if len(set(levels)) < len(levels) or not all(0 <= level <= 1 for level in levels):
        raise InputError(f"`saturations` is {levels}, but must list distinct shares from 0 to 1.")
    partial = sum(0 < level < 1 for level in levels)
    if partial < (1 if {0.0, 1.0} <= set(levels) else 2):
        raise DesignError(
            f"Saturations of {levels} cannot separate the direct effect from the launch effect. List two shares "
            "strictly between 0 and 1, or one beside both 0 and 1."
        )
    if treated != 0.5 and abs(treated - np.mean(levels)) > 1e-9:
        raise DesignError(f"These saturations treat {np.mean(levels):.1%} of units, but `arms` asks for {treated:.1%}.")
    return dict.fromkeys(levels, 1 / len(levels))


def two_stage(design: Design, block: Ints, levels: Mapping[float, float], scheme: str) -> Design:
    """The same clusters, with coins that land on saturations within the given blocks."""
    if np.count_nonzero(design.coins.sizes > 1) < 2 * len(levels):
        raise DesignError(f"The {scheme} design needs at least {2 * len(levels)} clusters of two or more units.")
    coins = blocked_coins(design.coins.of_unit, block, np.array([*levels.values()]))
    check_analysable(coins, tuple(f"{level:.0%} treated" for level in levels))
    plan = replace(design.plan, estimator="difference", block_effects=False)
    return replace(design, coins=coins, saturations=tuple(levels), scheme=scheme, plan=plan)
