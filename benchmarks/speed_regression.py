"""Clustered regression beside statsmodels, pyfixest and wildboottest, from one data frame in one run.

    pip install -e ".[bench]"
    python benchmarks/speed_regression.py [--rows N] [--only sandwich|jackknife|bootstrap|fixed-effects]

Each time is the best of `--repeats`, after a small run that compiles everything. Slow peers run once. The answers
are compared wherever both sides compute the same thing.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pyfixest
import statsmodels.formula.api as smf
from wildboottest.wildboottest import wildboottest

import netexp_core as ne

FORMULA = "y ~ treated + x1 + x2 + x3 + x4 + x5"


def simulate(rows, clusters):
    rng = np.random.default_rng(0)
    group = rng.permutation(rows) % clusters
    table = pd.DataFrame({f"x{j}": rng.normal(size=rows) for j in range(1, 6)})
    table["y"] = table["x1"] + rng.normal(size=clusters)[group] + rng.normal(size=rows)
    person = group + clusters * rng.integers(max(rows // 10 // clusters, 1), size=rows)
    year, shop = rng.integers(20, size=rows), rng.integers(rows // 100, size=rows)
    return table.assign(group=group, treated=group % 2, person=person, year=year, shop=shop)


def ours(table, vcov, formula=FORMULA, term="treated"):
    return ne.regress(table, formula, cluster="group", vcov=vcov)[term].se


def with_statsmodels(table):
    return smf.ols(FORMULA, table).fit(cov_type="cluster", cov_kwds={"groups": table["group"]}).bse["treated"]


def with_pyfixest(table, vcov="CRV1", formula=FORMULA, term="treated"):
    return pyfixest.feols(formula, table, vcov={vcov: "group"}, fixef_rm="none").se()[term]


def our_bootstrap(table):
    return ne.wild_bootstrap(ne.regress(table, FORMULA, cluster="group"), "treated", draws=9999).p_value


def with_wildboottest(table):
    found = wildboottest(smf.ols(FORMULA, table), param="treated", cluster=table["group"], B=9999, seed=1, show=False)
    return found["p-value"].iloc[0]


def timed(function, table, repeats):
    """The least time in seconds, and the answer."""
    function(simulate(2_000, 20))
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        answer = function(table)
        best = min(best, time.perf_counter() - start)
    return best, answer


def peak_megabytes(function, table):
    tracemalloc.start()
    function(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare(label, function, table, repeats, peer_name, peer, tolerance=None):
    seconds, answer = timed(function, table, repeats)
    if tolerance is not None:
        np.testing.assert_allclose(answer, peer[1], **tolerance)
    print(
        f"{label:<42}{seconds:7.3f} s{peak_megabytes(function, table):6.0f} MB   "
        f"{peer_name:<18}{peer[0]:8.3f} s{peer[0] / seconds:8.1f}x",
        flush=True,
    )


def sandwich(rows, repeats):
    for clusters in (20, 1_000, rows // 10, rows):
        table = simulate(rows, clusters)
        peers = {"statsmodels CR1": with_statsmodels, "pyfixest CR1": with_pyfixest}
        faster = min(((name, timed(peer, table, repeats)) for name, peer in peers.items()), key=lambda item: item[1])
        compare(f"CR1, {clusters:,} clusters", partial(ours, vcov="CR1"), table, repeats, *faster, {"rtol": 1e-8})
        compare(f"CR2 with df, {clusters:,} clusters", partial(ours, vcov="CR2"), table, repeats, *faster)


def jackknife(rows, repeats):
    table = simulate(rows, 1_000)
    peer = timed(partial(with_pyfixest, vcov="CRV3"), table, 1)
    # pyfixest's small-sample factor differs from the jackknife's by about 1/G.
    compare("CR3, 1,000 clusters", partial(ours, vcov="CR3"), table, repeats, "pyfixest CR3", peer, {"rtol": 2e-3})


def bootstrap(rows, repeats):
    table = simulate(rows, 1_000)
    peer = timed(with_wildboottest, table, 1)
    compare("9,999 draws, 1,000 clusters", our_bootstrap, table, repeats, "wildboottest", peer, {"atol": 0.03})


def fixed_effects(rows, repeats):
    table = simulate(rows, 1_000)
    for absorbed, kinds in [("person", "CR1 CR2"), ("person + year", "CR1 CR2"), ("person + shop", "CR1")]:
        model = {"formula": f"y ~ x1 + x2 + x3 + x4 + x5 | {absorbed}", "term": "x1"}
        peer = timed(partial(with_pyfixest, **model), table, repeats)
        for vcov in kinds.split():
            function, tolerance = partial(ours, vcov=vcov, **model), {"rtol": 1e-5} if vcov == "CR1" else None
            compare(f"{vcov}, absorbing {absorbed}", function, table, repeats, "pyfixest CR1", peer, tolerance)


def main():
    parts = {"sandwich": sandwich, "jackknife": jackknife, "bootstrap": bootstrap, "fixed-effects": fixed_effects}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options.rows, options.repeats)


if __name__ == "__main__":
    main()
