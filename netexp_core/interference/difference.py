"""The difference between arms, adjusted for covariates, with CR2 errors."""

from typing import Any

import numpy as np

from ..assignment import Assignment, Design
from ..design.coins import Coins
from ..estimates import Estimate
from ..regression.fit import Fit, fit_arrays
from .sample import Sample, prepare_sample

FEWEST_BLOCKS = FEWEST_TREES = 4
UNEVEN_SPLIT = 0.02  # about the share of a block's weight that a fixed effect may then take from it


def difference_in_means(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    arm: str | None = None,
    level: float = 0.95,
    id: str | None = None,
) -> Estimate:
    """An arm's mean less the control's. It misses the spillover that crosses from one cluster to another."""
    design = assignment.design
    fit = fit_difference(prepare_sample(assignment, outcome, covariates, id), interactions=design.plan.interactions)
    return arm_difference(fit, design, design.arm_index(arm), level)


def fit_difference(sample: Sample, *, use_blocks: bool = True, interactions: bool = False) -> Fit:
    """Regress on the arms and covariates, clustered by coin, and weighted where units' chances differ.

    The user's blocks get fixed effects where that keeps every unit's weight. In small blocks of unequal clusters it
    would not, so the errors are clustered by block instead. With `interactions` each arm has its own slopes (Lin).
    """
    assignment = sample.assignment
    design, coins = assignment.design, assignment.design.coins
    rows = sample.rows
    arms = {arm_column(design, arm): assignment.arm_codes == arm for arm in range(1, len(design.arms))}
    adjusted = dict(sample.covariates)
    if interactions:
        centred = {name: column - column[rows].mean() for name, column in adjusted.items()}
        adjusted |= {
            f"{name} in {arm}": column * inside for arm, inside in arms.items() for name, column in centred.items()
        }
    columns = [np.ones(design.network.units), *arms.values(), *adjusted.values()]
    blocked = use_blocks and design.plan.block_effects
    absorbed = blocked and _evenly_split(coins)
    by_block = blocked and not absorbed and len(coins.shares) >= FEWEST_BLOCKS
    coin = coins.of_unit[rows]
    clusters = coins.block[coin] if by_block else coin
    if coins.opposite is not None and coins.count < FEWEST_TREES:
        clusters = np.flatnonzero(sample.observed)  # too few draws are possible, so errors must come from the noise
    return fit_arrays(
        np.array([column[rows] for column in columns], dtype=float).T,
        sample.outcome[rows],
        ["(intercept)", *arms, *adjusted],
        clusters=clusters,
        weights=1 / assignment.probability[rows] if coins.uneven else None,
        absorb=[coins.block[coin]] if absorbed else (),
        drop_collinear=True,
    )


def _evenly_split(coins: Coins) -> bool:
    """Whether draws split every block's units between the arms nearly as they split its coins."""
    sizes = coins.sizes.astype(float)
    totals, squares = np.bincount(coins.block, sizes), np.bincount(coins.block, sizes**2)
    return bool((squares / totals**2 - 1 / coins.block_sizes).max() < UNEVEN_SPLIT)


def arm_column(design: Design, arm: int) -> str:
    return f"arm {design.arms[arm]!r}"


def arm_difference(fit: Fit, design: Design, arm: int, level: float = 0.95) -> Estimate:
    if design.saturations:
        estimand = "direct effect plus part of the spillover"
    elif not design.network.edges:
        estimand = "average treatment effect"
    elif design.method == "bernoulli":
        estimand = "direct effect"
    else:
        estimand = "direct effect plus spillover within clusters"
    method = f"adjusted difference in means, {fit.vcov} errors"
    return fit.contrast({arm_column(design, arm): 1.0}, estimand=estimand, method=method, level=level)
