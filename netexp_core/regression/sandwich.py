"""The variance of a contrast under each `vcov`. A contrast enters as `rows`: its weight on each row's outcome."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..labels import encode
from .fixed_effects import absorb
from .powers import SINGULAR
from .projection import CHEAP_CELLS, Projection
from .rows import cluster_dots

UNCLUSTERED = ("classical", "HC1", "HC2", "HC3")
CLUSTERED = ("CR0", "CR1", "CR2", "CR3")
NEEDS_LEVERAGE = ("HC2", "HC3", "CR2", "CR3")
# A contrast rests on one cluster when more than this share of its squared weights is seen by no other.
UNSEEN = 1e-12
# With large crossed fixed effects, the heaviest cluster is left out to see, if it carries this share of the weights.
SUSPECT = 0.01


class Sandwich(NamedTuple):
    scores: Floats  # one for each cluster; their squares add up to the variance
    corrected: Floats  # each residual's weight in its cluster's score


def sandwich(model: Projection, rows: Floats, vcov: str) -> Sandwich:
    """The scores of a robust `vcov`. Under CR3 a score is the scaled change from leaving the cluster out."""
    n, groups, residuals = len(rows), model.groups, model.residuals
    if vcov == "HC1":
        rows = rows * np.sqrt(n / (n - model.parameters))
    elif vcov in ("HC2", "HC3"):
        free = 1 - model.hat.leverage
        free[free < SINGULAR] = np.inf
        rows = rows / (np.sqrt(free) if vcov == "HC2" else free)
    elif vcov == "CR1":
        rows = rows * np.sqrt(cr1_factor(model))
    elif vcov == "CR2":
        if model.root is not None:
            rows, residuals = rows * model.root, residuals / model.root
        rows = model.cr2_hat.power(rows, -0.5)[0]
    elif vcov == "CR3":
        rows = model.hat.power(rows, -1.0)[0] * np.sqrt((groups - 1) / groups)
    return Sandwich(cluster_dots(rows, residuals, model.starts), rows)


def classical_se(model: Projection, rows: Floats) -> float:
    return float(np.sqrt(rows @ rows * (model.residuals @ model.residuals) / (len(rows) - model.parameters)))


def deletion_changes(model: Projection, rows: Floats) -> Floats:
    """How the contrast would change if each cluster were left out."""
    return -sandwich(model, rows, "CR3").scores * np.sqrt(model.groups / (model.groups - 1))


def cr1_factor(model: Projection) -> float:
    n = len(model.residuals)
    return model.groups / (model.groups - 1) * (n - 1) / (n - model.unnested_parameters)


def sole_support(model: Projection, rows: Floats, vcov: str) -> int | None:
    """A cluster without which the contrast could not be estimated, if there is one.

    Its residuals are then forced to cancel, so no sandwich sees its noise.
    """
    if vcov not in NEEDS_LEVERAGE and not (model.split.feasible and model.split.cells <= CHEAP_CELLS):
        return _sole_support_by_refit(model, rows)
    hat = model.hat
    suspects = np.flatnonzero(hat.cluster_leverage > 1 - SINGULAR)
    if not len(suspects):
        return None
    lost = hat.power(rows, -1.0, suspects)[1]
    return int(lost.argmax()) if lost.max() > UNSEEN * (rows @ rows) else None


def _sole_support_by_refit(model: Projection, rows: Floats) -> int | None:
    shares = cluster_dots(rows, rows, model.starts)
    heaviest = int(shares.argmax())
    if shares[heaviest] < SUSPECT * shares.sum():
        return None
    others = model.membership != heaviest
    basis, root = model.basis[others], None if model.root is None else model.root[others]
    absorb(basis, [encode(factor[others]).codes for factor in model.factors], root)
    values, vectors = np.linalg.eigh(basis.T @ basis)
    unseen = rows @ model.basis @ vectors[:, values < SINGULAR]
    return heaviest if unseen @ unseen > UNSEEN * shares.sum() else None
