"""The quick detectable effect beside the simulated one, and the power that the simulated one really has.

python benchmarks/calibrate_power.py [--draws D]
"""

import argparse

import numpy as np

import netexp_core as ne

UNITS = 2_000


def designs():
    rng, alone = np.random.default_rng(0), ne.Network.without_ties(np.arange(UNITS))
    villages, covariates = np.arange(UNITS) // 50, {"x": rng.normal(size=UNITS)}
    yield "no ties", ne.choose_design(alone)
    yield "no ties, SoftBlock", ne.softblock(covariates, seed=0)
    yield "no ties, 40 clusters", ne.choose_design(alone, clusters=villages)
    yield "no ties, 10 clusters", ne.choose_design(alone, clusters=villages // 4)
    yield "no ties, mixed", ne.choose_design(alone, clusters=villages, method="mixed")
    networks = {
        "Erdos-Renyi": ne.erdos_renyi(UNITS),
        "Watts-Strogatz": ne.watts_strogatz(UNITS),
        "geometric": ne.geometric(UNITS),
        "social": ne.social_network(UNITS),
    }
    for name, network in networks.items():
        for method, spillover in [("bernoulli", 0.03), ("bernoulli", 0.3), ("cluster", 0.3), ("cluster", 1.0)]:
            yield f"{name}, {method}, {spillover}", ne.choose_design(network, spillover=spillover, method=method)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    for name, design in designs():
        quick, found = ne.detectable_effect(design), ne.power(design, draws=draws)
        again = ne.power(design, found.mde, draws, seed=1)
        print(
            f"{name:32} {design.plan.estimator:10} quick {quick:.3f}; simulated from 0.1 {found.mde:.3f}, which has "
            f"power {again.power:.2f} and gives {again.mde:.3f}; ratio {quick / again.mde:.2f}",
            flush=True,
        )
