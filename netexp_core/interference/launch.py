from typing import Any

import numpy as np

from ..assignment import Assignment
from ..covariates import numeric_columns
from ..design.plan import Plan
from ..estimates import Estimate
from ..regression.fit import fit_arrays
from ..tables import as_numbers, unit_columns, unit_values


def estimate(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    arm: str | None = None,
    plan: Plan | None = None,
    id: str | None = None,
) -> Estimate:
    design = assignment.design
    network = design.network
    y = as_numbers(unit_values(network, outcome, "outcome", id), "outcome")
    columns = numeric_columns(unit_columns(network, covariates, id))
    z = (assignment.arm_codes == design.arm_index(arm)).astype(float)
    total = network.adjacency @ np.ones(len(y))
    share = network.adjacency @ z / np.where(total > 0, total, 1)
    x = np.column_stack([np.ones(len(y)), z, total > 0, share, *columns.values()])
    ok = ~np.isnan(y)
    names = ["1", "own", "connected", "share", *columns]
    fit = fit_arrays(x[ok], y[ok], names, clusters=design.clusters[ok], drop_collinear=True)
    contrast = {"own": 1.0} if "share" in fit.dropped else {"own": 1.0, "share": float((total > 0).mean())}
    return fit.contrast(contrast, estimand="launch effect", method="exposure regression")
