"""The columns of an exposure regression, and how they depend on the coins."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..assignment import Assignment
from .curves import curve_columns, curve_heights, curve_mix, curve_slopes, expected_curves
from .exposures import ExposureModel, centred
from .terms import launched_columns, term_columns, term_slopes


@dataclass(frozen=True, eq=False)
class Regressors:
    """A model's parts for each treatment arm in turn, each less its mean over draws of the design.

    Centring on the design's expectation is what makes every column independent of the units' baselines.
    """

    assignment: Assignment
    model: ExposureModel
    observed: Bools

    @property
    def arms(self) -> range:
        return range(1, len(self.assignment.design.arms))

    @cached_property
    def root_weights(self) -> Floats:
        """Zero for units without an outcome. Where chances differ, weights keep every unit's effect equally heard."""
        weights, coins = self.observed.astype(float), self.assignment.design.coins
        if coins.uneven:
            inverse = (1 / np.maximum(coins.shares, 1e-12)).sum(axis=1)[coins.block][coins.of_unit]
            weights *= inverse / inverse[self.observed].mean()
        return np.sqrt(weights)

    def controls(self) -> list[Floats]:
        """Traits of a unit's place in the network, and its expected exposure, which both predict its outcome."""
        design, model = self.assignment.design, self.model
        coins, peers = design.coins, design.network.neighbours
        traits = [peers.connected, centred(np.log1p(peers.degree), peers)]
        # Under even chances, the plain terms expect a constant, or a multiple of having a neighbour.
        terms = [
            term
            for term in model.terms
            if term.doubt is None and (coins.uneven or term.peers is not peers or term.modifier is not None)
        ]
        for arm in self.arms:
            traits += term_columns(terms, coins.chance(arm)[coins.of_unit]) if terms else []
            traits += [
                mean for curve, mean in zip(model.curves, self._curve_means[arm], strict=True) if curve.doubt is None
            ]
        return [np.ones(len(self.observed)), *(trait - trait.mean() for trait in traits if np.ptp(trait) > 1e-9)]

    def columns(self) -> Iterable[Floats]:
        design, model = self.assignment.design, self.model
        for arm in self.arms:
            landed = (self.assignment.landed == arm).astype(float)
            yield from term_columns(model.terms, design.coins.to_units(landed - design.coins.chance(arm)))
            if model.curves:
                own, share = landed[design.coins.of_unit], design.reach @ landed
                seen = curve_columns(design, model.curves, model.threshold, own, share)
                yield from map(np.subtract, seen, self._curve_means[arm])

    def contrast(self, arm: int, own: float, share: float) -> Floats:
        """The change in each column's mean, from no one treated to every unit having this treatment and share."""
        parts = len(self.model.parts)
        contrast = np.zeros((len(self.arms), parts))
        by_own, by_share = self._term_means
        contrast[arm - 1] = [*(own * by_own + share * by_share), *(self._curves_at(own, share) - self._curves_at(0, 0))]
        return contrast.ravel()

    def as_drawn(self) -> Floats:
        """The change in each column's mean, from no one treated to the assignment as it was drawn."""
        design, model = self.assignment.design, self.model
        means = []
        for arm in self.arms:
            landed = (self.assignment.landed == arm).astype(float)
            own = (self.assignment.arm_codes == arm).astype(float)
            means += [column @ self._average for column in term_columns(model.terms, own)]
            if model.curves:
                seen = curve_columns(design, model.curves, model.threshold, own, design.reach @ landed)
                means += list(np.array([column @ self._average for column in seen]) - self._curves_at(0, 0))
        return np.array(means)

    def influence(self, weights: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Each coin's part in sum_j weights[j] * column_j @ values, for (units, columns) values.

        The first result allows for the coins' covariance, so its squares add up to a variance. The second does not.
        """
        design, model = self.assignment.design, self.model
        coins, terms = design.coins, len(model.terms)
        weighted = values * self.root_weights.astype(values.dtype)[:, None]
        decorrelated, plain = np.zeros((2, coins.count, values.shape[1]))
        for arm, row in zip(self.arms, weights.reshape(len(self.arms), -1), strict=True):
            landed = (self.assignment.landed == arm).astype(float)
            slopes = coins.total(term_slopes(model.terms, row[:terms], weighted))
            if model.curves:
                slopes += curve_slopes(design, curve_mix(model.curves, row[terms:]), model.threshold, landed, weighted)
            surprise = (landed - coins.chance(arm))[:, None]
            decorrelated += surprise * coins.decorrelate(slopes, arm)
            plain += surprise * slopes
        return decorrelated, plain

    @cached_property
    def _curve_means(self) -> dict[int, list[Floats]]:
        design, curves, threshold = self.assignment.design, self.model.curves, self.model.threshold
        return {arm: expected_curves(design, curves, threshold, arm) if curves else [] for arm in self.arms}

    @cached_property
    def _average(self) -> Floats:
        return self.observed / self.observed.sum()

    @cached_property
    def _term_means(self) -> tuple[Floats, Floats]:
        """Each term's mean where a unit alone is treated, and where everyone else is."""
        terms, units = self.model.terms, len(self.observed)
        scales = [1.0 if term.modifier is None else term.modifier @ self._average for term in terms]
        alone = np.array([term.hops[0] for term in terms]) * scales
        return alone, np.array([column @ self._average for column in launched_columns(terms, units)]) - alone

    def _curves_at(self, own: float, share: float) -> Floats:
        connected = self.assignment.design.network.neighbours.connected @ self._average
        return connected * curve_heights(self.model.curves, self.model.threshold, own, share)
