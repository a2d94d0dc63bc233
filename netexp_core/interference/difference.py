"""The difference between arms, adjusted for covariates, with CR2 errors."""

from typing import Any

import numpy as np

from ..assignment import Assignment, Design
from ..estimates import Estimate
from ..regression.fit import Fit, fit_arrays
from .sample import Sample, prepare_sample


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
    fit = fit_difference(prepare_sample(assignment, outcome, covariates, id))
    return arm_difference(fit, design, design.arm_index(arm), level)


def fit_difference(sample: Sample) -> Fit:
    """Regress on the arms and covariates, clustered by coin, and weighted where units' chances differ."""
    assignment = sample.assignment
    design, coins = assignment.design, assignment.design.coins
    rows = slice(None) if sample.observed.all() else sample.observed
    arms = {arm_column(design, arm): assignment.arm_codes == arm for arm in range(1, len(design.arms))}
    columns = [np.ones(design.network.units), *arms.values(), *sample.covariates.values()]
    return fit_arrays(
        np.array([column[rows] for column in columns], dtype=float).T,
        sample.outcome[rows],
        ["(intercept)", *arms, *sample.covariates],
        clusters=coins.of_unit[rows],
        weights=1 / assignment.probability[rows] if coins.uneven else None,
        absorb=[coins.block[coins.of_unit[rows]]] if design.plan.block_effects else (),
        drop_collinear=True,
    )


def arm_column(design: Design, arm: int) -> str:
    return f"arm {design.arms[arm]!r}"


def arm_difference(fit: Fit, design: Design, arm: int, level: float = 0.95) -> Estimate:
    if not design.network.edges:
        estimand = "average treatment effect"
    elif design.method == "bernoulli":
        estimand = "direct effect"
    else:
        estimand = "direct effect plus spillover within clusters"
    method = "adjusted difference in means, CR2 errors"
    return fit.contrast({arm_column(design, arm): 1.0}, estimand=estimand, method=method, level=level)
