"""`netexp run --direct`, from files to report, beside the igraph, pandas and statsmodels script that it replaces.

    python benchmarks/speed_pipeline.py [--units N]

The script reads the same files, finds Louvain clusters, randomises them, and fits one clustered regression.
"""

import argparse
import tempfile
from pathlib import Path

import generated_study
from generated_study import SPEC
from timing import in_subprocess

SCRIPT = """
import igraph, numpy as np, pandas as pd, statsmodels.formula.api as smf

edges, table = pd.read_csv("edges.csv"), pd.read_csv("units.csv")
ends = pd.Index(table["id"]).get_indexer(edges[["a", "b"]].to_numpy().ravel()).reshape(-1, 2)
table["cluster"] = igraph.Graph(len(table), ends).community_multilevel().membership
table["arm"] = np.random.default_rng(1).permutation(table["cluster"].max() + 1)[table["cluster"]] % 2
table[["id", "cluster", "arm"]].to_csv("arms.csv", index=False)
table = table.merge(pd.read_csv("outcomes.csv"), on="id")
model = smf.ols("spend ~ arm + before + age + country", table)
fit = model.fit(cov_type="cluster", cov_kwds={"groups": table["cluster"]})
open("report.html", "w").write(fit.summary().as_html())
"""


def compare(units):
    with tempfile.TemporaryDirectory() as folder:
        in_subprocess(generated_study.__file__, units, folder=folder)
        Path(folder, "spec.toml").write_text(SPEC.format(design="", extra=""))
        ours = in_subprocess("-m", "netexp_flows", "run", "spec.toml", "--direct", "--home", "home", folder=folder)
        theirs = in_subprocess("-c", SCRIPT, folder=folder)
    print(
        f"{units:>9,} units: netexp {ours[0]:.1f} s, {ours[1]:.2f} GB; script {theirs[0]:.1f} s, {theirs[1]:.2f} GB; "
        f"ratio {ours[0] / theirs[0]:.2f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=1_000_000)
    for size in (20_000, parser.parse_args().units):  # the first also compiles
        compare(size)
