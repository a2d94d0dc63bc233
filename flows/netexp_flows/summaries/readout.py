"""What the sections of the results report draw on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import netexp_core as ne
from netexp_core.arrays import Floats
from netexp_core.design.plan import Plan
from netexp_core.interference.launch import FEW_DF, LAUNCH
from netexp_registry.population import Population
from netexp_registry.spec import Spec
from netexp_registry.store.enrolment import Stage

from .diagnostics import diagnostics
from .sections import Summary


@dataclass(frozen=True)
class Readout:
    """An experiment with its outcomes. The first of `outcomes` is the primary metric."""

    assignment: ne.Assignment
    population: Population
    outcomes: Mapping[str, Floats]
    spec: Spec
    stage: Stage | None = None  # unless everyone was enrolled at the lock
    _analyses: dict[str, ne.Analysis] = field(default_factory=dict, repr=False)
    _policy_fits: dict[str, ne.PolicyFit] = field(default_factory=dict, repr=False)

    @property
    def primary(self) -> str:
        return next(iter(self.outcomes))

    @property
    def treatments(self) -> tuple[str, ...]:
        return self.assignment.design.arms[1:]

    @property
    def observational(self) -> bool:
        return self.spec.design.observational

    @cached_property
    def plan(self) -> Plan:
        """The locked plan, with the spec's analysis settings as they are now."""
        return self.assignment.design.plan.amended(**self.spec.analysis.options)

    def analysis(self, metric: str) -> ne.Analysis:
        """A metric's models, each fitted once however many sections use it."""
        if metric not in self._analyses:
            plan = self.plan if metric == self.primary else self.plan.in_sds()
            covariates = self.population.covariates
            self._analyses[metric] = ne.analyse(
                self.assignment, self.outcomes[metric], covariates=covariates, plan=plan
            )
        return self._analyses[metric]

    def policy_fit(self, metric: str) -> ne.PolicyFit:
        """A metric's doubly robust models. Without randomisation, the chances of treatment are estimated."""
        if metric not in self._policy_fits:
            design = self.assignment.design
            self._policy_fits[metric] = ne.fit_policies(
                design.network,
                self.assignment.treated if self.observational else self.assignment,
                self.outcomes[metric],
                covariates=self.population.covariates,
                clusters=design.clusters if design.method == "cluster" else None,
                hubs=self.spec.analysis.hubs,
                variance="latent",
            )
        return self._policy_fits[metric]

    @cached_property
    def comparisons(self) -> dict[str, list[Summary]]:
        """For each metric, each treatment arm against the control."""
        return {metric: [self._compare(metric, arm) for arm in self.treatments] for metric in self.outcomes}

    @cached_property
    def clustering(self) -> Summary:
        """Diagnostics of the primary metric's difference in means, under a cluster design."""
        if self.assignment.design.method != "cluster":
            return {}
        return attempt(lambda: diagnostics(self.analysis(self.primary).sample, self.population.columns.get("clusters")))

    def _compare(self, metric: str, arm: str) -> Summary:
        found = self._observed(metric) if self.observational else self._randomised(metric, arm)
        if metric == self.primary and (reason := found["launch"].get("refused")):
            raise ne.EstimationError(f"The primary metric {metric!r} cannot be analysed. {reason}")
        return {"arm": arm, **found}

    def _observed(self, metric: str) -> Summary:
        try:
            fit = self.policy_fit(metric)
            ends = fit.evaluate(1), fit.evaluate(0)
        except ne.NetexpError as error:
            return {kind: {"refused": str(error)} for kind in ("launch", "lift")}
        support = max((end.support for end in ends), key=lambda item: item.unsupported)
        launch = fit.contrast(*ends).restated(estimand=LAUNCH).to_dict()
        return {"launch": launch | {"support": support.to_dict()}, "lift": attempt(lambda: fit.lift(*ends))}

    def _randomised(self, metric: str, arm: str) -> Summary:
        difference = attempt(lambda: self.analysis(metric).difference(arm))
        few = min(difference.get("df") or math.inf, self.clustering.get("effective_clusters", math.inf)) < FEW_DF
        return {
            "launch": attempt(lambda: self.analysis(metric).launch(arm)),
            "lift": attempt(lambda: self.analysis(metric).lift(arm)),
            "difference": difference,
            **({"bootstrap": attempt(lambda: self.analysis(metric).bootstrap(arm))} if few else {}),
        }


def attempt(compute: Callable[[], Any]) -> Summary:
    """A result's plain values, or the reason why it was refused. A side analysis should not sink a run."""
    try:
        result = compute()
    except ne.NetexpError as error:
        return {"refused": str(error)}
    return result if isinstance(result, dict) else result.to_dict()
