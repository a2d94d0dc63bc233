"""What matching clusters gains over strata by size alone, both adjusted for the same covariate.

    python benchmarks/calibrate_matching.py

Villages have lognormal sizes and a baseline that varies between them. Their outcome is either linear in the baseline,
which leaves matching nothing to find, or bends with it and with size.
"""

import numpy as np

import netexp_core as ne

POPULATIONS, DRAWS = 40, 25


def errors(villages, bend, balance):
    for seed in range(POPULATIONS):
        rng = np.random.default_rng(seed)
        sizes = np.ceil(rng.lognormal(3, 0.5, villages)).astype(int)
        village, level = np.repeat(np.arange(villages), sizes), rng.normal(size=villages)
        covariates = {"before": level[village] + rng.normal(size=len(village))}
        shared = bend * (np.abs(level) + np.log(sizes)) + 0.3 * rng.normal(size=villages)
        baseline = covariates["before"] + shared[village] + rng.normal(size=len(village))
        units = ne.Network.without_ties(range(len(village)))
        design = ne.choose_design(units, clusters=village, covariates=covariates, balance=balance)
        for draw in range(DRAWS):
            effect = ne.estimate(design.assign(draw), baseline, covariates=covariates)
            yield effect.value**2, effect.high - effect.low, effect.low <= 0 <= effect.high


if __name__ == "__main__":
    print("villages  outcome  MSE ratio  width ratio  coverage")
    for count in (24, 60, 200):
        for name, size in {"linear": 0.0, "bent": 0.7}.items():
            plain, matched = (np.mean(list(errors(count, size, how)), axis=0) for how in ("none", "auto"))
            print(
                f"{count:8}  {name:7}  {matched[0] / plain[0]:9.2f}  {matched[1] / plain[1]:11.2f}  {matched[2]:8.1%}"
            )
