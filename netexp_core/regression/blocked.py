"""The difference in means of an experiment that was randomised within blocks or pairs."""

from typing import Any

import numpy as np

from ..arrays import Bools, Floats
from ..errors import EstimationError, InputError, listing
from ..estimates import Estimate
from ..labels import Encoded
from .columns import numbers, read_sample, table_columns
from .fixed_effects import is_nested


def blocked_difference(
    table: Any, outcome: str, treated: str, *, block: str, cluster: str | None = None, level: float = 0.95
) -> Estimate:
    """The average effect over the complete rows: each block's difference in means, weighted by its rows.

    `treated` holds 0 and 1, or booleans. With two clusters (or rows) in each arm of every block, the variance is
    the weighted sum of the blocks' CR2 variances. Otherwise it is the matched-pair variance, from the spread between
    blocks, which is conservative; the influence then has an entry for each block.
    """
    sample = read_sample(table_columns(table), [outcome, treated], [block, cluster])
    y, arm, blocks = numbers(sample, outcome), numbers(sample, treated), sample.groups[block]
    if not ((arm == 0) | (arm == 1)).all():
        raise InputError(f"`{treated}` must hold 0 and 1, or booleans, but has {listing(np.unique(arm))}.")
    if (y == y[0]).all():
        raise EstimationError(f"The outcome {outcome!r} is {y[0]:g} in every row. Check that column.")
    units = np.arange(len(y)) if cluster is None else sample.groups[cluster].codes
    cells = 2 * blocks.codes.astype(np.int64) + (arm == 1)
    if not is_nested(units, cells):
        raise InputError(
            f"Some clusters of {cluster!r} span two blocks or both arms, so they are not what was randomised. Give "
            "each cluster its own label, or use `regress`."
        )
    cell = np.empty(units.max() + 1, dtype=np.int64)
    cell[units] = cells
    sizes, totals = np.bincount(units), np.bincount(units, y - y.mean())
    members, rows, sums = (np.bincount(cell, item, 2 * len(blocks.levels)) for item in (None, sizes, totals))
    _refuse_one_armed(blocks, (members.reshape(-1, 2) == 0).any(axis=1))

    means, shares = sums / rows, (rows[::2] + rows[1::2]) / len(y)
    parts = shares * (means[1::2] - means[::2])
    influence: Floats
    if members.min() > 1:
        residuals = (totals - sizes * means[cell]) / np.sqrt(1 - sizes / rows[cell])
        influence = np.where(cell % 2, 1, -1) * shares[cell // 2] * residuals / rows[cell]
        df, method = len(cell) - len(rows), "blocked difference in means"
    elif len(parts) > 1:
        df, method = len(parts) - 1, "matched-pair difference in means"
        influence = (parts - parts.mean()) * np.sqrt(len(parts) / df)
    else:
        raise EstimationError(
            "There is one block, and one of its arms has a single cluster or row, so the standard error cannot be "
            "estimated. It needs two in each arm, or more blocks."
        )
    estimand, se = f"average effect of {treated} on {outcome}", float(np.linalg.norm(influence))
    if missing := sum(sample.left_out.values()):
        method += f" (incomplete rows left out: {missing:,})"
    return Estimate.from_se(parts.sum(), se, df, estimand=estimand, method=method, level=level, influence=influence)


def _refuse_one_armed(blocks: Encoded, one_armed: Bools) -> None:
    if one_armed.any():
        raise EstimationError(
            f"Blocks {listing(blocks.levels[one_armed])} have complete rows in only one arm, so they hold no "
            "comparison. Merge each with another block, or leave them out."
        )
