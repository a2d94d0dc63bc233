"""How alike the arms are in their covariates: in one assignment, and over a design's draws."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arrays import Array, Floats, Ints
from ..assignment import Assignment, Design
from ..errors import InputError
from ..tables import unit_columns
from .similar import balance_columns, cells
from .trees import EXACT_ROWS, SMALLEST_CELL, spanning_forest

TRIAL_STREAM = 2**63  # above every spec's seed, so that no trial is the real draw


@dataclass(frozen=True)
class CovariateBalance:
    """`friedman_rafsky` is the share of the edges of the covariates' minimum spanning tree that join different arms.

    Higher is better, and `by_chance` is its mean under complete randomisation. `differences` has, for each column,
    an arm's mean less the control's, in standard deviations over all units. Their root mean square under complete
    randomisation is `difference_by_chance`.
    """

    friedman_rafsky: float
    by_chance: float
    edges: int
    differences: dict[str, float]
    difference_by_chance: float


def balance(
    assignment: Assignment, covariates: Any = None, *, arm: str | None = None, id: str | None = None
) -> CovariateBalance:
    """The balance of these covariates, or of the design's own. Means are weighted where units' chances differ."""
    design = assignment.design
    index = design.arm_index(arm)
    space = _Space.of(design, covariates, id)
    counts = np.bincount(assignment.arm_codes, minlength=len(design.arms))
    differences = space.differences(assignment)[index - 1]
    return space.report(space.crossing(assignment), differences, counts, index)


def typical_balance(design: Design, covariates: Any = None, *, draws: int = 100) -> CovariateBalance:
    """The mean statistic over trial draws, and each difference's root mean square over them and over the arms."""
    space = _Space.of(design, covariates, None)
    crossing, squares = 0.0, np.zeros(len(space.names))
    for draw in range(draws):
        trial = design.assign((TRIAL_STREAM, draw))
        crossing += space.crossing(trial) / draws
        squares += np.square(space.differences(trial)).mean(axis=0) / draws
    counts = design.coins.sizes @ design.chances()[design.coins.block]
    return space.report(crossing, np.sqrt(squares), counts, slice(1, None))


def ordered_columns(design: Design, covariates: Any, id: str | None) -> tuple[Ints, dict[str, Floats]]:
    """The units in order of id, and the `balance_columns` in that order of these covariates or the design's."""
    given: Mapping[str, Array] = unit_columns(design.network, covariates, id) or design.covariates
    by_id = np.argsort(design.network.rank)
    columns = balance_columns({name: values[by_id] for name, values in given.items()})
    if not columns:
        raise InputError(
            "There is no covariate that varies, so no units are more alike than others. Give `covariates`."
        )
    return by_id, columns


@dataclass(frozen=True, eq=False)
class _Space:
    by_id: Ints
    names: list[str]
    standardised: Floats  # (units by id, columns)
    ends: tuple[Ints, Ints]  # of the tree's edges

    @classmethod
    def of(cls, design: Design, covariates: Any, id: str | None) -> "_Space":
        by_id, columns = ordered_columns(design, covariates, id)
        features = np.column_stack(list(columns.values()))
        rows, cell = _sampled_cells(features)
        forest = spanning_forest(features[rows], cell)
        ends = by_id[rows[forest.children]], by_id[rows[forest.parent[forest.children]]]
        features /= [column.std() for column in columns.values()]
        return cls(by_id, list(columns), features, ends)

    def crossing(self, assignment: Assignment) -> float:
        return float((assignment.arm_codes[self.ends[0]] != assignment.arm_codes[self.ends[1]]).mean())

    def differences(self, assignment: Assignment) -> Floats:
        """(treatments, columns)."""
        arms, weights = assignment.arm_codes[self.by_id], 1 / assignment.probability[self.by_id]
        shares = (weights * (arms == arm) for arm in range(len(assignment.design.arms)))
        means = np.array([share @ self.standardised / share.sum() for share in shares])
        return means[1:] - means[0]

    def report(self, crossing: float, differences: Floats, counts: Array, arms: int | slice) -> CovariateBalance:
        units = len(self.by_id)
        return CovariateBalance(
            friedman_rafsky=crossing,
            by_chance=float(1 - (counts / units) @ (counts - 1) / (units - 1)),
            edges=len(self.ends[0]),
            differences=dict(zip(self.names, differences.tolist(), strict=True)),
            difference_by_chance=float(np.sqrt(np.mean(1 / counts[arms] + 1 / counts[0]) * units / (units - 1))),
        )


def _sampled_cells(features: Floats) -> tuple[Ints, Ints | None]:
    """All rows, or whole cells of them: a sample of single rows would part each from its nearest neighbours."""
    if len(features) <= EXACT_ROWS:
        return np.arange(len(features)), None
    order, bounds = cells(features, SMALLEST_CELL)
    cell = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    chosen = np.isin(cell, np.random.default_rng(0).choice(len(bounds) - 1, EXACT_ROWS // SMALLEST_CELL, replace=False))
    return order[chosen], cell[chosen]
