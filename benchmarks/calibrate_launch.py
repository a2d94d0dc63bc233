"""Error and coverage of the launch effect on public networks, beside Louvain clusters and a difference in means.

    python benchmarks/calibrate_launch.py [--draws N] [NETWORK ...]

The direct effect and the spillover are each 30 / sqrt(units) SDs, so that networks of different sizes are comparable.
Errors are in multiples of that size. Every tenth draw has a new baseline.
"""

import argparse

import networkx as nx
import numpy as np
import pandas as pd

import netexp_core as ne
from netexp_core.simulation.outcomes import SHAPES, simulate_outcomes
from public_networks import SECTIONS, public_network


def louvain_design(network):
    labels = np.empty(network.units, dtype=int)
    for label, members in enumerate(nx.community.louvain_communities(nx.Graph(network.adjacency), seed=0)):
        labels[list(members)] = label
    return ne.choose_design(network, spillover=0, clusters=labels, method="cluster")


def trials(name, draws):
    network = public_network(name)
    size = 30 / np.sqrt(network.units)
    before = simulate_outcomes(network, direct=0, spillover=0).before
    pipelines = {
        "netexp": (ne.choose_design(network, spillover=size, covariates={"before": before}), ne.estimate),
        "louvain": (louvain_design(network), ne.difference_in_means),
    }
    for shape in SHAPES:
        for draw in range(draws):
            if draw % 10 == 0:
                model = simulate_outcomes(network, direct=size, spillover=size, shape=shape, seed=draw)
                truth = model.launch_effect
            for pipeline, (design, estimator) in pipelines.items():
                assignment = design.assign(draw)
                effect = estimator(assignment, model.respond(assignment.treated), covariates={"before": model.before})
                squared = ((effect.value - truth) / size) ** 2
                yield name, shape, pipeline, squared, effect.low <= truth <= effect.high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(SECTIONS))
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    rows = [row for name in arguments.networks for row in trials(name, arguments.draws)]
    table = pd.DataFrame(rows, columns=["network", "shape", "pipeline", "squared", "covered"])
    cells = table.groupby(["shape", "pipeline", "network"], sort=False).mean()
    summary = cells.groupby(["shape", "pipeline"], sort=False).agg(
        rmse=("squared", lambda squared: np.exp(np.log(squared).mean() / 2)),
        coverage=("covered", "mean"),
        lowest=("covered", "min"),
    )
    print(summary.unstack().round(3).to_string())
