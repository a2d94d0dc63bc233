"""Each unit's own effect, from the outcomes of the most similar units in the other arm."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Bools, Floats, Ints
from ..assignment import Assignment
from ..design.balance import ordered_columns
from ..design.similar import cells
from ..design.trees import largest_cell
from ..errors import EstimationError
from ..tables import as_numbers, unit_values

NEIGHBOURS = 8


def unit_effects(
    assignment: Assignment, outcome: Any, covariates: Any = None, *, arm: str | None = None, id: str | None = None
) -> Floats:
    """The treated outcome less the control one, for each unit, where the unseen one is a kernel-weighted mean.

    This is the estimator of Arbour, Dimmery and Rao (2021). Each effect carries the whole of its unit's noise.
    It is NaN for a unit that has no outcome or is in a third arm. With ties, it is not a launch effect.
    """
    design = assignment.design
    index = design.arm_index(arm)
    by_id, columns = ordered_columns(design, covariates, id)
    values = as_numbers(unit_values(design.network, outcome, "outcome", id), "outcome")[by_id]
    arms, features = assignment.arm_codes[by_id], list(columns.values())
    chances = design.chances()[design.coins.block[design.coins.of_unit[by_id]]][:, [0, index]]
    rows = np.flatnonzero(~np.isnan(values) & np.isin(arms, (0, index)) & (chances > 0).all(axis=1))
    treated = arms[rows] == index
    if treated.all() or not treated.any():
        raise EstimationError("Unit-level effects need outcomes in both arms. Add the missing outcomes.")
    points = np.column_stack(features)[rows]
    chance = chances[rows, 1] / chances[rows].sum(axis=1)
    if np.ptp(chance) > 1e-9:  # units are comparable only at like chances
        points = np.column_stack([points, chance / chance.std()])
    values, unseen = values[rows], np.empty(len(rows))
    order, bounds = cells(points, largest_cell(len(rows)))
    for start, end in pairwise(_with_both_arms(bounds, treated[order])):
        cell = order[start:end]
        ones, zeros = cell[treated[cell]], cell[~treated[cell]]
        unseen[ones] = _kernel_means(points[zeros], values[zeros], points[ones])
        unseen[zeros] = _kernel_means(points[ones], values[ones], points[zeros])
    effects = np.full(design.network.units, np.nan)
    effects[by_id[rows]] = np.where(treated, values - unseen, unseen - values)
    return effects


def _with_both_arms(bounds: Ints, treated: Bools) -> list[int]:
    """Merge each cell that is short of an arm with the next, which lies beside it."""
    ones = np.r_[0, np.cumsum(treated)]

    def ample(start: int, end: int) -> bool:
        return bool(NEIGHBOURS <= ones[end] - ones[start] <= end - start - NEIGHBOURS)

    kept = [0]
    for bound in bounds[1:-1].tolist():
        if ample(kept[-1], bound) and ample(bound, len(treated)):
            kept.append(bound)
    return [*kept, len(treated)]


def _kernel_means(points: Floats, values: Floats, at: Floats) -> Floats:
    """A Gaussian kernel over the nearest `NEIGHBOURS` rows, whose bandwidth is the distance to the last of them.

    Identical rows share their mean, so that no tie is broken among them.
    """
    distinct, which, counts = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    distance, nearest = KDTree(distinct).query(at, k=np.arange(min(NEIGHBOURS, len(distinct))) + 1)
    places = np.diff(np.minimum(counts[nearest].cumsum(axis=1), NEIGHBOURS), prepend=0)
    distance[places == 0] = 0
    bandwidth = np.maximum(distance.max(axis=1, keepdims=True), 1e-12)
    weights = places * np.exp(-0.5 * np.square(distance / bandwidth))
    return np.average((np.bincount(which, values) / counts)[nearest], axis=1, weights=weights)
