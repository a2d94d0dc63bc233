"""The equations of an exposure regression: its columns side by side, and a first, unweighted fit."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design.plan import Plan
from ..errors import EstimationError
from ..network import Network
from ..regression.least_squares import factor_gram
from .exposures import ExposureModel
from .noise import NoiseModel, fit_noise
from .regressors import Regressors
from .sample import Sample

# Weighting for correlated noise costs about a hundred passes over the ties, so by default it stops at this many.
MOST_TIES_WEIGHTED = 2_000_000
# A free coefficient has this prior, in outcome SDs. It only keeps the equations solvable.
FREE = 1e4


class System(NamedTuple):
    regressors: Regressors
    unit: float  # the outcome's SD
    rows: Floats  # (columns, units): the controls, the regressors, and last the outcome in its SDs
    products: Floats  # rows @ rows.T
    controls: int
    free: Ints  # the columns that are not shrunk
    variance: float  # of the first fit's residuals
    noise: NoiseModel | None  # their correlation along ties, where the plan weights for it


def build_system(sample: Sample, model: ExposureModel, plan: Plan) -> System:
    design, observed = sample.assignment.design, sample.observed
    regressors = Regressors(sample.assignment, model, observed)
    seen = sample.outcome[observed]
    unit = float(seen.std())
    outcome = np.where(observed, (sample.outcome - seen.mean()) / unit, 0)
    controls = [*regressors.controls(), *sample.covariates.values()]
    rows = np.array([*controls, *regressors.columns(), outcome])
    if design.coins.uneven or len(seen) < len(observed):
        rows *= regressors.root_weights
    products = rows @ rows.T
    kept = factor_gram(products[: len(controls), : len(controls)]).kept
    if len(kept) < len(controls):
        used = np.r_[kept, len(controls) : len(rows)]
        rows, products = rows[used], products[np.ix_(used, used)]

    unshrunk = np.flatnonzero([part.doubt is None for part in model.parts] * len(regressors.arms))
    free = np.r_[: len(kept), len(kept) + unshrunk]
    if len(seen) <= len(free):
        raise EstimationError(f"{len(seen)} outcomes are too few to fit {len(free)} terms. Add the missing outcomes.")
    residual = np.zeros(len(rows))
    residual[free], residual[-1] = -free_fit(products, free, len(kept))[0], 1
    variance = max(float(residual @ products @ residual) / (len(seen) - len(free)), 1e-14)
    noise = None
    if weights_for_noise(design.network, plan):
        noise = fit_noise(design.network, (residual @ rows)[:, None], observed.astype(float))
    return System(regressors, unit, rows, products, len(kept), free, variance, noise)


def weights_for_noise(network: Network, plan: Plan) -> bool:
    """Whether the regression is weighted for noise that is correlated along ties."""
    affordable = plan.noise == "auto" and network.edges <= MOST_TIES_WEIGHTED
    return network.edges > 0 and (affordable or plan.noise == "network")


def penalties(spreads: Floats, controls: int, variance: float) -> Floats:
    """What to add to the diagonal of the Gram matrix, for coefficients with these prior SDs."""
    return np.r_[np.zeros(controls), np.maximum(variance / np.maximum(spreads, 1e-9) ** 2, FREE**-2)]


def free_fit(products: Floats, free: Ints, controls: int) -> tuple[Floats, Floats]:
    """The outcome's coefficients on the `free` columns, and their unscaled covariance."""
    barely = penalties(np.full(len(free) - controls, np.inf), controls, 1.0)
    gram = products[np.ix_(free, free)] + np.diag(barely)
    return np.linalg.solve(gram, products[free, -1]), np.linalg.inv(gram)
