"""The outcome model, and its average over a policy."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..regression.glm import Family, Glm, fit_glm, mean_of, row_batches, slope_of
from .layout import Layout
from .learners import CrossFit, cross_fit, steady_logistic
from .scenarios import Scenario
from .summaries import Columns, Setting

MOST_LEVERAGE = 0.9


class Average(NamedTuple):
    """Over the included units, under a policy."""

    initial: float
    shifted: float  # with `shift` added to the linear predictor
    gradient: Floats  # of `initial`, by the model's coefficients; the first is the intercept's
    by_unit: Floats  # each unit's part of `initial`


@dataclass(frozen=True, eq=False)
class OutcomeFit:
    """A GLM of the outcome. A learner's prediction, if there is one, is its offset. Arrays cover every unit."""

    layout: Layout
    x: Floats
    y: Floats
    included: Bools
    glm: Glm
    linear: Floats
    learned: CrossFit | None
    has_prior: bool

    @cached_property
    def fitted(self) -> Floats:
        return mean_of(self.glm.family, self.linear)

    @cached_property
    def slope(self) -> Floats:
        return slope_of(self.glm.family, self.fitted) * self.included

    @cached_property
    def residuals(self) -> Floats:
        return (self.y - self.fitted) * self.included

    @cached_property
    def inverse(self) -> Floats:
        """Of the information, with zeros for the columns that were dropped."""
        inverse = np.zeros((self.x.shape[1],) * 2)
        inverse[np.ix_(self.glm.kept, self.glm.kept)] = self.glm.inverse
        return inverse

    @cached_property
    def unshrunk(self) -> Floats:
        """Residuals scaled up for their leverage."""
        batches = (self.x[rows] for rows in row_batches(self.x))
        leverage = np.concatenate([np.einsum("ij,ij->i", rows @ self.inverse, rows) for rows in batches]) * self.slope
        return self.residuals / np.sqrt(1 - np.minimum(leverage, MOST_LEVERAGE))

    def average(self, setting: Setting, scenarios: Iterable[Scenario], shift: float) -> Average:
        """Sum the fitted mean over a policy's exposures. What is fixed for a unit is worked out once."""
        layout, family, count = self.layout, self.glm.family, len(self.y)
        fixed = layout.unit_part(setting.columns, count)
        modifiers, main = layout.modifier_part(fixed), len(layout.exposures)
        of_fixed, of_moving, of_products = np.split(
            self.glm.linear(np.eye(layout.width)), [len(fixed), layout.width - main * len(modifiers)]
        )
        base, tilts = of_fixed @ fixed, of_products.reshape(main, len(modifiers)) @ modifiers
        sums, by_moving, shifted = np.zeros((2 + main, count)), np.zeros(len(of_moving)), 0.0
        for units, chance, exposures in scenarios:
            moving, chance = layout.exposure_part(exposures), chance * self.included[units]
            linear = base[units] + np.einsum("j,ji->i", of_moving, moving)  # BLAS would wake its threads each time
            for row, tilt in zip(moving, tilts, strict=False):
                linear += row * tilt[units]
            if self.learned:
                linear += self.learned.linear(_features(layout, setting.columns, exposures, units), units)
            mean = mean_of(family, linear)
            pull = chance * slope_of(family, mean)
            shifted += float(np.einsum("i,i", chance, mean_of(family, linear + shift)))
            by_moving += np.einsum("ji,i->j", moving, pull)
            firsts = np.flatnonzero(np.diff(units, prepend=-1))
            sums[:, units[firsts]] += np.add.reduceat([chance * mean, pull, *(moving[:main] * pull)], firsts, axis=1)
        gradient = np.concatenate([fixed @ sums[1], by_moving, (sums[2:] @ modifiers.T).ravel()])
        size = self.included.sum()
        return Average(sums[0].sum() / size, shifted / size, gradient / size, sums[0] / size)


def fit_outcome(
    setting: Setting,
    layout: Layout,
    exposures: Columns,
    y: Floats,
    included: Bools,
    family: Family,
    learner: Any,
    prior: bool,
) -> OutcomeFit:
    x, everyone = layout.matrix(setting.columns, exposures), np.arange(len(y))
    learned = None
    offset: Floats = np.zeros(len(y))
    if learner is not None:
        features = _features(layout, setting.columns, exposures, everyone)
        learned = cross_fit(learner, features, y, included, setting.network.rank, family)
        offset = learned.linear(features, everyone)
    prior, weights = prior and family == "logistic", included.astype(float)
    glm = (
        steady_logistic(x, y, weights, offset)
        if prior
        else fit_glm(x, y, family=family, weights=weights, offset=offset)
    )
    return OutcomeFit(layout, x, y, included, glm, glm.linear(x) + offset, learned, prior)


def _features(layout: Layout, columns: Columns, exposures: Columns, units: Ints) -> Floats:
    """What a learner sees: the exposures, then the unit's columns, each on its own scale."""
    return np.column_stack([*(exposures[n] for n in layout.exposures), *(columns[n][units] for n in layout.fixed)])
