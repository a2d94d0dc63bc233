"""The detectable effect without simulation, at the cost of a few passes over the ties."""

import math

import numpy as np
from scipy import special

from ..arrays import Floats
from ..assignment import Assignment, Design
from ..design.planning import MOST_DRAWS, UNITS_DRAWN, forecast
from ..estimates import Estimate
from ..interference.launch import analyse
from .baselines import typical_baseline
from .power import TARGET_POWER
from .scenario import SPILLOVER_SHARE

LEVEL = 0.95


def detectable_effect(design: Design, arm: str | None = None) -> float:
    """Roughly the launch effect that a 95% interval has 80% power for: `power(design).mde`, in the same world.

    It is in the units of the design's `outcome_sd`, and in SDs without one.
    """
    index, plan = design.arm_index(arm), design.plan
    if plan.estimator == "exposure" and design.network.edges and not design.saturations:
        # The forecast is of the first treatment arm, and has already paid for few degrees of freedom.
        shares = design.chances().mean(axis=0)
        scale = math.sqrt((1 / shares[0] + 1 / shares[index]) / (1 / shares[0] + 1 / shares[1]))
        return float((special.ndtri((1 + LEVEL) / 2) + special.ndtri(TARGET_POWER)) * scale * _exposure_rmse(design))

    baseline, variances, dfs = typical_baseline(design, design.covariates), [], []
    for seed in range(min(MOST_DRAWS, math.ceil(UNITS_DRAWN / design.network.units))):
        weights = _weights(design.assign(seed), index)
        by_coin = np.bincount(design.clusters, weights**2)
        variances.append(baseline.variance(weights))
        dfs.append(max(by_coin.sum() ** 2 / (by_coin @ by_coin) - 2, 1))
    se, df = math.sqrt(np.mean(variances)), float(np.mean(dfs))
    cut = design.cut_share if design.network.edges else 0.0
    declared = plan.in_sds().spillover
    widened = Estimate.from_se(0, se, df, estimand="", method="", level=LEVEL, bias=cut * (declared or 0.0))
    needed = widened.high + se * float(special.stdtrit(df, TARGET_POWER))
    # The difference misses the cut share of the spillover, which is a share of the effect up to its declared size.
    seen = 1 - SPILLOVER_SHARE * cut
    effect = min(needed / seen if seen > 0 else math.inf, math.inf if declared is None else needed + cut * declared)
    return effect * (plan.outcome_sd or 1.0)


def _exposure_rmse(design: Design) -> float:
    for candidate in design.choice.candidates if design.choice else ():
        if candidate.chosen:
            return candidate.expected_rmse
    noise = typical_baseline(design, design.covariates).along_ties
    assert noise
    return forecast(design, noise, design.plan.in_sds().spillover or 0.0, 0.0).exposure * (design.plan.outcome_sd or 1)


def _weights(assignment: Assignment, arm: int) -> Floats:
    """Each unit's weight in the unadjusted difference between the arm and the control."""
    design, codes = assignment.design, assignment.arm_codes
    if design.saturations:
        cells = analyse(assignment, design.network.rank, covariates={}).saturation_fit
        saturation = np.array(design.saturations)[assignment.landed][design.clusters]
        groups = [(codes == own) & (saturation == at) for own, at in zip(cells.own, cells.saturation, strict=True)]
        contrast = cells.at(1, 1) - cells.at(0, 0)
    else:
        groups, contrast = [codes == arm, codes == 0], np.array([1.0, -1.0])
    inverse = 1 / assignment.probability if design.coins.uneven else 1.0
    weights = np.zeros(len(codes))
    for sign, group in zip(contrast, groups, strict=True):
        weights += sign * group * inverse / np.sum(group * inverse)
    return weights
