"""The columns' expectations and slopes, against enumeration of every draw."""

from itertools import product

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.design.coins import Coins
from netexp_core.interference.exposures import exposure_model
from netexp_core.interference.noise import NoiseModel, fit_noise
from netexp_core.interference.regressors import Regressors
from worlds import dense_mean, village_network

NETWORK, VILLAGE = village_network(villages=6, size=4, ties=2, leak=0.5)


def regressors(chances, landed):
    design = ne.Design(NETWORK, Coins(VILLAGE, np.arange(6), np.column_stack([1 - chances, chances])))
    return Regressors(ne.Assignment(design, np.array(landed)), exposure_model(design, design.plan), np.ones(24, bool))


@pytest.mark.parametrize("chances", [np.full(6, 0.5), np.linspace(0.1, 0.7, 6)])
def test_every_column_has_mean_zero_over_the_design(chances):
    mean = sum(
        np.where(landed, chances, 1 - chances).prod() * np.array(list(regressors(chances, landed).columns()))
        for landed in product([0, 1], repeat=6)
    )
    np.testing.assert_allclose(mean, 0, atol=1e-12)


def test_a_coins_influence_is_half_the_change_from_flipping_it():
    rng, chances, landed = np.random.default_rng(0), np.full(6, 0.5), np.array([0, 1, 1, 0, 1, 0])
    drawn = regressors(chances, landed)
    weights, values = rng.normal(size=len(drawn.model.parts)), rng.normal(size=(24, 2))
    flipped = [
        weights @ np.array(list(regressors(chances, landed ^ one).columns())) @ values for one in np.eye(6, dtype=int)
    ]
    change = weights @ np.array(list(drawn.columns())) @ values - np.array(flipped)
    np.testing.assert_allclose(drawn.influence(weights, values)[0], change / 2, atol=1e-12)


def test_the_solver_inverts_the_covariance_of_the_observed_units():
    mean, observed = dense_mean(NETWORK.adjacency), np.arange(24) % 5 > 0
    near, far = np.eye(24) + mean, mean @ mean
    covariance = (0.5 * np.eye(24) + 0.2 * near @ near.T + 3 * far @ far.T)[np.ix_(observed, observed)]
    values = np.random.default_rng(0).normal(size=(24, 3)) * observed[:, None]
    solved = NoiseModel(0.5, 0.2, 3).solve(NETWORK.neighbours, values, observed, tolerance=1e-6)
    np.testing.assert_allclose(solved[observed], np.linalg.solve(covariance, values[observed]), atol=1e-4)
    assert not solved[~observed].any()


@pytest.mark.parametrize("shared", [0, 0.4])
def test_the_noise_model_finds_the_independent_share(shared):
    network, rng = village_network(villages=1000)[0], np.random.default_rng(1)
    smooth = network.neighbours.mean(network.neighbours.mean(rng.normal(size=network.units)))
    values = np.sqrt(1 - shared) * rng.normal(size=network.units) + np.sqrt(shared) * smooth / smooth.std()
    assert fit_noise(network, values[:, None], np.ones(network.units)).own == pytest.approx(1 - shared, abs=0.08)
