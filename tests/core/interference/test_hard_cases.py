"""Coverage where effects are uneven, clusters are lopsided or outcomes are rare."""

import numpy as np
import pytest

import netexp_core as ne
from worlds import coverage, repeat, village_network

# Three simulation errors below 95%.
ENOUGH = {100: 0.885, 400: 0.917}


def covered(design, respond, draws, **options):
    everyone = np.ones(design.network.units)
    truth = (respond(everyone, np.random.default_rng(0)) - respond(0 * everyone, np.random.default_rng(0))).mean()
    rng = np.random.default_rng(1)
    estimates = repeat(design, lambda a: ne.estimate(a, respond(a.treated * 1.0, rng), **options), draws)
    return coverage(estimates, truth) >= ENOUGH[draws]


@pytest.mark.parametrize("uneven", ["direct", "spillover"])
def test_effects_that_differ_between_open_and_closed_clusters(uneven):
    is_open = np.arange(3000) >= 1500
    network, village = village_network(villages=200, leak=np.repeat(0.7 * is_open, 3))
    design = ne.choose_design(network, spillover=1, clusters=village, method="cluster")
    direct, spillover = (1.0 * is_open, 0.5) if uneven == "direct" else (0.5, 1.0 * is_open)
    assert covered(
        design, lambda z, rng: direct * z + spillover * network.neighbours.mean(z) + rng.normal(size=3000), 100
    )


def test_spillover_only_on_units_with_one_dominant_tie():
    source, close = np.repeat(np.arange(3000), 8), np.arange(3000) < 1500
    weight = np.where(close[source] & (np.arange(24_000) % 8 == 0), 20.0, 1.0)
    target = np.random.default_rng(0).integers(3000, size=24_000)
    network = ne.Network.from_edges(source, target, weight=weight / np.bincount(source, weight)[source], directed=True)
    design = ne.choose_design(network, spillover=1, method="bernoulli")
    assert covered(design, lambda z, rng: z + close * network.neighbours.mean(z) + rng.normal(size=3000), 100)


def test_pairs_of_unequal_clusters_count_by_their_units():
    cluster = np.repeat(np.arange(120), [30, 30] * 30 + [4, 56] * 30)
    design = ne.choose_design(ne.Network.without_ties(range(3600)), clusters=cluster, blocks=cluster // 2)
    assert covered(design, lambda z, rng: z * (cluster >= 60) + rng.normal(size=3600), 400)


def test_a_few_dominant_clusters():
    cluster = np.repeat(np.arange(40), [400, 150, 80] + [10] * 37)
    design = ne.choose_design(ne.Network.without_ties(range(1000)), clusters=cluster)
    assert covered(design, lambda z, rng: z + rng.normal(0, 0.5, 40)[cluster] + rng.normal(size=1000), 400)


@pytest.mark.parametrize("draw", [lambda rng: rng.random(2000) < 0.01, lambda rng: rng.lognormal(0, 1.5, 2000)])
def test_a_rare_or_heavy_tailed_outcome_with_a_small_arm(draw):
    design = ne.choose_design(ne.Network.without_ties(range(2000)), arms={"control": 0.9, "new": 0.1})
    assert covered(design, lambda z, rng: 1.0 * draw(rng), 400)


@pytest.mark.parametrize("exposure", ["auto", "share", "contagion"])
def test_closed_clusters_identify_the_launch_effect_in_every_draw(exposure):
    network, village = village_network(leak=0)
    design = ne.choose_design(network, spillover=1, clusters=village, estimator="exposure", exposure=exposure)
    assert covered(design, lambda z, rng: z + rng.normal(size=600), 100)


def test_probabilities_rounded_apart_in_each_arm_are_one_chance():
    treated = np.arange(600) % 8 == 0
    assignment = ne.declare_assignment(village_network()[0], treated, probability=np.where(treated, 0.13, 0.88))
    assert assignment.design.coins.chance(1) == pytest.approx(np.full(600, 0.125))
