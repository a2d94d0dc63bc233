"""The error to expect from a design, which picks the clustering and the primary estimator before any outcome."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..arrays import Floats
from ..assignment import Design
from ..clustering.objective import score_clusters
from ..interference.exposures import check_layers, straight_model
from ..interference.noise import NoiseModel, fit_noise
from ..interference.regressors import Regressors
from ..interference.response import degrees_of_freedom
from ..interference.system import MOST_TIES_WEIGHTED, penalties, weights_for_noise
from ..network import Network
from ..regression.least_squares import factor_gram
from .plan import AnalysisOptions, Estimator
from .strata import is_analysable

# How far to trust a typical correlation along ties over the covariates' own, which only stand in for the outcome's.
TYPICAL_WEIGHT = 0.25
MOST_STAND_INS = 8
# One draw is representative of a large design. Small ones get several, up to this many units in all.
UNITS_DRAWN, MOST_DRAWS = 30_000, 4


class Forecast(NamedTuple):
    """Each estimator's expected RMSE in outcome SDs, with few degrees of freedom counted against it."""

    exposure: float
    difference: float

    @property
    def estimator(self) -> Estimator:
        return "exposure" if self.exposure < self.difference else "difference"


def baseline_noise(network: Network, covariates: Sequence[Floats]) -> NoiseModel:
    """The correlation along ties that the outcome is expected to have, from numeric covariates such as its baseline."""
    stand_ins = np.column_stack(covariates[:MOST_STAND_INS] or [np.zeros(network.units)])
    return fit_noise(network, stand_ins, np.ones(network.units), TYPICAL_WEIGHT)


def with_estimator(
    design: Design, options: AnalysisOptions, covariates: Sequence[Floats] = (), typical: float = 1.0
) -> Design:
    """The design with its primary estimator fixed: the one asked for, or else the one with the lower expected error."""
    plan, network = design.plan.amended(**options), design.network
    check_layers(network, plan)
    spillover = plan.in_sds().spillover
    if options.get("estimator") or plan.estimator == "exposure" or not network.edges or spillover == 0:
        return replace(design, plan=plan)
    bias = score_clusters(network, design.clusters, 0.0).bias  # `design.cut_share` would keep a copy of the ties
    estimator: Estimator = "exposure" if bias else "difference"
    if spillover and bias and is_analysable(design.coins):
        noise = baseline_noise(network, covariates)
        estimator = forecast(replace(design, plan=plan), noise, spillover, bias, typical).estimator
    return replace(design, plan=replace(plan, estimator=estimator))


def forecast(design: Design, noise: NoiseModel, spillover: float, bias: float, typical: float = 1.0) -> Forecast:
    """Average the estimators' errors over a few trial draws, for a design that cuts this `bias`.

    The analysis allows for `spillover`, in outcome SDs, and the true one is `typical` times that.
    """
    draws = min(MOST_DRAWS, math.ceil(UNITS_DRAWN / design.network.units))
    squared = np.mean([_squared_errors(design, noise, spillover, bias, typical, seed) for seed in range(draws)], axis=0)
    return Forecast(*np.sqrt(squared).tolist())


def _regressor_rows(regressors: Regressors) -> tuple[int, Floats]:
    """How many independent controls there are, and those and then the model's columns as rows, held only once."""
    controls = regressors.controls()
    kept = factor_gram(np.array([[one @ other for other in controls] for one in controls])).kept
    controls = [controls[at] for at in np.arange(len(controls))[kept]]
    first = len(controls)
    rows = np.empty((first + len(regressors.model.parts) * len(regressors.arms), len(regressors.observed)))
    for at in range(first):
        rows[at] = controls.pop(0)
    for at, column in enumerate(regressors.columns(), first):
        rows[at] = column
    return first, rows


def _squared_errors(
    design: Design, noise: NoiseModel, spillover: float, bias: float, typical: float, seed: int
) -> tuple[float, float]:
    network, peers = design.network, design.network.neighbours
    model = straight_model(design)
    regressors = Regressors(design.assign(seed), model, np.ones(network.units, dtype=bool))
    first, rows = _regressor_rows(regressors)
    instruments = rows
    if weights_for_noise(network, design.plan):
        instruments = noise.solve(peers, rows.T, regressors.observed).T
    gram = instruments @ rows.T
    doubts = [np.inf if term.doubt is None else term.doubt * spillover for term in model.terms] * len(regressors.arms)
    contrast = regressors.contrast(1, own=1, share=1)
    weights = contrast @ np.linalg.inv(gram + np.diag(penalties(np.array(doubts), first, 1.0)))[first:]
    missed = contrast - (weights @ gram)[first:]
    spreads = [term.at_most / 2 if term.at_most else term.doubt or 1.0 for term in model.terms] * len(regressors.arms)

    on_units = weights @ instruments
    del rows, instruments

    def sampling(on_units: Floats, on_terms: Floats) -> float:
        if network.edges > MOST_TIES_WEIGHTED:  # a coin's own units tell nearly as much, without passes over the ties
            shares = np.bincount(design.coins.of_unit, on_units**2).astype(float)
        else:
            shares = regressors.influence(on_terms, on_units[:, None])[1][:, 0]
        df = max(degrees_of_freedom(design.coins, shares) / 2, 1.0)
        variance = on_units @ noise.covariance(peers, on_units)
        return float(variance * (special.stdtrit(df, 0.975) / special.ndtri(0.975)) ** 2)

    arm = regressors.assignment.arm_codes
    by_arm = (arm == 1) / np.count_nonzero(arm == 1) - (arm == 0) / np.count_nonzero(arm == 0)
    return (
        sampling(on_units, weights[first:]) + float(((missed * spreads * typical * spillover) ** 2).sum()),
        sampling(by_arm, np.eye(len(contrast))[0]) + (typical * spillover * bias) ** 2,
    )
