"""An outcome and its covariates, checked and lined up with an assignment."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..assignment import Assignment
from ..covariates import numeric_columns
from ..design.coins import FEWEST_COINS
from ..errors import EstimationError
from ..tables import as_numbers, unit_columns, unit_values

COINS_A_COVARIATE = 6


@dataclass(frozen=True, eq=False)
class Sample:
    """What an estimator needs. A unit without an outcome is NaN in `outcome`, and still exposes its neighbours."""

    assignment: Assignment
    outcome: Floats
    covariates: dict[str, Floats]
    unused: tuple[str, ...] = ()  # covariates that there are too few coins to adjust for

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.outcome)

    @cached_property
    def rows(self) -> Bools | slice:
        """An index of the observed units, which copies nothing where they all are."""
        return slice(None) if self.observed.all() else self.observed


def prepare_sample(assignment: Assignment, outcome: Any, covariates: Any = None, id: str | None = None) -> Sample:
    """Check that the outcome can be analysed. `outcome` may also be the name of a column of `covariates`.

    A design that was balanced on covariates supplies them where none are given.
    """
    design = assignment.design
    columns = unit_columns(design.network, covariates, id)
    if covariates is None and design.plan.interactions:
        columns = dict(design.covariates)
    given = columns.pop(outcome) if isinstance(outcome, str) and outcome in columns else outcome
    values = as_numbers(unit_values(design.network, given, "outcome", id), "outcome")
    if not design.chances().all():
        values = np.where(design.compared, values, np.nan)
    observed = ~np.isnan(values)
    live: Ints
    if design.method == "bernoulli":
        noun, live = "unit", np.bincount(assignment.arm_codes[observed], minlength=len(design.arms))
    elif observed.all() and not design.saturations:
        noun, live = "cluster", np.bincount(assignment.landed[design.coins.sizes > 0], minlength=len(design.arms))
    else:
        noun, live = "cluster", assignment.coins_by_arm(observed)
    for arm, count in zip(design.arms, live, strict=True):
        if count < FEWEST_COINS:
            raise EstimationError(
                f"Arm {arm!r} has outcomes from {count} {noun}{'s' * int(count != 1)}, and an interval needs at "
                f"least {FEWEST_COINS} in every arm. Add the missing outcomes."
            )
    if np.nanmin(values) == np.nanmax(values):
        raise EstimationError(f"The outcome is {np.nanmin(values):g} for every unit, so there is nothing to estimate.")
    offered = numeric_columns(columns)
    used = _affordable(assignment, offered, observed, min(int(live.sum()), design.coins.count))
    return Sample(assignment, values, used, tuple(name for name in offered if name not in used))


def _affordable(assignment: Assignment, columns: dict[str, Floats], observed: Bools, live: int) -> dict[str, Floats]:
    """Drop the covariates that few coins cannot pay for, last first. Outcomes' values play no part in this.

    A column that varies only between clusters uses up one of them, and enough such columns (a village's name
    beside village clusters) would absorb the treatment itself.
    """
    budget = live // COINS_A_COVARIATE
    if len(columns) <= budget:
        return columns
    coin = assignment.design.coins.of_unit[observed]
    sizes = np.maximum(np.bincount(coin), 1)
    in_all = int(observed.sum()) // COINS_A_COVARIATE
    kept: dict[str, Floats] = {}
    for name, column in columns.items():
        values = column[observed] - column[observed].mean()
        totals = np.bincount(coin, values)
        between = totals**2 / sizes
        costly = assignment.design.coins.opposite is None and between.sum() > 0.9 * (values @ values)
        if len(kept) < in_all and not (costly and (budget <= 0 or between.max() > 0.5 * between.sum())):
            kept[name] = column
            budget -= costly
    return kept
