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
    """Normal outcomes of variance 1, correlated along ties or, where there are none, within clusters."""

    design: Design
    along_ties: NoiseModel | None
    icc: float = 0.0

    def draw(self, rng: np.random.Generator) -> Floats:
        network, coins = self.design.network, self.design.coins

        def shocks(variance: float) -> Floats:
            return math.sqrt(variance) * rng.standard_normal(network.units)[network.rank]

        if self.along_ties is None:
            return shocks(1 - self.icc) + math.sqrt(self.icc) * rng.standard_normal(coins.count)[coins.of_unit]
        own, near, far = map(shocks, self.along_ties)
        return own + near + network.neighbours.mean(near + network.neighbours.mean(far))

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
