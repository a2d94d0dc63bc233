"""What the sections of the results report draw on."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

import netexp_core as ne
from netexp_core.arrays import Array, Bools, Floats
from netexp_core.design.plan import Plan
from netexp_core.interference.launch import FEW_DF, LAUNCH
from netexp_core.interference.ratios import RatioAnalysis
from netexp_core.interference.segments import segment_effect, split
from netexp_core.monitoring.checks import Check
from netexp_registry.population import Population
from netexp_registry.spec import Spec
from netexp_registry.store.enrolment import Stage
from netexp_registry.store.looks import StoredLook

from ..spreading import spread
from .circumstances import Circumstances, Reading, read_families
from .diagnostics import diagnostics
from .sections import Summary
from .trust import data_checks, design_checks

DECIDING, FURTHER = "deciding", "further"
Result = TypeVar("Result")


@dataclass(frozen=True)
class Readout:
    """An experiment with its outcomes. The first of `outcomes` is the primary metric."""

    assignment: ne.Assignment
    population: Population
    outcomes: Mapping[str, Floats]
    spec: Spec
    stage: Stage | None = None  # unless everyone was enrolled at the lock
    circumstances: Circumstances = field(default_factory=Circumstances)
    _analyses: dict[str, ne.Analysis] = field(default_factory=dict, repr=False)
    _policy_fits: dict[str, ne.PolicyFit] = field(default_factory=dict, repr=False)
    _evaluated: dict[str, tuple[Any, Any]] = field(default_factory=dict, repr=False)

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

    @property
    def deciding(self) -> list[str]:
        """The metrics that the verdict rests on: the primary one, and then the guardrails."""
        return [metric for metric in self.outcomes if metric == self.primary or self.spec.metrics[metric].guardrail]

    def covariates(self, metric: str) -> Mapping[str, Array]:
        """The locked covariates, after the metric's own value before the experiment where that is known."""
        before = self.circumstances.before
        return ({f"{metric} (before)": before[metric]} if metric in before else {}) | self.population.covariates

    def analysis(self, metric: str) -> ne.Analysis:
        """A metric's models, each fitted once however many sections use it."""
        if metric not in self._analyses:
            plan = self.plan if metric == self.primary else self.plan.in_sds()
            covariates = self.covariates(metric)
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
                covariates=self.covariates(metric),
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

    @cached_property
    def launches(self) -> dict[tuple[str, str], ne.Estimate | ne.NetexpError]:
        """The launch effect by metric and arm, before any adjustment, or why there is none."""
        primary, *others = self.outcomes
        found = {}
        for effects, analyses, fits in [self._fit(primary), *spread(Readout._fit, self, others)]:
            found.update(effects)
            self._analyses.update(analyses)
            self._policy_fits.update(fits)
        for arm in self.treatments:
            if isinstance(error := found[self.primary, arm], ne.NetexpError):
                raise ne.EstimationError(f"The primary metric {self.primary!r} cannot be analysed. {error}")
        return found

    @cached_property
    def segments(self) -> dict[tuple[str, str], dict[str, tuple[Bools, ne.Estimate | ne.NetexpError]]]:
        """By covariate and arm: each segment's units, and its effect on the primary metric before any adjustment."""
        effect = partial(segment_effect, self.assignment, self.outcomes[self.primary], **self.spec.analysis.options)
        return {
            (name, arm): {
                segment: (inside, _caught(partial(effect, inside, covariates=self.covariates(self.primary), arm=arm)))
                for segment, inside in split(self.population.covariates[name]).items()
            }
            for name, arm in product(self.spec.analysis.segments, self.treatments)
        }

    @cached_property
    def reading(self) -> Reading:
        """The deciding metrics are one family of estimates. The other metrics and the segments are another."""
        found: dict[str, list[Any]] = {DECIDING: [], FURTHER: []}
        for (metric, _), effect in self.launches.items():
            found[self._family(metric)].append(effect)
        found[FURTHER] += [effect for segments in self.segments.values() for _, effect in segments.values()]
        families = {name: [one for one in each if isinstance(one, ne.Estimate)] for name, each in found.items()}
        return read_families(families, self.circumstances, self.spec.decision.alpha)

    @cached_property
    def checks(self) -> list[Check]:
        settings, observed = self.spec.decision, ~np.isnan(self.outcomes[self.primary])
        drawn = (
            []
            if self.observational
            else design_checks(self.assignment, observed, self.covariates(self.primary), settings)
        )
        return drawn + data_checks(self.circumstances, settings)

    @cached_property
    def look(self) -> StoredLook:
        """What later looks need to know of this one."""
        points = [{"arm": item["arm"], **item["launch"]} for item in self.comparisons[self.primary]]
        trend = [{key: point[key] for key in ("arm", "value", "low", "high")} for point in points]
        return self.reading.look.model_copy(update={"trend": trend})

    def level(self, metric: str | None) -> float:
        """The level that a single interval needs, for a metric or else for a segment."""
        return self.reading.levels[self._family(metric)]

    def adjusted(self, effect: ne.Estimate | ne.NetexpError, metric: str | None = None) -> Summary:
        """An effect whose interval holds together with the rest of its family's, over all looks."""
        if isinstance(effect, ne.NetexpError):
            return {"refused": str(effect)}
        unadjusted = {"low": effect.low, "high": effect.high}
        joint = {"level": 1 - self.spec.decision.alpha, "single_level": self.level(metric), "unadjusted": unadjusted}
        return effect.restated(level=self.level(metric)).to_dict() | joint

    def _fit(self, metric: str) -> tuple[dict[Any, Any], ...]:
        """A metric's launch effects with the models behind them, since this may run on another machine."""
        effects = {(metric, arm): _caught(partial(self._launch, metric, arm)) for arm in self.treatments}
        kept = self._analyses, self._policy_fits
        return effects, *({metric: models[metric]} if metric in models else {} for models in kept)

    def _family(self, metric: str | None) -> str:
        return DECIDING if metric in self.deciding else FURTHER

    def _effects(self, metric: str) -> ne.Analysis | RatioAnalysis:
        denominator = self.circumstances.denominators.get(metric)
        return self.analysis(metric) if denominator is None else RatioAnalysis(self.analysis(metric), denominator)

    def _ends(self, metric: str) -> tuple[Any, Any]:
        """Without randomisation: the means with everyone treated and with no one."""
        if metric not in self._evaluated:
            self._evaluated[metric] = self.policy_fit(metric).evaluate(1), self.policy_fit(metric).evaluate(0)
        return self._evaluated[metric]

    def _launch(self, metric: str, arm: str) -> ne.Estimate:
        if self.observational:
            return self.policy_fit(metric).contrast(*self._ends(metric)).restated(estimand=LAUNCH)
        return self._effects(metric).launch(arm)

    def _lift(self, metric: str, arm: str) -> ne.Estimate:
        if self.observational:
            return self.policy_fit(metric).lift(*self._ends(metric))
        return self._effects(metric).lift(arm)

    def _compare(self, metric: str, arm: str) -> Summary:
        launch = self.adjusted(self.launches[metric, arm], metric)
        found = {"arm": arm, "launch": launch, "lift": self.adjusted(_caught(partial(self._lift, metric, arm)), metric)}
        if self.observational:
            if "refused" not in launch:
                supports = (end.support for end in self._ends(metric))
                launch["support"] = max(supports, key=lambda support: support.unsupported).to_dict()
            return found
        found["difference"] = difference = attempt(lambda: self.analysis(metric).difference(arm))
        if min(difference.get("df") or math.inf, self.clustering.get("effective_clusters", math.inf)) < FEW_DF:
            found["bootstrap"] = attempt(lambda: self.analysis(metric).bootstrap(arm))
        return found


def attempt(compute: Callable[[], Any]) -> Summary:
    """A result's plain values, or the reason why it was refused. A side analysis should not sink a run."""
    result = _caught(compute)
    if isinstance(result, ne.NetexpError):
        return {"refused": str(result)}
    return result if isinstance(result, dict) else result.to_dict()


def _caught(compute: Callable[[], Result]) -> Result | ne.NetexpError:
    try:
        return compute()
    except ne.NetexpError as error:
        return error
