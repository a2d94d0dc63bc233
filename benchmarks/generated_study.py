"""A finished experiment's files, of any size."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import netexp_core as ne

SPEC = """name = "study"

[network]
edges = "edges.csv"

[units]
table = "units.csv"
id = "id"
covariates = ["before", "age", "country"]

[design]
spillover = 0.1
seed = 1
{design}

[outcomes]
table = "outcomes.csv"
id = "id"

[metrics.spend]
column = "spend"
{extra}
"""


def write_study(folder, units, seed=5):
    """The outcomes ignore the arms, which makes no difference to the time."""
    network, rng = ne.social_network(units, degree=23.6, seed=seed), np.random.default_rng(seed)
    world, (source, target) = ne.simulate_outcomes(network, direct=0, spillover=0), network.adjacency.nonzero()
    once = source < target
    kind = np.array(["friend", "colleague"])[rng.integers(2, size=once.sum())]
    pd.DataFrame({"a": source[once], "b": target[once], "kind": kind}).to_csv(folder / "edges.csv", index=False)
    table = pd.DataFrame({"id": range(units), "before": world.before, "age": rng.integers(18, 80, units)})
    table = table.assign(country=rng.choice(list("ABCDE"), units), given=rng.integers(2, size=units))
    table.to_csv(folder / "units.csv", index=False)
    table[["id"]].assign(spend=world.baseline).to_csv(folder / "outcomes.csv", index=False)


if __name__ == "__main__":
    write_study(Path(), int(sys.argv[1]))
