"""Metrics that are one total over another, such as spend per order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np

from ..arrays import Floats
from ..assignment import Assignment
from ..design.plan import AnalysisOptions, Plan
from ..display import Row, Tabular, estimate_row
from ..errors import EstimationError
from ..estimates import Estimate, combine, ratio
from ..tables import as_numbers, unit_values
from .launch import LAUNCH, Analysis, analyse


def linearised(numerator: Floats, denominator: Floats) -> Floats:
    """One value a unit, whose mean is the ratio of the totals and whose effects are the ratio's to first order."""
    both = ~np.isnan(numerator + denominator)
    if not denominator[both].sum() > 0:
        raise EstimationError("The ratio's denominator does not add up to more than zero.")
    pooled = numerator[both].sum() / denominator[both].sum()
    return pooled + (numerator - pooled * denominator) / denominator[both].mean()


@dataclass(frozen=True, eq=False, repr=False)
class RatioAnalysis(Tabular):
    """A ratio's effects, from the analysis of its `linearised` values and a correction for the denominator moving."""

    linear: Analysis
    denominator: Floats

    def untreated_mean(self, level: float = 0.95) -> Estimate:
        """The ratio had no one been treated."""
        offset = self._offset(level)
        return offset.restated(value=self._pooled + offset.value)

    def launch(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The ratio with everyone treated, less the ratio with no one treated."""
        linear, offset = self.linear.launch(arm, level), self._offset(level)
        if self._scale is None:
            return linear
        base, growth = self._scale.untreated_mean(level), self._scale.launch(arm, level)
        slopes = [(1, linear), (-offset.value, growth), (-growth.value, offset)]
        launched = combine([(1, base), (1, growth)], base.value + growth.value)
        change = combine(slopes, linear.value - offset.value * growth.value)
        return ratio(change, replace(launched, estimand="relative denominator with everyone treated"), LAUNCH)

    def lift(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        return ratio(self.launch(arm, level), self.untreated_mean(level), "relative lift")

    def _rows(self) -> Iterator[Row]:
        for arm in self.linear.design.arms[1:]:
            for effect in (self.launch, self.lift):
                yield estimate_row(partial(effect, arm), arm=arm, effect=effect.__name__)

    def _offset(self, level: float) -> Estimate:
        """How far the untreated ratio lies from the pooled one."""
        mean = self.linear.untreated_mean(level)
        offset = mean.restated(value=mean.value - self._pooled, estimand="ratio with no one treated")
        return offset if self._scale is None else ratio(offset, self._scale.untreated_mean(level), offset.estimand)

    @property
    def _pooled(self) -> float:
        return float(np.nanmean(self.linear.sample.outcome))

    @cached_property
    def _scale(self) -> Analysis | None:
        """The denominator as a multiple of its mean, unless it is the same for everyone."""
        sample = self.linear.sample
        values = np.where(sample.observed, self.denominator, np.nan)
        if np.nanmin(values) == np.nanmax(values):
            return None
        return Analysis(replace(sample, outcome=values / np.nanmean(values)), self.linear.plan.in_sds())


def analyse_ratio(
    assignment: Assignment,
    numerator: Any,
    denominator: Any,
    *,
    covariates: Any = None,
    plan: Plan | None = None,
    id: str | None = None,
    **options: Unpack[AnalysisOptions],
) -> RatioAnalysis:
    """Analyse sum(numerator) / sum(denominator), over the units that have both."""
    given = {"numerator": numerator, "denominator": denominator}
    top, bottom = (as_numbers(unit_values(assignment.design.network, v, name, id), name) for name, v in given.items())
    linear = analyse(assignment, linearised(top, bottom), covariates=covariates, plan=plan, id=id, **options)
    return RatioAnalysis(linear, bottom)
