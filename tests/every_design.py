"""One of every kind of design, on the same people."""

import numpy as np

import netexp_core as ne
from worlds import village_network

UNEVEN = {"control": 0.5, "a": 0.3, "b": 0.2}
BY_UNIT = {"spillover": 0, "method": "bernoulli"}
BY_VILLAGE = {"spillover": 0.5, "method": "cluster", "clusters": "village"}
SETTINGS = {
    "complete": BY_UNIT,
    "three unequal arms": BY_UNIT | {"arms": UNEVEN},
    "blocked": BY_UNIT | {"blocks": "district"},
    "pairs": BY_UNIT | {"balance": "pairs"},
    "matched sets of three arms": BY_UNIT | {"balance": "pairs", "arms": UNEVEN},
    "rerandomised": BY_UNIT | {"balance": "rerandomise"},
    "softblock": BY_UNIT | {"balance": "softblock"},
    "softblock tree": BY_UNIT | {"balance": "softblock-tree"},
    "greedy neighbours": BY_UNIT | {"balance": "greedy-neighbours"},
    "bernoulli with spillover": BY_UNIT | {"spillover": 0.5, "estimator": "exposure"},
    "softblock with spillover": BY_UNIT | {"spillover": 0.5, "estimator": "exposure", "balance": "softblock"},
    "found clusters": {"spillover": 0.5, "method": "cluster"},
    "villages": BY_VILLAGE | {"balance": "none"},
    "matched villages": BY_VILLAGE,
    "paired villages": BY_VILLAGE | {"balance": "pairs"},
    "rerandomised villages": BY_VILLAGE | {"balance": "rerandomise"},
    "villages in districts, unequal arms": BY_VILLAGE | {"blocks": "district", "arms": UNEVEN},
    "saturation": BY_VILLAGE | {"method": "saturation", "saturations": [0, 0.25, 0.75, 1]},
    "partial saturation": BY_VILLAGE | {"method": "saturation", "saturations": [0.2, 0.8]},
    "mixed": BY_VILLAGE | {"method": "mixed"},
}

NETWORK, VILLAGE = village_network(villages=60, size=10, leak=0.1)
_rng = np.random.default_rng(7)
COLUMNS = {
    "village": VILLAGE,
    "district": VILLAGE // 20,
    "age": _rng.normal(size=600) + _rng.normal(size=60)[VILLAGE],
    "kind": _rng.choice(["farm", "shop", "other"], 600),
}


def make(name, order=None):
    """The named design, with the units listed in this order."""
    order = np.arange(600) if order is None else order
    network = ne.Network.from_edges(*NETWORK.adjacency.nonzero(), ids=order)
    settings = {key: COLUMNS[v][order] if key in ("clusters", "blocks") else v for key, v in SETTINGS[name].items()}
    return ne.choose_design(network, covariates={key: COLUMNS[key][order] for key in ("age", "kind")}, **settings)
