"""Weighted linear and logistic regression, with an offset."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

from ..arrays import Floats, Ints
from ..errors import InputError, check_choice
from .least_squares import BATCH_PRODUCTS, factor_gram

Family = Literal["linear", "logistic"]
MOST_STEPS = 40
SETTLED = 1e-9  # the share of the deviance that a further step could remove


@dataclass(frozen=True, eq=False)
class Glm:
    """A fitted model. `coefficients` and `inverse` cover the columns in `kept`, which the earlier ones do not span.

    `inverse` is that of the information X'WX. For a linear model, multiply it by the residual variance.
    """

    family: Family
    coefficients: Floats
    kept: Ints
    inverse: Floats

    def linear(self, x: Floats) -> Floats:
        """The linear predictor of (rows, columns) values, with every column that the fit was given."""
        spread = np.zeros(x.shape[1])
        spread[self.kept] = self.coefficients
        return x @ spread

    def predict(self, x: Floats, offset: Floats | float = 0.0) -> Floats:
        """The fitted mean."""
        return mean_of(self.family, self.linear(x) + offset)


def mean_of(family: Family, linear: Floats) -> Floats:
    return expit(linear) if family == "logistic" else linear


def slope_of(family: Family, mean: Floats) -> Floats:
    """How fast the mean changes with the linear predictor."""
    return mean * (1 - mean) if family == "logistic" else np.ones_like(mean)


def row_batches(x: Floats) -> list[slice]:
    """Slices of rows that stay in the cache, and whose products stay on one thread."""
    size = max(BATCH_PRODUCTS // (x.shape[1] ** 2 + 1), 256)
    return [slice(start, start + size) for start in range(0, len(x), size)]


def weighted_gram(x: Floats, weights: Floats) -> Floats:
    """X'WX, without a weighted copy of X."""
    gram = np.zeros((x.shape[1], x.shape[1]))
    for rows in row_batches(x):
        gram += (x[rows].T * weights[rows]) @ x[rows]
    return gram


def fit_glm(
    x: Floats, y: Floats, *, family: Family, weights: Floats | None = None, offset: Floats | None = None
) -> Glm:
    """Maximum likelihood for (rows, columns) `x`, which brings its own intercept. A logistic `y` lies in [0, 1].

    Where a column separates the outcomes, its coefficient is large but finite and the fitted means are near 0 or 1.
    """
    check_choice("family", family, ("linear", "logistic"))
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    linear = np.zeros(len(y)) if offset is None else np.asarray(offset, dtype=float)
    if family == "logistic" and not ((y >= 0) & (y <= 1)).all():
        raise InputError("A logistic regression needs outcomes between 0 and 1. Rescale them, or use a linear one.")
    factor = factor_gram(weighted_gram(x, weights))
    kept, inverse = factor.kept, factor.inverse
    if len(kept) < x.shape[1]:
        x = x[:, kept]
    if family == "linear":
        coefficients: Floats = inverse @ ((weights * (y - linear)) @ x)
        coefficients += inverse @ ((weights * (y - linear - x @ coefficients)) @ x)  # recovers what rounding lost
        return Glm(family, coefficients, kept, inverse)
    coefficients, inverse = _newton(x, y, weights, linear, factor.whitener)
    return Glm(family, coefficients, kept, inverse)


def _newton(x: Floats, y: Floats, weights: Floats, linear: Floats, whitener: Floats) -> tuple[Floats, Floats]:
    def loss(at: Floats) -> float:
        return float(weights @ (np.maximum(at, 0) + np.log1p(np.exp(-np.abs(at))) - y * at))

    coefficients, current = np.zeros(x.shape[1]), loss(linear)
    for _ in range(MOST_STEPS):
        mean = expit(linear)
        # The floor keeps a separated direction, whose information vanishes, invertible.
        information = whitener.T @ weighted_gram(x, weights * mean * (1 - mean)) @ whitener
        inverse = whitener @ np.linalg.inv(information + 1e-13 * np.eye(len(whitener))) @ whitener.T
        score = (weights * (y - mean)) @ x
        step = inverse @ score
        if score @ step <= SETTLED * (current + 1e-3 * weights.mean()):
            return coefficients + step, inverse
        change = x @ step
        while (lower := loss(linear + change)) > current:
            step, change = step / 2, change / 2
        coefficients, linear, current = coefficients + step, linear + change, lower
    return coefficients, inverse
