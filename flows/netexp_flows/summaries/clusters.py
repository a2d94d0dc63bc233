"""Sections that cross-check the primary metric's difference in means."""

from functools import partial
from typing import Any

import netexp_core as ne

from .readout import Readout, attempt
from .sections import Summary


def clustering(readout: Readout) -> Summary:
    """How much the clusters matter to the first treatment's difference in means, and which of them drive it."""
    return {"clustering": readout.clustering} if readout.clustering else {}


def adjustments(readout: Readout) -> Summary:
    """Lin's adjustment where there are covariates, and the blocked difference where there are blocks."""
    sample = readout.analysis(readout.primary).sample
    estimators = {"lin": _lin} if sample.covariates else {}
    if readout.plan.block_effects:
        estimators["blocked"] = _blocked
    rows = [
        {"arm": arm, "kind": kind, "estimate": attempt(partial(estimator, _table(readout, arm)))}
        for arm in readout.treatments
        for kind, estimator in estimators.items()
    ]
    return {"adjustments": rows} if rows else {}


def _table(readout: Readout, arm: str) -> dict[str, Any]:
    """One treatment's units and the control's. Covariates go by position, so that no user's name enters a formula."""
    assignment, sample = readout.assignment, readout.analysis(readout.primary).sample
    coins, treated = assignment.design.coins, assignment.arm_codes == assignment.design.arm_index(arm)
    columns = {"y": sample.outcome, "treated": treated.astype(float), "weight": 1 / assignment.probability}
    columns |= {"coin": coins.of_unit, "block": coins.block[coins.of_unit]}
    columns |= {f"x{j}": values for j, values in enumerate(sample.covariates.values())}
    rows = sample.observed & (treated | ~assignment.treated)
    return {name: values[rows] for name, values in columns.items()}


def _lin(table: dict[str, Any]) -> ne.Estimate:
    formula = " + ".join(["y ~ treated", *(name for name in table if name.startswith("x"))])
    try:
        return ne.lin(table, formula, treatment="treated", cluster="coin", weights="weight")["treated"]
    except ne.NetexpError as error:
        raise ne.EstimationError(
            "Some covariate does not vary enough within an arm to have its own slope there."
        ) from error


def _blocked(table: dict[str, Any]) -> ne.Estimate:
    return ne.blocked_difference(table, "y", "treated", block="block", cluster="coin")
