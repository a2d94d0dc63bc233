"""SoftBlock beside complete randomisation: error, coverage, and the error of unit-level effects.

    python benchmarks/calibrate_softblock.py [--draws N] [--units N] [--noise SD]

Two covariates are uniform on a square, and the outcome is a smooth wave of them plus noise. The effect is constant,
or grows with distance from the centre. Every design gets Lin's adjustment. Every tenth draw has new units, and the
truth is their own average effect.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import netexp_core as ne
from netexp_core.design.coins import Coins


def designs(covariates):
    made = {variant: ne.softblock(covariates, variant=variant) for variant in ("subtrees", "tree", "neighbours")}
    units = made["tree"].network.units
    one_block = Coins(np.arange(units), np.zeros(units, dtype=int), np.full((1, 2), 0.5))
    return {"complete": replace(made["tree"], coins=one_block, scheme="complete"), **made}


def trials(units, draws, noise):
    for draw in range(draws):
        if draw % 10 == 0:
            rng = np.random.default_rng([1, draw])
            first, second = rng.uniform(-1, 1, size=(2, units))
            baseline = np.sin(3 * first) + np.cos(3 * second) + 2 * first * second + noise * rng.normal(size=units)
            effects = {"constant": np.ones(units), "radial": 3 * np.hypot(first, second)}
            candidates = designs({"first": first, "second": second})
        for name, design in candidates.items():
            assignment = design.assign(draw)
            for shape, effect in effects.items():
                outcome, truth = baseline + effect * assignment.treated, effect.mean()
                found = ne.estimate(assignment, outcome)
                by_unit = np.mean((ne.unit_effects(assignment, outcome) - effect) ** 2)
                half = ne.segment_effects(assignment, outcome, first > 0)["True"]
                covered = found.low <= truth <= found.high, half.low <= effect[first > 0].mean() <= half.high
                yield shape, name, (found.value - truth) ** 2, by_unit, *covered


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--units", type=int, default=2000)
    parser.add_argument("--noise", type=float, default=0.3)
    columns = ["effect", "design", "mse", "unit mse", "coverage", "segment coverage"]
    table = pd.DataFrame(trials(**vars(parser.parse_args())), columns=columns)
    means = table.groupby(["effect", "design"], sort=False).mean()
    means[["mse", "unit mse"]] /= means.xs("complete", level="design")[["mse", "unit mse"]]
    print(means.round(3).to_string())
