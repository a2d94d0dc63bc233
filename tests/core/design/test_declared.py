import numpy as np
import pytest

import netexp_core as ne
from worlds import village_network

UNITS = ne.Network.without_ties(range(12))


@pytest.mark.parametrize(
    ("arms", "control"),
    [((0, 1), None), ((0.0, 1.0), None), ((False, True), None), (("Control", "A"), None), (("old", "new"), "old")],
)
def test_the_control_is_recognised_or_named(arms, control):
    assignment = ne.declare_assignment(UNITS, list(arms) * 6, control=control)
    assert assignment.treated.tolist() == [False, True] * 6


def test_blocks_are_completely_randomised_in_the_numbers_seen():
    assignment = ne.declare_assignment(UNITS, [1, 0, 0, 0] + [1, 0] * 4, blocks=[0] * 4 + [1] * 8)
    assert assignment.probability.tolist() == [0.25, 0.75, 0.75, 0.75] + [0.5] * 8


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("described_by", ["blocks", "probability"])
def test_uneven_chances_give_the_average_effect_and_not_a_variance_weighted_one(described_by, ties):
    network, rng = village_network(villages=400)[0], np.random.default_rng(0)
    rare = np.arange(6000) % 2
    chance = np.where(rare, 0.1, 0.5)
    treated = rng.random(6000) < chance
    given = {"blocks": rare, "probability": np.where(treated, chance, 1 - chance)}[described_by]
    assignment = ne.declare_assignment(
        network if ties else ne.Network.without_ties(range(6000)), treated, **{described_by: given}
    )
    effect = ne.estimate(assignment, 3 * rare + treated * 4 * rare + 0.1 * rng.normal(size=6000))
    assert effect.value == pytest.approx(2, abs=3 * effect.se)
    assert effect.se < 0.2  # weighting by variance would give 1.06


@pytest.mark.parametrize(
    ("arm", "options", "message"),
    [
        (["a", "b"] * 6, {}, "is the control"),
        ([1] * 12, {}, "needs 2 to"),
        ([0, 1] * 5 + [None, 1], {}, "blank for units '10'"),
        ([0, 1] * 6, {"clusters": np.arange(12) // 3}, "differs within clusters"),
        ([0, 1] * 6, {"blocks": [0, 1] * 6}, "No block has units in every arm"),
        ([0, 1] * 6, {"probability": [1.0] * 12}, "strictly between"),
        (["control", "a", "b"] * 4, {"probability": [0.5] * 12}, "add up to 1"),
    ],
)
def test_an_impossible_assignment_is_refused(arm, options, message):
    with pytest.raises(ne.NetexpError, match=message):
        ne.declare_assignment(UNITS, arm, **options)
