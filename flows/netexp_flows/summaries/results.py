"""The sections of the results report."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import netexp_core as ne
from netexp_core.arrays import Array, Floats, Ints
from netexp_registry.population import Population
from netexp_registry.spec import Spec
from netexp_registry.store.enrolment import Stage
from netexp_registry.store.looks import StoredLook

from .circumstances import Circumstances
from .clusters import adjustments, clustering
from .conditions import conditions
from .decision import checks, guardrails, trend, verdict
from .dependence import dependence
from .enrolment import enrolment
from .policies import policies
from .randomisation import randomisation
from .readout import Readout
from .sections import Summary, assemble
from .segments import segments
from .spillover import peer_sets, spillover


def headline(readout: Readout) -> Summary:
    """The launch effect on the primary metric, for each arm."""
    metric = readout.primary
    return {
        "headline": {
            "metric": metric,
            "better": readout.spec.metrics[metric].better,
            "ratio": metric in readout.circumstances.denominators,
            "control": readout.assignment.design.arms[0],
            "effects": [
                {"arm": item["arm"], "lift": item["lift"], **item["launch"]} for item in readout.comparisons[metric]
            ],
            "estimator": "tmle" if readout.observational else readout.plan.estimator,
            "unused_covariates": () if readout.observational else readout.analysis(metric).sample.unused,
        }
    }


def effects(readout: Readout) -> Summary:
    """Every comparison by metric, and those that were not refused as one flat list, the primary first."""
    return {
        "estimates": [
            {"metric": metric, "arm": item["arm"], **item[kind]}
            for kind in ("launch", "difference", "bootstrap")
            for metric, items in readout.comparisons.items()
            for item in items
            if "value" in item.get(kind, {})
        ],
        "effects": [{"metric": metric, "comparisons": items} for metric, items in readout.comparisons.items()],
    }


def arms(readout: Readout) -> Summary:
    """Units and clusters in each arm, and for each metric the attrition and the mean of what was observed."""
    assignment, names = readout.assignment, readout.assignment.design.arms
    enrolled = readout.stage.enrolment.enrolled if readout.stage else slice(None)
    units = np.bincount(assignment.arm_codes[enrolled], minlength=len(names))
    clusters = assignment.coins_by_arm(enrolled)
    rows = [{"arm": arm, "units": units[i], "clusters": clusters[i], "metrics": []} for i, arm in enumerate(names)]
    for metric, outcome in readout.outcomes.items():
        seen = ~np.isnan(outcome)
        observed = np.bincount(assignment.arm_codes[seen], minlength=len(names))
        totals = np.bincount(assignment.arm_codes[seen], outcome[seen], minlength=len(names))
        means = _means(totals, observed, metric, readout)
        for row, count, mean in zip(rows, observed, means, strict=True):
            missing = row["units"] - count
            row["metrics"].append(
                {
                    "metric": metric,
                    "observed": count,
                    "missing": missing,
                    "attrition": missing / row["units"] if missing else 0.0,
                    "mean": mean,
                }
            )
    coins = assignment.design.coins
    lacks_an_arm = assignment.design.chances().min(axis=1) == 0
    return {"arms": rows, "uncompared": lacks_an_arm[coins.block[coins.of_unit[enrolled]]].sum()}


def _means(totals: Array, observed: Ints, metric: str, readout: Readout) -> Floats:
    """Each arm's mean, or its own ratio where the totals are of linearised values. An empty arm has NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if (denominator := readout.circumstances.denominators.get(metric)) is None:
            return totals / observed
        outcome = readout.outcomes[metric]
        seen = ~np.isnan(outcome)
        pooled, scale = outcome[seen].mean(), denominator[seen] / denominator[seen].mean()
        weights = np.bincount(readout.assignment.arm_codes[seen], scale, minlength=len(totals))
        return pooled + (totals - pooled * observed) / weights


SECTIONS = {
    "verdict": verdict,
    "headline": headline,
    "guardrails": guardrails,
    "effects": effects,
    "spillover": spillover,
    "trend": trend,
    "segments": segments,
    "policies": policies,
    "peer_sets": peer_sets,
    "conditions": conditions,
    "randomisation": randomisation,
    "clustering": clustering,
    "dependence": dependence,
    "adjustments": adjustments,
    "checks": checks,
    "arms": arms,
    "enrolment": enrolment,
}
# Every other section takes it that the arms were drawn at random.
WITHOUT_RANDOMISATION = (
    "verdict",
    "headline",
    "guardrails",
    "effects",
    "trend",
    "policies",
    "dependence",
    "checks",
    "arms",
)


def summarise_results(
    assignment: ne.Assignment,
    population: Population,
    outcomes: Mapping[str, Floats],
    spec: Spec,
    stage: Stage | None = None,
    circumstances: Circumstances | None = None,
    keep_look: Callable[[StoredLook], object] = lambda look: None,
) -> Summary:
    """Estimate every metric, given in `network.ids` order with NaN where it is missing.

    A refusal of the first metric's launch effect is raised. Any other is recorded, with its reason.
    """
    sections = {name: SECTIONS[name] for name in WITHOUT_RANDOMISATION} if spec.design.observational else SECTIONS
    readout = Readout(assignment, population, outcomes, spec, stage, circumstances or Circumstances())
    with ThreadPoolExecutor(1) as pool:  # this section shares no model with the others, so it takes the second core
        aside = pool.submit(dependence, readout)
        summary = assemble(sections | {"dependence": lambda _: aside.result()}, readout)
    keep_look(readout.look)
    return summary
