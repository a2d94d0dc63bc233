"""The conditional law, against the draws that the design really makes."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

import netexp_core as ne
from netexp_core.design.coins import Coins
from netexp_core.interference.redraws import conditional_law

CASES = {
    "complete": ([0] * 6, [[0.5, 0.5]]),
    "rounded": ([0] * 5, [[0.7, 0.3]]),
    "flips": ([0, 1, 2, 3], [[0.2, 0.8], [0.5, 0.5], [0.6, 0.4], [0.7, 0.3]]),
    "interleaved blocks": ([1, 0, 1, 0, 1, 2], [[0.5, 0.5], [0.4, 0.6], [1.0, 0.0]]),
    "three arms": ([0] * 4, [[0.45, 0.35, 0.2]]),
    "thirds": ([0, 0, 0, 1], [[1 / 3] * 3, [0.1, 0.2, 0.7]]),
}


def design_of(block, shares):
    coins = Coins(np.arange(len(block)), np.array(block), np.array(shares))
    return ne.Design(ne.Network.without_ties(np.arange(len(block))), coins, tuple("abc"[: len(shares[0])]))


def assert_follows(draws, law):
    seen = Counter(map(tuple, draws))
    assert set(seen) == set(law)
    assert stats.chisquare([seen[draw] for draw in law], [len(draws) * p for p in law.values()]).pvalue > 1e-4


@pytest.mark.parametrize("held", [0, 1, 2])
@pytest.mark.parametrize("case", CASES)
def test_redraws_follow_the_designs_own_draws_that_agree_on_the_fixed_coins(case, held):
    design, rng = design_of(*CASES[case]), np.random.default_rng(0)
    assignment, fixed = design.assign(seed=1), np.arange(design.coins.count) < held
    law = conditional_law(assignment, fixed)
    listed = {tuple(draw): chance for draw, chance in law.every()}
    real = np.array([design.coins.draw(rng) for _ in range(3000)])
    real = real[(real == assignment.landed)[:, fixed].all(axis=1)]

    assert_follows(real[:, law.free], listed)
    assert_follows([law.draw(rng) for _ in range(3000)], listed)
    assert (np.delete(real == assignment.landed, law.free, axis=1)).all()
    assert law.at_most(len(listed))
    assert not law.at_most(len(listed) - 1)
    for arm, chances in enumerate(law.chances):
        assert chances == pytest.approx(sum(p * (np.array(draw) == arm) for draw, p in listed.items()))


def test_an_assignment_that_the_design_cannot_draw_is_refused():
    impossible = ne.Assignment(design_of(*CASES["complete"]), np.array([1, 1, 1, 1, 0, 0]))
    with pytest.raises(ne.InputError, match="could not have drawn"):
        ne.no_effect_test(impossible, np.arange(6.0))
