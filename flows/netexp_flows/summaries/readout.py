"""What the sections of the results report draw on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import netexp_core as ne
from netexp_core.arrays import Floats
from netexp_core.design.plan import Plan
from netexp_core.interference.launch import FEW_DF
from netexp_registry.population import Population
from netexp_registry.spec import Spec

from .diagnostics import diagnostics
from .sections import Summary


@dataclass(frozen=True)
class Readout:
    """An experiment with its outcomes. The first of `outcomes` is the primary metric."""

    assignment: ne.Assignment
    population: Population
    outcomes: Mapping[str, Floats]
    spec: Spec
    _analyses: dict[str, ne.Analysis] = field(default_factory=dict, repr=False)

    @property
    def primary(self) -> str:
        return next(iter(self.outcomes))

    @property
    def treatments(self) -> tuple[str, ...]:
        return self.assignment.design.arms[1:]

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
        launch = attempt(lambda: self.analysis(metric).launch(arm))
        if metric == self.primary and "refused" in launch:
            raise ne.EstimationError(f"The primary metric {metric!r} cannot be analysed. {launch['refused']}")
        difference = attempt(lambda: self.analysis(metric).difference(arm))
        few = min(difference.get("df") or math.inf, self.clustering.get("effective_clusters", math.inf)) < FEW_DF
        return {
            "arm": arm,
            "launch": launch,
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
