"""The launch effect: the mean outcome with everyone treated, less the mean with no one treated."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import numpy as np

from ..assignment import Assignment, Design
from ..design.plan import AnalysisOptions, Plan
from ..estimates import Estimate
from ..regression.fit import Fit
from .difference import arm_difference, fit_difference
from .exposures import contagion_model, exposure_model
from .response import ResponseFit, fit_response
from .sample import Sample, prepare_sample

LAUNCH = "launch effect"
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


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The effects of one experiment on one outcome. `arm` needs naming only where there are several treatments."""

    sample: Sample
    plan: Plan

    @property
    def design(self) -> Design:
        return self.sample.assignment.design

    @cached_property
    def difference_fit(self) -> Fit:
        return fit_difference(self.sample)

    @cached_property
    def response_fit(self) -> ResponseFit:
        if self.plan.exposure == "contagion":
            return _fit_contagion(self.sample, self.plan)
        return fit_response(self.sample, exposure_model(self.design, self.plan), self.plan)

    @property
    def corrects_for_spillover(self) -> bool:
        return self.plan.estimator == "exposure" and self.design.network.edges > 0

    def launch(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """Everyone treated, against no one."""
        index = self.design.arm_index(arm)
        if self.corrects_for_spillover:
            fit = self.response_fit
            return fit.contrast(fit.regressors.contrast(index, own=1, share=1), LAUNCH, level)
        plain, spread = self.difference(arm, level), self.difference_fit.residuals
        spillover = self.plan.spillover_for(math.sqrt(spread @ spread / len(spread))) or 0.0
        missed = spillover * self.design.cut_share if spillover and self.design.network.edges else 0.0
        method = plain.method + (", widened for the spillover that it may miss" if missed else "")
        return Estimate.from_se(
            plain.value, plain.se, plain.df, estimand=LAUNCH, method=method, level=level, bias=missed,
            influence=plain.influence,
        )  # fmt: skip

    def difference(self, arm: str | None = None, level: float = 0.95) -> Estimate:
        """The adjusted difference in means, labelled as what it estimates under this design."""
        return arm_difference(self.difference_fit, self.design, self.design.arm_index(arm), level)


def _fit_contagion(sample: Sample, plan: Plan) -> ResponseFit:
    """Find the rate by Gauss-Newton steps. The last fit's second term carries the rate's own uncertainty."""
    network, rate, quick = sample.assignment.design.network, 0.0, plan.amended(noise="independent")
    for step in range(CONTAGION_STEPS):
        effect, change = fit_response(sample, contagion_model(network, plan, rate), quick).slopes.reshape(-1, 2).T
        # Bounded and shrinking steps, because the response is steep near a rate of 1 and flat without an effect.
        longest = 0.5 / (1 + step)
        move = np.clip(effect @ change / max(effect @ effect, 1e-300), -longest, longest)
        previous, rate = rate, float(np.clip(rate + move, -FASTEST_CONTAGION, FASTEST_CONTAGION))
        if abs(rate - previous) < 1e-4:
            break
    return fit_response(sample, contagion_model(network, plan, rate), plan)
