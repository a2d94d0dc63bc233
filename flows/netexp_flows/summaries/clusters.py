"""Sections that cross-check the primary metric's difference in means."""

from collections.abc import Callable
from functools import cache, partial

import netexp_core as ne
from netexp_core.interference.difference import arm_difference, fit_difference
from netexp_core.interference.sample import Sample

from .readout import Readout, attempt
from .sections import Summary


def clustering(readout: Readout) -> Summary:
    """How much the clusters matter to the first treatment's difference in means, and which of them drive it."""
    return {"clustering": readout.clustering} if readout.clustering else {}


def adjustments(readout: Readout) -> Summary:
    """Lin's adjustment where there are covariates, and the blocked difference where there are blocks."""
    sample, design = readout.analysis(readout.primary).sample, readout.assignment.design
    if design.saturations:
        return {}
    estimators: dict[str, Callable[[str], ne.Estimate]] = {}
    if sample.covariates and not readout.plan.interactions:
        fitted = cache(lambda: fit_difference(sample, interactions=True))
        estimators["lin"] = lambda arm: arm_difference(fitted(), design, design.arm_index(arm))
    if readout.plan.block_effects:
        estimators["blocked"] = partial(_blocked, sample)
    rows = [
        {"arm": arm, "kind": kind, "estimate": attempt(partial(estimator, arm))}
        for arm in readout.treatments
        for kind, estimator in estimators.items()
    ]
    return {"adjustments": rows} if rows else {}


def _blocked(sample: Sample, arm: str) -> ne.Estimate:
    assignment = sample.assignment
    coins, treated = assignment.design.coins, assignment.arm_codes == assignment.design.arm_index(arm)
    rows = sample.observed & (treated | ~assignment.treated)
    coin = coins.of_unit[rows]
    table = {"y": sample.outcome[rows], "treated": treated[rows], "coin": coin, "block": coins.block[coin]}
    return ne.blocked_difference(table, "y", "treated", block="block", cluster="coin")
