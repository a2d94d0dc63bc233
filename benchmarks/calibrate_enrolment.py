"""Coverage of the launch effect among enrolled units, mid-ramp and with arrivals. Usage: [draws]"""

import sys

import numpy as np

import netexp_core as ne

VILLAGES, SIZE, LOCKED, BATCHES = 200, 10, 1500, (1501, 1510, 1700, 2000)
RAMP, HOLDOUT = (0.25, 0.5, 1.0), 0.1
DESIGNS = {
    "no ties": {},
    "no ties, pairs": {"balance": "pairs"},
    "no ties, SoftBlock": {"balance": "softblock"},
    "ties, Bernoulli, exposure": {"method": "bernoulli", "estimator": "exposure"},
    "ties, clusters, exposure": {"method": "cluster", "estimator": "exposure"},
    "ties, clusters, difference": {"method": "cluster", "estimator": "difference"},
}


def calibrate(name, options, draws):
    rng, units = np.random.default_rng(0), VILLAGES * SIZE
    members = rng.permutation(units).reshape(VILLAGES, SIZE)
    village = np.argsort(members.ravel()) // SIZE
    source = np.repeat(np.arange(units), 3)
    near = members[village[source], rng.integers(SIZE, size=len(source))]
    target = np.where(rng.random(len(source)) < 0.15, rng.integers(units, size=len(source)), near)
    ties = ne.Network.from_edges(source, target, ids=np.arange(units)).adjacency
    if name.startswith("ties"):
        options = options | {"spillover": 0.5, "outcome_sd": 1}
    else:
        ties = ties > 1
    networks = {size: ne.Network.from_scipy(ties[:size, :size]) for size in (LOCKED, *BATCHES)}
    age, late = rng.normal(size=units), np.arange(units) >= LOCKED
    baseline = age + rng.normal(size=units) + rng.normal(0, 0.5, VILLAGES)[village] + late
    direct = 1 + 0.3 * age + 0.5 * late
    clusters = village[:LOCKED] if options.get("method") == "cluster" else None
    design = ne.choose_design(networks[LOCKED], covariates={"age": age[:LOCKED]}, clusters=clusters, **options)
    covered = np.zeros((draws, 3))
    for seed in range(draws):
        grown = first = ne.enrol(design, ramp=RAMP, holdout=HOLDOUT, seed=seed)
        for size in BATCHES:
            grown = ne.admit(grown, networks[size], covariates={"age": age[:size]}, seed=[seed, size])
        for column, state in enumerate([first, grown.ramp_to(0.5), grown.ramp_to(1.0)]):
            treated, peers = state.assignment.treated, state.design.network.neighbours
            there = slice(len(treated))
            outcome = baseline[there] + direct[there] * treated + 0.5 * peers.mean(treated.astype(float))
            effect = ne.estimate(state.assignment, outcome, covariates={"age": age[there]})
            truth = (direct[there] + 0.5 * peers.connected)[state.enrolled].mean()
            covered[seed, column] = effect.low <= truth <= effect.high
    print(f"| {name} | {' | '.join(f'{share:.1%}' for share in covered.mean(axis=0))} |", flush=True)


if __name__ == "__main__":
    print("| Design | 25%, no arrivals | 50%, with arrivals | 100%, with arrivals |\n|---|---|---|---|")
    for name, options in DESIGNS.items():
        calibrate(name, options, int(sys.argv[1]) if sys.argv[1:] else 500)
