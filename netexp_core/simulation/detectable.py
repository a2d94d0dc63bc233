"""The detectable effect without simulation, at the cost of a few passes over the ties."""

import math

import numpy as np
from scipy import special

from ..arrays import Floats
from ..assignment import Assignment, Design
from ..design.planning import MOST_DRAWS, UNITS_DRAWN, forecast
from ..estimates import Estimate
from ..interference.launch import analyse
from ..interference.noise import NoiseModel
from .baselines import typical_baseline
from .power import TARGET_POWER
from .scenario import SPILLOVER_SHARE

LEVEL = 0.95
STANDARD_ERRORS = float(special.ndtri((1 + LEVEL) / 2) + special.ndtri(TARGET_POWER))
NEAR = 1.5  # spillovers within this ratio have much the same forecast


def detectable_effect(design: Design, arm: str | None = None) -> float:
    """Roughly the launch effect that a 95% interval has 80% power for: `power(design).mde`, in the same world.

    It is in the units of the design's `outcome_sd`, and in SDs without one.
    """
    index, plan, sd = design.arm_index(arm), design.plan, design.plan.outcome_sd or 1.0
    baseline, variances, dfs = typical_baseline(design, design.covariates), [], []
    for seed in range(min(MOST_DRAWS, math.ceil(UNITS_DRAWN / design.network.units))):
        weights = _weights(design.assign(seed), index)
        by_coin = np.bincount(design.clusters, weights**2)
        variances.append(baseline.variance(weights))
        dfs.append(max(by_coin.sum() ** 2 / (by_coin @ by_coin) - 2, 1))
    se, df = math.sqrt(np.mean(variances)), float(np.mean(dfs))
    if plan.estimator == "exposure" and baseline.along_ties and not design.saturations:
        return sd * _by_exposure(design, index, baseline.along_ties, guess=2 * STANDARD_ERRORS * se)
    return sd * _by_difference(design, se, df)


def _by_difference(design: Design, se: float, df: float) -> float:
    """The interval is widened for the declared spillover, and the estimate misses the cut share of the true one."""
    cut, declared = design.cut_share if design.network.edges else 0.0, design.plan.in_sds().spillover
    widened = Estimate.from_se(0, se, df, estimand="", method="", level=LEVEL, bias=cut * (declared or 0.0))
    needed, seen = widened.high + se * float(special.stdtrit(df, TARGET_POWER)), 1 - SPILLOVER_SHARE * cut
    return min(needed / seen if seen > 0 else math.inf, math.inf if declared is None else needed + cut * declared)


def _by_exposure(design: Design, arm: int, noise: NoiseModel, guess: float) -> float:
    """The regression's error grows with the spillover, which is a share of the effect that is sought.

    So the forecast is made at a guess of that, and again if the guess was far out. Near the declared spillover, the
    one made in choosing the design serves.
    """
    declared, shares = design.plan.in_sds().spillover or math.inf, design.chances().mean(axis=0)
    stored = [one.expected_rmse for one in (design.choice.candidates if design.choice else ()) if one.chosen]
    # A forecast is of the first treatment arm, and has already paid for few degrees of freedom.
    scale = STANDARD_ERRORS * math.sqrt((1 / shares[0] + 1 / shares[arm]) / (1 / shares[0] + 1 / shares[1]))
    effect, tried = guess, math.nan
    for _ in range(2):
        spillover = min(SPILLOVER_SHARE * effect, declared)
        if 1 / NEAR < spillover / tried < NEAR:
            break
        if stored and NEAR * spillover > declared:
            effect = scale * stored[0] / (design.plan.outcome_sd or 1.0)
        else:
            effect = scale * forecast(design, noise, spillover, 0.0).exposure
        tried = spillover
    return effect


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
