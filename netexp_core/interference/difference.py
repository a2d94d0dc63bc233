from typing import Any

import numpy as np

from ..assignment import Assignment
from ..covariates import numeric_columns
from ..estimates import Estimate
from ..regression.fit import fit_arrays
from ..tables import as_numbers, unit_columns, unit_values


def difference_in_means(
    assignment: Assignment, outcome: Any, *, covariates: Any = None, arm: str | None = None, id: str | None = None
) -> Estimate:
    design = assignment.design
    y = as_numbers(unit_values(design.network, outcome, "outcome", id), "outcome")
    columns = numeric_columns(unit_columns(design.network, covariates, id))
    x = np.column_stack([np.ones(len(y)), assignment.arm_codes == design.arm_index(arm), *columns.values()])
    ok = ~np.isnan(y)
    fit = fit_arrays(x[ok], y[ok], ["1", "treated", *columns], clusters=design.clusters[ok], drop_collinear=True)
    return fit.contrast({"treated": 1}, estimand="difference between arms", method="adjusted difference in means, CR2")
