"""Untreated outcomes to expect where the user has none: as alike among neighbours as the covariates suggest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, Floats
from ..assignment import Design
from ..covariates import is_categorical, numeric_columns
from ..design.planning import MOST_STAND_INS, TYPICAL_WEIGHT, baseline_noise
from ..interference.noise import NoiseModel

TYPICAL_ICC = 0.05


@dataclass(frozen=True, eq=False)
class TypicalBaseline:
    """Outcomes of variance 1, correlated along ties or, where there are none, within clusters."""

    design: Design
    along_ties: NoiseModel | None
    icc: float = 0.0

    def draw(self, rng: np.random.Generator) -> Floats:
        network, coins = self.design.network, self.design.coins

        def shared(variance: float) -> Floats:
            # Uniform shocks are several times quicker to draw, and these are summed over neighbours anyway.
            reach = math.sqrt(3 * variance)
            return rng.uniform(-reach, reach, network.units).take(network.rank)

        own = rng.standard_normal(network.units).take(network.rank)
        if self.along_ties is None:
            by_cluster = rng.standard_normal(coins.count).take(coins.of_unit) if self.icc else 0.0
            return math.sqrt(1 - self.icc) * own + math.sqrt(self.icc) * by_cluster
        noise, peers = self.along_ties, network.neighbours
        near = shared(noise.near)
        passed = near + peers.mean(shared(noise.far)) if noise.far else near
        return math.sqrt(noise.own) * own + near + peers.mean(passed)

    def variance(self, weights: Floats) -> float:
        """Of the outcomes' sum with these weights."""
        if self.along_ties is None:
            totals = np.bincount(self.design.clusters, weights)
            return float((1 - self.icc) * weights @ weights + self.icc * totals @ totals)
        return float(weights @ self.along_ties.covariance(self.design.network.neighbours, weights))


def typical_baseline(design: Design, covariates: Mapping[str, Array]) -> TypicalBaseline:
    """Numeric covariates stand in for the outcome, as they do when the design is chosen."""
    numeric = [(name, column) for name, column in covariates.items() if not is_categorical(column)]
    stand_ins = list(numeric_columns(dict(numeric[:MOST_STAND_INS])).values())[:MOST_STAND_INS]
    if design.network.edges:
        return TypicalBaseline(design, baseline_noise(design.network, stand_ins))
    if design.method == "bernoulli":
        return TypicalBaseline(design, None)
    seen = float(np.mean([_icc(design, column) for column in stand_ins])) if stand_ins else TYPICAL_ICC
    return TypicalBaseline(design, None, TYPICAL_WEIGHT * TYPICAL_ICC + (1 - TYPICAL_WEIGHT) * seen)


def _icc(design: Design, column: Floats) -> float:
    """The share of the variance that does not lie within clusters."""
    coins = design.coins
    within = column - (np.bincount(coins.of_unit, column) / coins.sizes)[coins.of_unit]
    return max(1 - within @ within / (len(column) - coins.count) / column.var(ddof=1), 0.0)
