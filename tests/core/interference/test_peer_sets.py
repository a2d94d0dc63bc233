import numpy as np
import pytest

import netexp_core as ne
from worlds import bias_in_standard_errors, repeat


def layered(units, layers=("friends", "coworkers"), seed=0):
    """Each layer has ties of its own, and ties that all layers share."""
    rng = np.random.default_rng(seed)
    shared = rng.integers(units, size=(2, units))
    ends = np.hstack([np.hstack([shared, rng.integers(units, size=(2, 3 * units // 2))]) for _ in layers])
    return ne.Network.from_edges(*ends, layer=np.repeat(layers, ends.shape[1] // len(layers)), ids=range(units))


def share(ties, treated):
    return (ties @ treated.astype(float)) / np.maximum(ties.sum(axis=1), 1)


NETWORK = layered(5000)
F, C = NETWORK.layers["friends"], NETWORK.layers["coworkers"]
DESIGN = ne.choose_design(NETWORK, spillover=1, method="bernoulli")
MODELS = {
    "friends": [(1.0, F)],
    "coworkers": [(1.0, C)],
    "union": [(1.0, F + C)],
    "separate": [(1.2, F), (0.5, C)],
    "disjoint": [(0.7, F > C), (0.2, C > F), (0.9, F.multiply(C))],
}


def outcome(name, assignment, rng):
    spillover = sum(size * share(ties, assignment.treated) for size, ties in MODELS[name])
    return 0.5 * assignment.treated + spillover + rng.normal(size=5000)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("draws", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_bic_picks_the_model_that_made_the_outcomes(name, draws):
    rng = np.random.default_rng(1)
    rankings = repeat(DESIGN, lambda a: ne.select_peer_sets(a, outcome(name, a, rng)), draws)
    assert {model.name for model in rankings[0]} == set(MODELS)
    picked = np.mean([ranked[0].name == name for ranked in rankings])
    print(f"{name}: {picked:.1%}")
    assert picked >= 0.9


def test_ignoring_a_layer_biases_the_launch_effect_and_the_default_does_not():
    truth = 0.5 + 1.2 * (F.sum(axis=1) > 0).mean() + 0.5 * (C.sum(axis=1) > 0).mean()

    def bias(**options):
        rng = np.random.default_rng(2)
        return bias_in_standard_errors(
            repeat(DESIGN, lambda a: ne.estimate(a, outcome("separate", a, rng), **options), 20), truth
        )

    assert bias(exposure="share", layers=["coworkers"]) < -20
    assert abs(bias(exposure="share", layers=["friends", "coworkers"])) < 3
    assert abs(bias()) < 3


def test_the_search_finds_the_three_layers_that_matter_among_twelve():
    network, rng = layered(3000, layers=list("abcdefghijkl")), np.random.default_rng(0)
    assignment = ne.declare_assignment(network, rng.permutation(3000) % 2)
    spillover = sum(share(network.layers[name], assignment.treated) for name in "cfk")
    best = ne.select_peer_sets(assignment, spillover + 0.5 * rng.normal(size=3000))[0]
    assert sorted(best.peer_sets) == ["c", "f", "k"]
    assert best.effect.low < 3 < best.effect.high
    assert "exploratory" in best.effect.method


def test_clusters_follow_the_heavier_layer_of_a_mix():
    unit = np.arange(400)
    rows, columns = unit // 20 * 20 + (unit + 1) % 20, (unit + 20) % 400
    network = ne.Network.from_edges(np.r_[unit, unit], np.r_[rows, columns], layer=["row"] * 400 + ["column"] * 400)
    for heavy, light in (("row", "column"), ("column", "row")):
        labels = ne.cluster(network.mixed({heavy: 20, light: 1}), xi=0.1).labels
        cut = {name: ne.score_clusters(network.layer(name), labels, 1).bias for name in (heavy, light)}
        assert cut[heavy] < cut[light]


def test_one_layer_is_refused():
    with pytest.raises(ne.InputError, match="2 to 40 layers"):
        ne.select_peer_sets(DESIGN.assign(0), np.arange(5000), layers=["friends"])
