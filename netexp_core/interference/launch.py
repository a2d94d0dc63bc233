"""The launch effect: the mean outcome with everyone treated, less the mean with no one treated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Unpack

import numpy as np

from ..assignment import Assignment, Design
from ..design.plan import AnalysisOptions, Plan
from ..display import Row, Tabular, estimate_row
from ..errors import EstimationError, InputError
from ..estimates import Estimate, ratio
from ..regression.bootstrap import wild_bootstrap
from ..regression.fit import Fit
from .difference import arm_column, arm_difference, fit_difference
from .exposures import check_layers, contagion_model, exposure_model
from .response import ResponseFit, fit_response
from .sample import Sample, prepare_sample
from .saturation import SaturationFit, fit_saturation

Point = tuple[float, float]  # a unit's own treatment, and the treated share of the others
LAUNCH = "launch effect"
FEW_DF = 40
FASTEST_CONTAGION, CONTAGION_STEPS = 0.9, 30


def estimate(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    arm: str | None = None,
    level: float = 0.95,
    plan: Plan | None = None,
    id: str | None = None,
    **options: Unpack[AnalysisOptions],
) -> Estimate:
    """The effect of treating everyone, averaged over the units that have an outcome.

    The estimator is the one that the design planned, unless `plan` or an option replaces it.
    """
    return analyse(assignment, outcome, covariates=covariates, plan=plan, id=id, **options).launch(arm, level)


def analyse(
    assignment: Assignment,
    outcome: Any,
    *,
    covariates: Any = None,
    plan: Plan | None = None,
    id: str | None = None,
    **options: Unpack[AnalysisOptions],
) -> "Analysis":
    """Everything that one outcome says, from models that are each fitted once and only if needed."""
    chosen = (plan or assignment.design.plan).amended(**options)
    return Analysis(prepare_sample(assignment, outcome, covariates, id), chosen)


class Sensitivity(NamedTuple):
    """What it would take to overturn a result. All but `cut_share` are in the outcome's units."""

    margin: float  # from zero to the interval's nearer end; 0 where the interval includes zero
    cut_share: float  # the share of a neighbourhood that the design leaves in other clusters
    spillover: float  # the unmodelled spillover, over those cut ties, that would use up the margin
    declared: float | None  # the most that the plan expected


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Tabular):
    """The effects of one experiment on one outcome. `arm` needs naming only where there are several treatments."""

    sample: Sample
    plan: Plan

    @property
    def design(self) -> Design:
        return self.sample.assignment.design

    @cached_property
    def difference_fit(self) -> Fit:
        return fit_difference(self.sample, interactions=self.plan.interactions)

    @cached_property
    def response_fit(self) -> ResponseFit:
        if self.plan.exposure == "contagion":
            return _fit_contagion(self.sample, self.plan)
        return fit_response(self.sample, exposure_model(self.design, self.plan), self.plan)

    @cached_property
    def saturation_fit(self) -> SaturationFit:
        return fit_saturation(self.sample)

    @property
    def corrects_for_spillover(self) -> bool:
        return self.plan.estimator == "exposure" and self.design.network.edges > 0 and not self.design.saturations

    def launch(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """Everyone treated, against no one."""
        if self.corrects_for_spillover:
            effect = self._between(arm, (0, 0), (1, 1), LAUNCH, level)
        else:
            effect = self._uncorrected(arm, level)
            method = effect.method + (", widened for the spillover that it may miss" if self._worst_bias else "")
            effect = effect.restated(estimand=LAUNCH, method=method, bias=self._worst_bias)
        tail = self._unseen_tail(arm)
        return effect.restated(lean=effect.lean + tail, model_se=math.hypot(effect.model_se, tail))

    def direct(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """Treating a unit while no one else is treated."""
        return self._between(arm, (0, 0), (1, 0), "direct effect", level)

    def spillover(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """Treating everyone else as well. With the direct effect, it adds up to the regression's launch effect."""
        return self._between(arm, (1, 0), (1, 1), "spillover effect", level)

    def response(self, share: float, *, treated: bool, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The mean change, from no one treated, if a unit had this treatment and this share of others were treated."""
        if not 0 <= share <= 1:
            raise InputError(f"`share` is {share}, but must lie between 0 and 1.")
        estimand = f"effect on {'treated' if treated else 'untreated'} units of {share:.0%} treated neighbours"
        return self._between(arm, (0, 0), (float(treated), share), estimand, level)

    def untreated_mean(self, level: float = 0.95) -> Estimate:
        """The mean outcome had no one been treated: the observed mean, less the effect of the treatment given."""
        estimand, observed = "mean with no one treated", self.sample.observed
        if self.corrects_for_spillover:
            undone = self.response_fit.contrast(-self.response_fit.regressors.as_drawn(), estimand, level)
        elif self.design.saturations:
            cells = self.saturation_fit
            undone = cells.contrast(cells.at(0, 0) - cells.shares, estimand, level).restated(bias=self._worst_bias / 2)
        else:
            shares = np.bincount(self.sample.assignment.arm_codes[observed]) / observed.sum()
            weights = {arm_column(self.design, arm): -share for arm, share in enumerate(shares) if arm}
            undone = self.difference_fit.contrast(weights, estimand=estimand, level=level)
            undone = undone.restated(bias=self._worst_bias * (1 - shares[0]))
        return undone.restated(value=self.sample.outcome[observed].mean() + undone.value)

    def lift(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The launch effect as a share of the mean with no one treated."""
        return ratio(self.launch(arm, level), self.untreated_mean(level), "relative lift")

    def sensitivity(self, arm: str | None = None, level: float = 0.95) -> Sensitivity:
        """How much spillover, against the effect's sign, would have to be missed for the interval to reach zero."""
        effect = self.launch(arm, level) if self.corrects_for_spillover else self._uncorrected(arm, level)
        margin, cut = max(effect.low, -effect.high, 0.0), self.design.cut_share
        return Sensitivity(margin, cut, margin / cut if cut else math.inf, self._declared_spillover)

    def difference(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The adjusted difference in means, labelled as what it estimates under this design."""
        return arm_difference(self.difference_fit, self.design, self.design.arm_index(arm), level)

    def bootstrap(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The same difference, with the interval of the restricted wild cluster bootstrap."""
        term = {arm_column(self.design, self.design.arm_index(arm)): 1.0}
        effect = wild_bootstrap(self.difference_fit, term, level=level, estimand=self.difference(arm).estimand)
        if math.isinf(effect.high - effect.low):
            raise EstimationError("There are too few clusters for the bootstrap to rule out any effect.")
        return effect

    def interference(self, level: float = 0.95) -> Estimate:
        """In a two-stage design: the launch effect less what randomising by unit would show. Zero without spillover."""
        if not self.design.saturations:
            raise EstimationError("This test needs a saturation or mixed design. Use `no_spillover_test` instead.")
        cells = self.saturation_fit
        weights = cells.at(1, 1) - cells.at(0, 0) - cells.within_clusters()
        return cells.contrast(weights, "effect by cluster less effect by unit", level)

    def _rows(self) -> Iterator[Row]:
        parts = [self.direct, self.spillover] if self.design.network.edges or self.design.saturations else []
        for arm in self.design.arms[1:]:
            for effect in (self.launch, self.lift, *parts, self.difference):
                yield estimate_row(partial(effect, arm), arm=arm, effect=effect.__name__)

    def _uncorrected(self, arm: str | None, level: float) -> Estimate:
        """The launch effect if no spillover crossed between clusters.

        CR2 errors are too small where a few clusters dominate, so the jackknife's then take their place.
        """
        if self.design.saturations:
            return self._between(arm, (0, 0), (1, 1), LAUNCH, level)
        effect, sizes = self.difference(arm, level), self.design.coins.sizes.astype(float)
        if (
            self.design.method == "bernoulli"
            or effect.df >= FEW_DF
            or sizes.sum() ** 2 / (sizes @ sizes) > len(sizes) / 2
        ):
            return effect
        jackknife = arm_difference(
            replace(self.difference_fit, vcov="CR3"), self.design, self.design.arm_index(arm), level
        )
        return jackknife.restated(df=effect.df) if jackknife.se > effect.se else effect

    def _unseen_tail(self, arm: str | None) -> float:
        """What one more value from a skewed outcome's tail in each arm would add. The smaller arm may lack its share.

        For a rare 0/1 outcome this is Agresti and Caffo's added event, which keeps an arm with none uncertain.
        """
        rows = self.sample.rows
        codes, values = self.sample.assignment.arm_codes[rows], self.sample.outcome[rows]
        treated, control = (np.count_nonzero(codes == code) for code in (self.design.arm_index(arm), 0))
        if treated == control:
            return 0.0
        codes = codes.astype(np.intp)
        centred = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
        squares = centred * centred
        tail = (squares @ centred) / max(float(squares.sum()), 1e-300)
        return float(tail * (1 / treated - 1 / control))

    def _between(self, arm: str | None, start: Point, end: Point, estimand: str, level: float) -> Estimate:
        if self.design.saturations:
            cells = self.saturation_fit
            return cells.contrast(cells.at(*end) - cells.at(*start), estimand, level)
        if not self.design.network.edges:
            raise EstimationError(f"The {estimand} needs a network, and this experiment has no ties.")
        fit, index = self.response_fit, self.design.arm_index(arm)
        change = fit.regressors.contrast(index, *end) - fit.regressors.contrast(index, *start)
        return fit.contrast(change, estimand, level)

    @cached_property
    def _declared_spillover(self) -> float | None:
        """In the outcome's units."""
        if self.plan.outcome_sd or not self.plan.spillover:
            return self.plan.spillover
        return self.plan.spillover_for(float(self.difference_fit.residuals.std()))

    @property
    def _worst_bias(self) -> float:
        """Of the difference in means, given the declared spillover."""
        return (self._declared_spillover or 0.0) * self.design.cut_share if self.design.network.edges else 0.0


def _fit_contagion(sample: Sample, plan: Plan) -> ResponseFit:
    """Find the rate by Gauss-Newton steps. The last fit's second term carries the rate's own uncertainty."""
    network, rate, quick = sample.assignment.design.network, 0.0, plan.amended(noise="independent")
    check_layers(network, plan)
    for step in range(CONTAGION_STEPS):
        effect, change = fit_response(sample, contagion_model(network, rate), quick).slopes.reshape(-1, 2).T
        # Bounded and shrinking steps, because the response is steep near a rate of 1 and flat without an effect.
        longest = 0.5 / (1 + step)
        move = np.clip(effect @ change / (effect @ effect + 1e-300), -longest, longest)
        previous, rate = rate, float(np.clip(rate + move, -FASTEST_CONTAGION, FASTEST_CONTAGION))
        if abs(rate - previous) < 1e-4:
            break
    return fit_response(sample, contagion_model(network, rate), plan)
