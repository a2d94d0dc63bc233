from dataclasses import replace

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.design.coins import Coins
from worlds import coverage, village_network


def without_ties(units, **options):
    return ne.choose_design(ne.Network.without_ties(np.arange(units)), **options)


def only_first(network, units):
    return ne.Network.from_scipy(network.adjacency[:units, :units])


def test_the_ramp_only_enrols_more_and_hides_what_is_to_come():
    state = ne.enrol(without_ties(2000), ramp=[0.05, 0.25, 1.0], holdout=0.2, seed=0)
    for share in state.ramp:
        raised = state.ramp_to(share)
        assert (raised.arm[state.enrolled] == state.arm[state.enrolled]).all()
        assert raised.enrolled.sum() == 1600 * share == 2 * raised.assignment.treated.sum()
        assert set(raised.arm[~raised.enrolled]) == {None}
        assert not raised.assignment.treated[~raised.enrolled].any()
        state = raised
    assert (state.held_out == ~state.enrolled).all()
    with pytest.raises(ne.DesignError, match="cannot go back"):
        state.ramp_to(0.25)


def test_chances_of_waves_and_of_arms_given_them_are_as_declared():
    design = without_ties(45, arms={"control": 0.6, "new": 0.4}, blocks=np.repeat([0, 1, 2], [26, 12, 7]))
    states = [ne.enrol(design, ramp=[0.4, 1], holdout=0.15, seed=seed) for seed in range(1200)]
    enrolled, treated = np.array([(state.enrolled, state.assignment.treated) for state in states]).transpose(1, 0, 2)
    for hits, trials, chance in [
        (enrolled.sum(axis=0), len(states), 0.34),
        (sum(state.held_out for state in states), len(states), 0.15),
        (treated.sum(axis=0), enrolled.sum(axis=0), 0.4),
    ]:
        assert np.abs((hits - trials * chance) / np.sqrt(trials * chance * (1 - chance))).max() < 4
    first = states[0].assignment
    assert (first.probability == np.where(enrolled[0], np.where(first.treated, 0.4, 0.6), 1)).all()


@pytest.mark.parametrize("balance", ["pairs", "softblock"])
def test_matched_units_enrol_together_and_the_rest_stay_untreated(balance):
    age = np.random.default_rng(0).normal(size=1000)
    design = without_ties(1000, covariates={"age": age}, balance=balance)
    state = ne.enrol(design, ramp=[0.5, 1], seed=0)
    group = design.coins.block[design.clusters] if balance == "pairs" else design.clusters
    assert not set(group[state.enrolled]) & set(group[~state.enrolled])
    assert not state.assignment.treated[~state.enrolled].any()
    outcome = age + state.assignment.treated + 100 * ~state.enrolled + np.random.default_rng(1).normal(0, 0.1, 1000)
    assert ne.estimate(state.assignment, outcome).value == pytest.approx(1, abs=0.05)


def test_newcomers_follow_their_label_then_their_ties_and_ignore_the_arms():
    ties = [(0, 1), (2, 3), (4, 5), (6, 7)]
    network = ne.Network.from_edges(*zip(*ties, strict=True))
    design = ne.Design(network, Coins(np.arange(8) // 2, np.zeros(4, dtype=int), np.array([[0.5, 0.5]])))
    ties += [(0, 7), ("most", 0), ("most", 4), ("most", 5), ("level", 6), ("level", 2), ("named", 0), ("x", "y")]
    later = ne.Network.from_edges(*zip(*ties, strict=True))
    labels = [{"7": "d", "named": "d", "x": "new", "y": "new"}.get(unit) for unit in later.ids]
    for seed in range(4):
        earlier = design.assign(seed)
        grown = ne.admit(earlier, later, clusters=labels, seed=seed).assignment
        placed = dict(zip(grown.design.network.ids[8:], grown.design.clusters[8:], strict=True))
        assert placed == {"level": 1, "most": 2, "named": 3, "x": 4, "y": 4}
        assert (grown.arm[:8] == earlier.arm).all()
        assert (grown.design.network.adjacency[:8, :8] != network.adjacency).nnz == 0
        assert grown.design.network.edges == len(ties) - 1
        assert grown.design.coins.block.tolist() == [0, 0, 0, 0, 1]


def test_row_order_does_not_matter_and_a_lone_newcomer_has_the_planned_chances():
    state = ne.enrol(without_ties(40), holdout=0.2, seed=0)
    ids = np.arange(80)
    one, other = (ne.admit(state, ne.Network.without_ties(order), seed=1) for order in (ids, ids[::-1]))
    assert one.arm.tolist() == other.arm.tolist()
    arms = [ne.admit(state, ne.Network.without_ties(ids[:41]), seed=seed).arm[-1] for seed in range(400)]
    assert [arms.count(arm) / 400 for arm in (None, "control", "treatment")] == pytest.approx([0.2, 0.4, 0.4], abs=0.07)
    with pytest.raises(ne.InputError, match="None of the earlier units"):
        ne.admit(state, ne.Network.without_ties(ids + 100))


def test_a_rerandomised_design_admits_newcomers_with_their_covariates():
    age, later = np.random.default_rng(0).normal(size=80), ne.Network.without_ties(np.arange(80))
    earlier = without_ties(60, covariates={"age": age[:60]}, balance="rerandomise").assign(0)
    with pytest.raises(ne.InputError, match="newcomers' values"):
        ne.admit(earlier, later)
    grown = ne.admit(earlier, later, covariates={"age": age}, seed=0).assignment
    assert grown.design.coins.balance.accepts(grown.landed)
    assert (grown.design.covariates["age"] == age).all()


@pytest.mark.parametrize("estimator", [None, "difference", "exposure"])
def test_intervals_cover_mid_ramp_with_arrivals(estimator):
    network, village = village_network(villages=80, size=8)
    order = np.argsort(np.arange(640) % 8 >= 6, kind="stable")  # a quarter of each village arrives late
    network, village = ne.Network.from_scipy(network.adjacency[order][:, order]), village[order]
    if estimator:
        options = {"spillover": 1, "outcome_sd": 1, "method": "cluster", "estimator": estimator}
        design = ne.choose_design(only_first(network, 480), clusters=village[:480], **options)
    else:
        network, design = replace(network, adjacency=network.adjacency > 1), without_ties(480)
    rng = np.random.default_rng(0)
    baseline = rng.normal(size=640) + rng.normal(0, 0.5, 80)[village] + 2 * (np.arange(640) >= 480)
    errors = []
    for seed in range(150):
        state = ne.admit(ne.enrol(design, ramp=[0.5, 1], holdout=0.1, seed=seed), network, seed=[seed, 1])
        treated, peers = state.assignment.treated, network.neighbours
        effect = ne.estimate(state.assignment, baseline + treated + peers.mean(treated.astype(float)))
        errors.append(effect.restated(value=effect.value - 1 - peers.connected[state.enrolled].mean()))
    assert coverage(errors, 0) >= 0.91  # 2.2 simulation errors below 95%
