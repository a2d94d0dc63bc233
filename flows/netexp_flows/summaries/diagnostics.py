"""The cluster diagnostics as plain values."""

from dataclasses import replace

import numpy as np

import netexp_core as ne
from netexp_core.arrays import Array
from netexp_core.interference.difference import arm_column, fit_difference
from netexp_core.interference.sample import Sample

from .sections import Summary


def diagnostics(sample: Sample, named: Array | None) -> Summary:
    """For the first treatment, with the user's own names for the clusters if `named` gives each unit's."""
    design = sample.assignment.design
    labels = np.arange(design.coins.count) if named is None else named[np.unique(design.clusters, True)[1]]
    fit = replace(fit_difference(sample, use_blocks=False), cluster_labels=labels)
    found = ne.diagnose(fit, {arm_column(design, 1): 1.0})
    fits = {name: getattr(found, name) for name in ("pooled", "clustered", "fixed_effects")}
    return vars(found) | {
        "arm": design.arms[1],
        "influential": [vars(cluster) | {"label": str(cluster.label)} for cluster in found.influential],
        **{name: fit and fit.to_dict() for name, fit in fits.items()},
    }
