"""The sections of the results report."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

import netexp_core as ne
from netexp_core.arrays import Floats
from netexp_registry.population import Population
from netexp_registry.spec import Spec

from .sections import Summary, assemble


@dataclass(frozen=True)
class Analysis:
    """What a section of the results report may draw on. The first of `outcomes` is the primary metric."""

    assignment: ne.Assignment
    population: Population
    outcomes: Mapping[str, Floats]
    spec: Spec

    @cached_property
    def comparisons(self) -> dict[str, list[Summary]]:
        """For each metric, each treatment arm against the control."""
        treatments = self.assignment.design.arms[1:]
        return {metric: [self._compare(metric, arm) for arm in treatments] for metric in self.outcomes}

    def _compare(self, metric: str, arm: str) -> Summary:
        primary = metric == next(iter(self.outcomes))
        plan = self.assignment.design.plan
        data = self.assignment, self.outcomes[metric]
        covariates = self.population.covariates or None
        launch = partial(ne.estimate, *data, covariates=covariates, arm=arm, plan=plan if primary else plan.in_sds())
        difference = partial(ne.difference_in_means, *data, covariates=covariates, arm=arm)
        return {
            "arm": arm,
            "launch": _required(launch, metric) if primary else _optional(launch),
            "difference": _optional(difference),
        }


def _required(estimator: Callable[[], ne.Estimate], metric: str) -> Summary:
    try:
        return estimator().to_dict()
    except ne.NetexpError as error:
        raise type(error)(f"The primary metric {metric!r} cannot be analysed. {error}") from error


def _optional(estimator: Callable[[], ne.Estimate]) -> Summary:
    try:
        return estimator().to_dict()
    except ne.NetexpError as error:
        return {"refused": str(error)}


def headline(analysis: Analysis) -> Summary:
    """The launch effect on the primary metric, for each arm."""
    metric = next(iter(analysis.outcomes))
    return {
        "headline": {
            "metric": metric,
            "control": analysis.assignment.design.arms[0],
            "effects": [{"arm": item["arm"], **item["launch"]} for item in analysis.comparisons[metric]],
        }
    }


def effects(analysis: Analysis) -> Summary:
    """Every comparison by metric, and those that were not refused as one flat list, the primary first."""
    return {
        "estimates": [
            {"metric": metric, "arm": item["arm"], **item[kind]}
            for kind in ("launch", "difference")
            for metric, items in analysis.comparisons.items()
            for item in items
            if "refused" not in item[kind]
        ],
        "effects": [{"metric": metric, "comparisons": items} for metric, items in analysis.comparisons.items()],
    }


def arms(analysis: Analysis) -> Summary:
    """Units and clusters in each arm, and for each metric the attrition and the mean of what was observed."""
    assignment, names = analysis.assignment, analysis.assignment.design.arms
    units = np.bincount(assignment.arm_codes, minlength=len(names))
    clusters = np.bincount(assignment.landed, minlength=len(names))
    rows = [{"arm": arm, "units": units[i], "clusters": clusters[i], "metrics": []} for i, arm in enumerate(names)]
    for metric, outcome in analysis.outcomes.items():
        seen = ~np.isnan(outcome)
        observed = np.bincount(assignment.arm_codes[seen], minlength=len(names))
        totals = np.bincount(assignment.arm_codes[seen], outcome[seen], minlength=len(names))
        for row, count, total in zip(rows, observed, totals, strict=True):
            missing = row["units"] - count
            row["metrics"].append(
                {
                    "metric": metric,
                    "observed": count,
                    "missing": missing,
                    "attrition": missing / row["units"] if missing else 0.0,
                    "mean": total / count if count else None,
                }
            )
    return {"arms": rows}


SECTIONS = {
    "headline": headline,
    "effects": effects,
    "arms": arms,
}


def summarise_results(
    assignment: ne.Assignment, population: Population, outcomes: Mapping[str, Floats], spec: Spec
) -> Summary:
    """Estimate every metric, given in `network.ids` order with NaN where it is missing.

    A refusal of the first metric's launch effect is raised. Any other is recorded, with its reason.
    """
    return assemble(SECTIONS, Analysis(assignment, population, outcomes, spec))
