"""A working model of how outcomes are correlated along ties, used to weight the exposure regression.

The weights only affect precision. The variance is taken over the coins, so it stays valid if this model is wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from ..arrays import Array, Floats
from ..neighbours import Neighbours
from ..network import Network

PROBES, UNITS_PROBED = 8, 400_000  # a large network averages over enough units with fewer probes
LAGS = 4
LEAST_INDEPENDENT = 0.15
MOST_ITERATIONS = 100


class NoiseModel(NamedTuple):
    """The covariance own * I + near * (I + M)(I + M)' + far * (MM)(MM)', where M averages over neighbours.

    Each unit has a shock of its own, one that it shares with its neighbours, and one that reaches it from two
    steps away. The variances add up to 1 on average over units.
    """

    own: float
    near: float
    far: float

    def covariance(self, peers: Neighbours, values: Floats) -> Floats:
        """The covariance matrix times (units, columns) values."""
        passed = peers.mean_transposed(values)
        near = self.near * (values + passed)
        inner = near + self.far * peers.mean(peers.mean_transposed(passed)) if self.far else near
        return self.own * values + near + peers.mean(inner)

    def solve(self, peers: Neighbours, values: Floats, observed: Array, tolerance: float = 0.02) -> Floats:
        """Roughly the inverse covariance of the observed units times (units, columns) values: conjugate gradients."""
        residual = np.array(values, dtype=np.float32, order="C")
        mask = None if observed.all() else observed.astype(np.float32)[:, None]
        solution, direction = np.zeros_like(residual), residual.copy()
        squares = _dots(residual, residual)
        enough = tolerance**2 * squares
        for _ in range(MOST_ITERATIONS):
            image = self.covariance(peers, direction)
            if mask is not None:
                image *= mask
            step = _ratio(squares, _dots(direction, image))
            solution += step * direction
            residual -= step * image
            previous, squares = squares, _dots(residual, residual)
            if (squares <= enough).all():
                break
            direction *= _ratio(squares, previous)
            direction += residual
        return solution


def fit_noise(network: Network, residuals: Floats, observed: Floats, prior_weight: float = 0.0) -> NoiseModel:
    """Match the autocorrelations of (units, columns) residuals to those of simulated shocks of each kind.

    `prior_weight` blends in a typical structure, for when the residuals only stand in for the outcome's.
    """
    peers = network.neighbours
    probes = min(PROBES, max(1, UNITS_PROBED // network.units))
    own = np.random.default_rng(0).standard_normal((network.units, probes), dtype=np.float32)[network.rank]
    passed, mask = peers.mean(own), observed.astype(np.float32)
    shocks = (own, own + passed, peers.mean(passed))
    kinds = np.column_stack([_autocovariances(peers, shock, mask).mean(axis=1) for shock in shocks])
    # A few extreme outcomes should not decide the weights.
    limit = 4 * np.sqrt((residuals**2).sum(axis=0) / observed.sum())
    seen = _autocovariances(peers, residuals.clip(-limit, limit).astype(np.float32), mask)
    variances = np.maximum(kinds[0], 1e-12)
    shares = np.array([0.7, 0.15, 0.15])
    if (varying := seen[0] > 0).any():
        # Differences between lags are far less noisy than the lags, which a few broad waves dominate.
        target = np.diff((seen[:, varying] / seen[0, varying]).mean(axis=1))
        fitted = nnls(np.diff(kinds / variances, axis=0), target)[0]
        shares = prior_weight * shares + (1 - prior_weight) * fitted / max(fitted.sum(), 1e-12)
    shares[0] = max(shares[0], LEAST_INDEPENDENT)
    return NoiseModel(*(shares / shares.sum() / variances).tolist())


def _autocovariances(peers: Neighbours, fields: Floats, observed: Floats) -> Floats:
    centred = (fields - observed @ fields / observed.sum()) * observed[:, None]
    lagged, moments = centred, [_dots(centred, centred)]
    for _ in range(LAGS):
        lagged = peers.mean(lagged)
        moments.append(_dots(centred, lagged))
    return np.array(moments, dtype=float) / observed.sum()


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
