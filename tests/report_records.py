"""Small simulated experiments, and the records from which their reports are rendered."""

from functools import cache
from types import SimpleNamespace

import numpy as np

import netexp_core as ne
from netexp_flows.summaries import summarise_design, summarise_results
from netexp_flows.summaries.picture import picture
from netexp_registry.population import Population
from netexp_registry.spec import Spec

DIRECT, SPILLOVER = 1.0, 0.8


def villages(sizes, rng):
    """A network in which nine ties in ten stay inside a village, and each unit's village."""
    village = np.repeat(np.arange(len(sizes)), sizes)
    source = np.repeat(np.arange(len(village)), 4)
    first = np.cumsum(sizes) - sizes
    inside = first[village[source]] + rng.integers(np.asarray(sizes)[village[source]])
    target = np.where(rng.random(len(source)) < 0.9, inside, rng.integers(len(village), size=len(source)))
    return ne.Network.from_edges(source, target, ids=np.arange(len(village))), village


def experiment(kind="cluster", *, arms=None, metrics=("spend", "visits"), covariate="before", scale=1.0, sizes=None):
    """`kind` is "cluster", "bernoulli", "elsewhere" or "no ties". Only the first metric responds to treatment."""
    rng = np.random.default_rng(3)
    network, village = villages(rng.geometric(1 / 15, 120) if sizes is None else sizes, rng)
    if kind == "no ties":
        network = ne.Network.without_ties(network.labels)
    before = rng.normal(size=network.units)
    if kind == "elsewhere":
        settings = {"assigned": "arm", "clusters": "village"}
        assignment = ne.declare_assignment(network, rng.permutation(village.max() + 1)[village] % 2, clusters=village)
    else:
        spillover = {"cluster": SPILLOVER, "bernoulli": 0.01, "no ties": 0.0}[kind]
        settings = {"clusters": "village"} if kind == "cluster" else {}
        clusters = village if settings else None
        design = ne.choose_design(network, spillover=spillover * scale, outcome_sd=scale, clusters=clusters, arms=arms)
        assignment = design.assign(seed=1)
    share = network.adjacency @ assignment.treated.astype(float) / np.maximum(network.degree, 1)
    outcomes = {name: scale * (5 + before + rng.normal(size=network.units)) for name in metrics}
    outcomes[metrics[0]] += scale * (DIRECT * assignment.treated + SPILLOVER * share)
    outcomes[metrics[0]][::25] = np.nan
    spec = Spec.model_validate(
        {
            "name": "invites",
            "units": {"table": "users.csv", "id": "id", "covariates": [covariate]},
            "design": settings,
            "metrics": {name: {"column": "y"} for name in metrics},
        }
    )
    population = Population(network, {covariate: before}, {}, ())
    return SimpleNamespace(assignment=assignment, population=population, outcomes=outcomes, spec=spec)


def design_summary(case):
    return summarise_design(case.assignment.design, case.population, case.spec)


def results_summary(case):
    return summarise_results(case.assignment, case.population, case.outcomes, case.spec)


def record(case):
    """A record that both pages can be rendered from."""
    left_out = {"ties a unit to itself": 412, "an end is not in the units table": 38}
    return {
        "experiment": case.spec.name,
        "design": design_summary(case),
        "results": results_summary(case),
        "accounts": [
            {
                "role": "edges",
                "path": "edges.csv",
                "rows": 14_450,
                "used": 12_000,
                "merged": 2000,
                "left_out": left_out,
            },
            {"role": "units", "path": "users.csv", "rows": 3600, "used": 3600, "merged": 0, "left_out": {}},
        ],
        "notes": [],
        "provenance": {
            "run_id": "5c1e0b7a",
            "started_at": "2026-03-04T07:00:00+01:00",
            "trigger": "on_demand",
            "flow_run_id": None,
            "seed": 7,
            "locked_at": "2026-02-18T09:30:00+00:00",
            "inputs": [{"role": "edges", "path": "edges.csv", "sha256": "0123456789abcdef" * 4}],
            "versions": {"netexp-core": "0.1.0", "numpy": "2.2.0"},
        },
    }


@cache
def usual(kind):
    """The record of `experiment(kind)`. Tests share it, so one that changes it takes a copy."""
    case = experiment(kind)
    return record(case) | {"picture": picture(case.assignment.design)}
