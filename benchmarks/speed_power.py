"""`power` beside cluster-experiments' simulated power for clustered OLS, each with one covariate.

    python benchmarks/speed_power.py [--units N] [--clusters K] [--draws D]

Both get the same baseline, covariate and clusters. The first row is the like-for-like one. The others add ties, which
the peer cannot model; the exposure regression is timed on fewer draws and scaled up.
"""

import argparse
import time

import numpy as np
import pandas as pd
from cluster_experiments import ClusteredOLSAnalysis, ClusteredSplitter, ConstantPerturbator, PowerAnalysis

import netexp_core as ne
from timing import timed

EFFECT = 0.1


def with_cpu(function, *arguments, **options):
    started = time.process_time()
    return *timed(function, *arguments, **options), time.process_time() - started


def main(units, clusters, draws):
    rng, labels = np.random.default_rng(0), np.arange(units) * clusters // units
    before = rng.normal(size=units)
    baseline = before + 0.25 * rng.normal(size=clusters)[labels] + rng.normal(size=units)
    peer = PowerAnalysis(
        perturbator=ConstantPerturbator(),
        splitter=ClusteredSplitter(cluster_cols=["cluster"]),
        analysis=ClusteredOLSAnalysis(cluster_cols=["cluster"], covariates=["before"]),
        n_simulations=draws,
        seed=0,
    )
    table = pd.DataFrame({"cluster": labels, "before": before, "target": baseline})
    found, peer_wall, peer_cpu = with_cpu(peer.power_analysis, table, average_effect=EFFECT)
    print(f"{'cluster-experiments':26} power {found:.3f}; {peer_wall:6.2f} s, CPU {peer_cpu:6.2f} s")

    ties = ne.block_model(np.bincount(labels), inside=8, outside=2)
    cases = {
        "no ties": (ne.Network.without_ties(np.arange(units)), "difference", draws, baseline),
        "ties, difference": (ties, "difference", draws, baseline),
        "ties, simulated baselines": (ties, "difference", draws, None),
        "ties, exposure regression": (ties, "exposure", max(draws // 10, 10), baseline),
    }
    for name, (network, estimator, count, untreated) in cases.items():
        design = ne.choose_design(network, spillover=0.05, method="cluster", clusters=labels, estimator=estimator)
        given = {"baseline": untreated, "covariates": {"before": before}}
        ne.power(design, EFFECT, 10, **given)  # loads the compiled code
        result, wall, cpu = with_cpu(ne.power, design, EFFECT, count, **given)
        wall, cpu = wall * draws / count, cpu * draws / count
        print(
            f"{name:26} power {result.power:.3f}; {wall:6.2f} s, CPU {cpu:6.2f} s: "
            f"{peer_wall / wall:.2f}x as fast, {peer_cpu / cpu:.2f}x by CPU"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=20_000)
    parser.add_argument("--clusters", type=int, default=200)
    parser.add_argument("--draws", type=int, default=500)
    main(**vars(parser.parse_args()))
