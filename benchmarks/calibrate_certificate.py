"""The certified gap, and every method's objective, on single Karnataka villages.

    python benchmarks/calibrate_certificate.py [DATA_FOLDER]

The villages are the ten with the lowest numbers, with all their households and all kinds of tie.
"""

import argparse
from pathlib import Path

import pandas as pd

import netexp_core as ne

XI = 3.29
VILLAGES = 10
METHODS = {
    "search": {},
    "sdp": {"method": "sdp"},
    "sdp, trace": {"method": "sdp", "form": "trace"},
    "louvain": {"method": "louvain"},
    "3-net": {"method": "3-net"},
    "spectral": {"method": "spectral"},
}


def measure(network):
    row = {"units": network.units} | {name: ne.cluster(network, XI, **how).objective for name, how in METHODS.items()}
    bounds = {effort: ne.lower_bound(network, XI, effort=effort) for effort in ("full", "quick")}
    return row | {"bound": bounds["full"]} | {f"{name} gap": 1 - low / row["search"] for name, low in bounds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    folder = parser.parse_args().data / "karnataka"
    if not folder.is_dir():
        print(f"The Karnataka data are not in {folder}, so there is nothing to measure.")
        return
    households, ties = pd.read_csv(folder / "households.csv"), pd.read_csv(folder / "ties.csv.gz")
    rows = {}
    for village in sorted(set(households.village))[:VILLAGES]:
        own = ties[ties.village == village]
        rows[village] = measure(
            ne.Network.from_edges(own.src, own.dst, ids=households.hhid[households.village == village])
        )
    table = pd.DataFrame.from_dict(rows, orient="index")
    table.loc["median"] = table.median()
    print(f"Objectives at xi = {XI}. A gap is 1 - bound / search.")
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
