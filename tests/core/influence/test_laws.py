"""Exact densities and dependent pairs, against enumeration."""

import itertools
import math

import numpy as np
import pytest
import scipy.sparse as sp
from scipy import stats

import netexp_core as ne
from netexp_core.design.coins import Coins
from netexp_core.influence.laws import exposure_law, flips, holding
from netexp_core.influence.summaries import Setting
from netexp_core.influence.variance import Pairs, simultaneous_level


def small_network(rng, units, weighted=False, density=0.5):
    ties = (rng.random((units, units)) < density) * (rng.integers(1, 3, (units, units)) if weighted else 1)
    ties[0] = 0
    return ne.Network.from_scipy(sp.csr_array(ties))


def enumerated(setting, coins):
    law = np.zeros((2, setting.starts[-1]))
    for landed in map(np.array, itertools.product((0, 1), repeat=coins.count)):
        chance = 1.0
        for block, size in enumerate(coins.block_sizes):
            count = landed[coins.block == block].sum()
            chance *= max(1 - abs(count - size * coins.shares[block, 1]), 0) / math.comb(size, count)
        treated = landed[coins.of_unit]
        law[treated, setting.starts[:-1] + setting.level(treated)] += chance
    return law


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("block", [range(8), [0] * 8, [0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 1, 1, 2, 2, 2, 2]])
def test_the_law_is_that_of_every_draw(weighted, clustered, block):
    rng, block = np.random.default_rng(1), np.array(block)
    of_unit = rng.permutation(np.append(np.arange(8), rng.integers(8, size=6 * clustered)))
    share = rng.uniform(0.2, 0.8, block.max() + 1)
    coins = Coins(of_unit, block, np.column_stack([1 - share, share]))
    setting = Setting.of(small_network(rng, len(of_unit), weighted), {}, ["mean"], [])
    np.testing.assert_allclose(exposure_law(setting, coins), enumerated(setting, coins), atol=1e-12)


@pytest.mark.parametrize("block", [np.arange(8), np.zeros(8, int)])
def test_interchangeable_units_share_a_law(block):
    coins = Coins(np.arange(8), block, np.tile([0.7, 0.3], (block.max() + 1, 1)))
    setting = Setting.of(small_network(np.random.default_rng(1), 8), {}, ["mean"], [])
    np.testing.assert_allclose(exposure_law(setting, coins), enumerated(setting, coins), atol=1e-12)


def test_holding_a_hub_conditions_the_design():
    setting = Setting.of(small_network(np.random.default_rng(2), 8), {}, ["mean"], [])
    coins, treated = Coins(np.arange(8), np.zeros(8, int), np.array([[0.5, 0.5]])), np.arange(8) % 2.0
    held = holding(coins, np.arange(8) == 3, treated)
    np.testing.assert_allclose(held.chance(1), np.where(np.arange(8) == 3, 1, 3 / 7))
    np.testing.assert_allclose(exposure_law(setting, held), enumerated(setting, held), atol=1e-12)


def test_a_hub_is_binomial():
    star = ne.Network.from_edges(np.zeros(20_000, int), np.arange(1, 20_001))
    law = exposure_law(Setting.of(star, {}, ["mean"], []), flips(np.full(star.units, 0.3)))
    np.testing.assert_allclose(law[1, :20_001], 0.3 * stats.binom.pmf(np.arange(20_001), 20_000, 0.3), atol=1e-12)


def test_fractional_weights_are_rounded_finely():
    rng = np.random.default_rng(3)
    network = ne.Network.from_edges(*rng.integers(300, size=(2, 1500)), weight=rng.lognormal(size=1500))
    treated = rng.integers(2, size=network.units).astype(float)
    share = Setting.of(network, {}, ["mean"], []).exposures(treated, treated)["(mean)"]
    assert np.std(share - network.neighbours.mean(treated)) < 0.02


@pytest.mark.parametrize("reach", ["adjacent", "latent"])
@pytest.mark.parametrize("clustered", [False, True])
def test_dependent_pairs_are_counted_once(reach, clustered):
    rng = np.random.default_rng(4)
    network, hubs = small_network(rng, 40, density=0.06), np.arange(40) == 7
    clusters, influence = np.arange(40) // (4 if clustered else 1), rng.normal(size=(40, 2)) * ~hubs[:, None]
    closed = (network.adjacency.toarray() + np.eye(40)) * ~hubs
    near = (closed @ closed.T if reach == "latent" else closed + closed.T) + (clusters[:, None] == clusters) > 0
    spread = Pairs(network, clusters if clustered else None, hubs).spread(influence, reach)
    np.testing.assert_allclose(spread.covariance, influence.T @ near @ influence)


def test_the_band_runs_from_pointwise_to_sidak():
    assert simultaneous_level(np.ones((5, 5)), 0.95) == pytest.approx(0.95, abs=0.003)
    assert simultaneous_level(np.eye(5), 0.95) == pytest.approx(0.95**0.2, abs=0.001)
