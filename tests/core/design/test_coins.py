import numpy as np
import pytest

from netexp_core.design.coins import Coins
from netexp_core.design.strata import blocked_coins

BLOCK = np.array([0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3])
SHARES = np.array([[0.5, 0.3, 0.2], [0.5, 0.5, 0.0], [0.1, 0.3, 0.6], [1 / 3, 1 / 3, 1 / 3]])


@pytest.fixture(scope="module")
def draws():
    coins, rng = Coins(np.arange(len(BLOCK)), BLOCK, SHARES), np.random.default_rng(0)
    return coins, np.array([coins.draw(rng) for _ in range(20_000)])


@pytest.mark.parametrize("arm", range(3))
def test_coins_land_with_their_declared_chances_and_counts(draws, arm):
    coins, landed = draws
    assert (landed == arm).mean(axis=0) == pytest.approx(coins.chance(arm), abs=0.012)
    for block, size in enumerate(coins.block_sizes):
        counts = (landed[:, block == BLOCK] == arm).sum(axis=1)
        assert np.abs(counts - size * SHARES[block, arm]).max() < 1
    assert (landed == arm).sum(axis=1).min() == coins.fewest()[arm]


@pytest.mark.parametrize("arm", range(3))
def test_decorrelated_slopes_give_the_variance_over_draws(draws, arm):
    coins, landed = draws
    slopes, chance = np.random.default_rng(1).normal(3, 1, (coins.count, 4)), coins.chance(arm)
    predicted = (chance * (1 - chance)) @ coins.decorrelate(slopes, arm) ** 2
    assert predicted == pytest.approx(((landed == arm) @ slopes).var(axis=0), rel=0.04)


def test_a_few_large_clusters_among_many_small_are_always_split_between_the_arms():
    sizes = np.r_[np.ones(500, int), [200] * 8]
    coins = blocked_coins(np.repeat(np.arange(508), sizes), np.zeros(508, int), np.array([0.5, 0.5]))
    rng = np.random.default_rng(0)
    assert {int(coins.draw(rng)[500:].sum()) for _ in range(100)} == {4}


def test_strata_stay_inside_blocks_and_keep_unequal_shares_exact():
    rng = np.random.default_rng(0)
    sizes, block = rng.geometric(0.05, 300), np.repeat(np.arange(3), 100)
    coins = blocked_coins(np.repeat(np.arange(300), sizes), block, np.array([0.7, 0.3]))
    assert len(coins.shares) > 3
    assert all(len(set(block[coins.block == stratum])) == 1 for stratum in range(len(coins.shares)))
    assert all(np.bincount(block, coins.draw(rng)).tolist() == [30, 30, 30] for _ in range(20))
