"""`network_tmle` beside one statsmodels logistic fit of the same outcome model, and on a network with a hub.

    python benchmarks/speed_tmle.py [--units N] [CASE ...]

The peer is given the model's columns ready made. Each case runs in a process of its own, whose peak memory includes
building the network and is read before the peer runs.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import statsmodels.api as sm

import netexp_core as ne
from netexp_core.simulation.graphs import social_network
from public_networks import public_network
from timing import best_time, timed


def outcomes(network, treated, rng):
    w, peers = rng.normal(size=network.units), network.neighbours
    return w, -1 + 0.5 * treated + peers.mean(treated) + w + peers.mean(w) + rng.logistic(size=len(w)) > 0


def prepare(case, units):
    rng = np.random.default_rng(0)
    network = public_network("gowalla") if case == "gowalla" else social_network(units, degree=23.6)
    labels = ne.cluster(network, xi=units / 2000).labels if case == "clusters" else network.rank
    treated = (rng.permutation(labels.max() + 1) % 2)[labels]
    w, outcome = outcomes(network, treated, rng)
    options = {"covariates": {"w": w}, "variance": "latent" if case == "gowalla" else "conditional"}
    if case == "flips":
        return (replace(network), treated, outcome), options | {"probability": 0.5}
    return (replace(network), ne.declare_assignment(network, treated, clusters=labels), outcome), options


def run(case, units):
    data, options = prepare("complete" if case == "gowalla" else case, 20_000)
    ne.network_tmle(*data, policy=0.35, **options | {"variance": "latent"})  # loads the compiled code
    data, options = prepare(case, units)
    started = time.process_time()
    estimate, seconds = timed(ne.network_tmle, *data, policy=0.35, **options)
    busy = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    model = ne.fit_policies(*data, **options).study.model
    columns = model.x[:, ne.fit_policies(*data, family="linear", **options).study.model.glm.kept]
    peer = best_time(lambda: sm.Logit(model.y, columns).fit(disp=False), repeats=2)
    return (
        f"{case}: {data[0]}, {columns.shape[1]} columns\n  {estimate}\n"
        f"  {seconds:.1f} s ({busy:.1f} s of CPU) and {peak:.2f} GB; statsmodels {peer:.1f} s ({seconds / peer:.1f}x)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["flips", "complete", "clusters", "gowalla"])
    parser.add_argument("--units", type=int, default=1_000_000)
    arguments = parser.parse_args()
    for name in arguments.cases:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(run, name, arguments.units).result(), flush=True)
