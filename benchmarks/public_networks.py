"""The public networks of the calibration runs. They are not part of the project; docs/benchmarks.md credits them."""

import sys
from pathlib import Path

from netexp_registry.population import read_population
from netexp_registry.spec import Spec

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data"
SECTIONS = {
    "cai": {"network": {"edges": "cai/nominations.csv"}, "units": {"table": "cai/households.csv", "id": "id"}},
    "karnataka": {
        "network": {"edges": "karnataka/ties.csv.gz", "source": "src", "target": "dst"},
        "units": {"table": "karnataka/households.csv", "id": "hhid"},
    },
    "facebook": {"network": {"edges": "networks/facebook_combined.txt"}},
    "lastfm": {"network": {"edges": "networks/lastfm_asia_edges.csv"}},
    "twitch": {"network": {"edges": "networks/ENGB_edges.csv"}},
    "condmat": {"network": {"edges": "networks/CA-CondMat.txt"}},
}
LARGE = {"gowalla": {"network": {"edges": "networks/gowalla.txt.gz"}}}


def public_network(name, folder=FOLDER):
    if not folder.is_dir():
        print(f"The public data sets are not in {folder}, so there is nothing to run.")
        sys.exit()
    content = {"name": name, "design": {"spillover": 0.0}, **(SECTIONS | LARGE)[name]}
    return read_population(Spec.model_validate(content, context={"folder": folder})).network
