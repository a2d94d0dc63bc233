"""Every feature's time and peak memory, through Python, `--direct` and Prefect, at two sizes ten times apart.

    python benchmarks/speed_breadth.py [--units SMALL LARGE] [--only python|commands]

Python calls are timed at their second call, without building their inputs, and their memory is what they allocate.
Each command is a process of its own, from the files to the report.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import generated_study
from generated_study import SPEC
from timing import in_subprocess

PREPARE = """
import sys, time, numpy as np, pandas as pd, netexp_core as ne
edges, table = pd.read_csv("edges.csv"), pd.read_csv("units.csv").merge(pd.read_csv("outcomes.csv"))
network = ne.Network.from_edges(edges["a"], edges["b"], ids=table["id"])
layered = ne.Network.from_edges(edges["a"], edges["b"], ids=table["id"], layer=edges["kind"])
x, y = {name: table[name].to_numpy() for name in ("before", "age", "country")}, table["spend"].to_numpy()
table["cluster"] = ne.cluster(network, 100).labels
design = ne.choose_design(network, spillover=0.3, covariates=x, clusters=table["cluster"].to_numpy(), method="cluster")
draw, by_unit = design.assign(1), ne.declare_assignment(layered, table["given"].to_numpy())
"""
CALLS = {
    "from_edges": 'ne.Network.from_edges(edges["a"], edges["b"])',
    "cluster": "ne.cluster(network, 30)",
    "lower_bound, quick": 'ne.lower_bound(network, 30, effort="quick")',
    "choose_design": "ne.choose_design(network, spillover=0.3, covariates=x)",
    "softblock": "ne.softblock(x).assign(0)",
    "enrol": "ne.enrol(design, ramp=(0.5, 1.0), seed=0)",
    "estimate": "ne.estimate(draw, y, covariates=x)",
    "analyse_ratio": 'ne.analyse_ratio(draw, y, x["age"]).launch()',
    "select_peer_sets": "ne.select_peer_sets(by_unit, y)[0].effect",
    "segment_effects": 'ne.segment_effects(draw, y, "country", covariates=x)',
    "unit_effects": "ne.unit_effects(by_unit, y, x)",
    "hajek": "ne.hajek(draw, y, share=0.6)",
    "randomisation tests": "ne.no_effect_test(draw, y), ne.no_spillover_test(draw, y)",
    "regress, bootstrap": 'ne.wild_bootstrap(ne.regress(table, "spend ~ given + age", cluster="cluster"), "given")',
    "network_tmle": 'ne.network_tmle(network, table["given"].to_numpy(), y, covariates=x, policy=0.4)',
    "moran_test": "ne.moran_test(network, y)",
    "power, 20 draws": "ne.power(design, draws=20)",
}
TIME_CALLS = """
for name, call in {calls!r}.items():
    eval(call)
    tracemalloc.start()
    started = time.perf_counter()
    eval(call)
    seconds, peak = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{{name:24}}{{network.units:>10,}}{{seconds:>9.2f}} s{{peak / 1e6:>8.0f}} MB", file=sys.stderr)
"""
# A command, and what its spec adds under [design] and at the end.
COMMANDS = {
    "default run": ("run", "", ""),
    "every analysis": (
        "run",
        "",
        '[analysis]\nsegments = ["country"]\nconditions = 0.6\nunit_effects = true\n[policies.half]\nshare = 0.5',
    ),
    "softblock, ramp": ("run", 'method = "bernoulli"\nbalance = "softblock"', "[enrolment]\nramp = [0.5, 1.0]"),
    "observational": ("run", 'assigned = "given"\nobservational = true', ""),
}


def time_commands(folder, units):
    for name, (command, design, extra) in COMMANDS.items():
        Path(folder, "spec.toml").write_text(SPEC.format(design=design, extra=extra))
        cells = []
        for options in (["--direct"], []):
            shutil.rmtree(Path(folder, "home"), ignore_errors=True)
            arguments = "-m", "netexp_flows", command, "spec.toml", "--home", "home", *options
            cells.append("{:>9.1f} s{:>6.2f} GB".format(*in_subprocess(*arguments, folder=folder)))
        print(f"{name:24}{units:>10,}  direct{cells[0]}   Prefect{cells[1]}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, nargs="+", default=[5_000, 50_000])
    parser.add_argument("--only", choices=["python", "commands"])
    settings = parser.parse_args()
    for size in settings.units:
        with tempfile.TemporaryDirectory() as scratch:
            in_subprocess(generated_study.__file__, size, folder=scratch)
            if settings.only != "commands":
                in_subprocess("-c", "import tracemalloc" + PREPARE + TIME_CALLS.format(calls=CALLS), folder=scratch)
            if settings.only != "python":
                time_commands(scratch, size)
