"""`estimate` beside one statsmodels clustered OLS of the same rows.

    python benchmarks/speed_estimate.py [--units N]

The peer is given its columns ready made, the treated share of neighbours among them. A first call on a design also
builds what later calls reuse, so both are timed.
"""

import argparse
from dataclasses import replace

import numpy as np
import statsmodels.api as sm

import netexp_core as ne
from netexp_core.simulation.graphs import social_network
from timing import best_time


def compare(network, name, labels):
    rng = np.random.default_rng(0)
    assignment = ne.declare_assignment(network, (rng.permutation(labels.max() + 1) % 2)[labels], clusters=labels)
    covariates = {f"x{j}": rng.normal(size=network.units) for j in range(5)}
    share = network.neighbours.mean(assignment.treated)
    outcome = 0.1 * (assignment.treated + share) + covariates["x0"] + rng.normal(size=network.units)
    columns = np.column_stack([np.ones(network.units), assignment.treated, share, *covariates.values()])

    def first_call():
        design = assignment.design
        fresh = replace(design, network=replace(network), coins=replace(design.coins))
        return ne.estimate(replace(assignment, design=fresh), outcome, covariates=covariates)

    peer = best_time(lambda: sm.OLS(outcome, columns).fit(cov_type="cluster", cov_kwds={"groups": labels}).bse)
    first, again = best_time(first_call), best_time(lambda: ne.estimate(assignment, outcome, covariates=covariates))
    print(
        f"{name:9} {labels.max() + 1:>9,} coins: statsmodels {peer:.2f} s; first call {first:.2f} s "
        f"({first / peer:.1f}x); later calls {again:.2f} s ({again / peer:.1f}x)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1_000_000)
    graph = social_network(parser.parse_args().units, degree=23.6)
    print(graph)
    found = ne.cluster(graph, xi=graph.units / 2000).labels
    for case in {"found": found, "merged": found % 40, "bernoulli": graph.rank}.items():
        compare(graph, *case)
