"""Bias and coverage of `network_tmle` for the mean outcome with 35% treated at random.

    python benchmarks/calibrate_tmle.py [--draws N] [--units N] [CASE ...]

The network and its covariate are fixed; treatments and outcomes are redrawn. The truth is the mean of the expected
outcome over 4,000 draws of the policy. The response is concave in the treated share, which no model here has exactly.
"""

import argparse
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

import netexp_core as ne
from netexp_core.simulation.graphs import social_network


@dataclass(frozen=True)
class Case:
    assignment: str
    binary: bool = False
    latent: bool = False
    shared: bool = False  # a shock for each cluster
    policy: float = 0.35
    by_cluster: bool = False
    band: tuple = ()
    options: dict = field(default_factory=dict)


WRONG_OUTCOME, WRONG_EXPOSURE = {"terms": ["(treated)"]}, {"probability": 0.5}
CASES = {
    **{kind: Case(kind) for kind in ("bernoulli", "cluster", "confounded")},
    **{f"{kind}-binary": Case(kind, binary=True) for kind in ("bernoulli", "cluster", "confounded")},
    "cluster-shocks": Case("cluster", shared=True),
    "whole-clusters": Case("tight clusters", by_cluster=True),
    "wrong-outcome": Case("confounded", options=WRONG_OUTCOME),
    "wrong-exposure": Case("confounded", options=WRONG_EXPOSURE),
    "both-wrong": Case("confounded", options=WRONG_OUTCOME | WRONG_EXPOSURE),
    "latent-ignored": Case("bernoulli", latent=True),
    "latent": Case("bernoulli", latent=True, options={"variance": "latent"}),
    "band": Case("bernoulli", band=(0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65)),
    "everyone": Case("bernoulli", policy=1.0),
    "split-clusters": Case("tight clusters"),
    "no-one": Case("confounded", policy=0.0),
}


def simulate(case, network, draws):
    rng, peers, count = np.random.default_rng(0), network.neighbours, network.units
    w = rng.normal(size=count)
    around = peers.mean(w)

    def expected(treated):
        linear = -1 + w + 0.5 * around + treated * (0.5 + 0.2 * w) + np.sqrt(peers.mean(treated))
        return expit(linear) if case.binary else linear

    labels = ne.cluster(network, xi=count / 20).labels if "cluster" in case.assignment else network.rank
    if case.assignment == "cluster":  # 100 groups that follow the ties loosely, so that mixed exposures occur
        labels = np.where(rng.random(count) < 0.5, labels % 100, rng.integers(100, size=count))
    coin = labels if case.by_cluster else np.arange(count)
    truth, *curve = (
        np.mean([expected(1.0 * (rng.random(count)[coin] < share)).mean() for _ in range(4000)])
        for share in (case.policy, *case.band)
    )
    design = ne.declare_assignment(network, labels % 2, clusters=labels).design
    rows = []
    for draw in range(draws):
        if case.assignment == "confounded":
            given = treated = rng.random(count) < expit(-0.3 + 0.7 * w + 0.3 * around)
        else:
            given = design.assign(draw)
            treated = given.treated
        mean, noise, shocks = expected(1.0 * treated), *rng.normal(size=(2, count))
        if case.latent:
            noise = 0.6 * noise + 0.8 * (shocks + peers.total(shocks)) / np.sqrt(1 + peers.degree)
        if case.shared:
            noise += 0.3 * shocks[labels]
        outcome = rng.random(count) < mean if case.binary else mean + noise
        fit = ne.fit_policies(network, given, outcome, covariates={"w": w}, **case.options)
        policy = fit.evaluate(ne.Policy(case.policy, clusters=labels if case.by_cluster else None))
        found = fit.mean(policy)
        errors = found.value - truth, policy.average.initial - truth
        covered = found.low <= truth <= found.high
        if case.band:
            points = zip(fit.rollout(case.band), curve, strict=True)
            covered = all(point.band.low <= true <= point.band.high for point, true in points)
        rows.append((*errors, found.se, (found.high - found.low) / 2, covered))
    rows = np.array(rows)
    bias, model_bias, se, half, covered = rows.mean(axis=0)
    return (
        f"bias {bias:+.4f} (g-computation {model_bias:+.4f}), SD {rows[:, 0].std():.4f}, SE {se:.4f}, "
        f"half-width {half:.4f}, covered {covered:.1%}, {design.coins.count:,} coins cut {design.cut_share:.0%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--units", type=int, default=3000)
    parser.add_argument("--degree", type=float, default=6)
    arguments = parser.parse_args()
    graph = social_network(arguments.units, degree=arguments.degree)
    print(graph, "with largest degree", graph.degree.max())
    for name in arguments.cases:
        print(f"{name:18} {simulate(CASES[name], graph, arguments.draws)}", flush=True)
