import numpy as np
import pytest

import netexp_core as ne
from netexp_core.clustering import exhaustive
from netexp_core.simulation.graphs import social_network


def random_case(seed, units):
    rng = np.random.default_rng(seed)
    source, target = rng.integers(units, size=(2, rng.integers(units, 3 * units)))
    network = ne.Network.from_edges(source, target, ids=rng.permutation(units), directed=seed % 3 == 0)
    together = [None] * units
    if seed % 2:
        together[0] = together[3] = "home"
    largest = int(rng.integers(2, 6)) if seed % 5 < 3 else None
    fewest = int(rng.integers(3, units - 1)) if seed % 5 > 1 else None
    return network, ne.Constraints(largest, fewest, together), float(10 ** rng.uniform(-1.5, 0.7))


def partitions(units):
    found = [[0]]
    for _ in range(units - 1):
        found = [[*labels, label] for labels in found for label in range(max(labels) + 2)]
    return np.array(found)


def holds(labels, constraints):
    sizes, homes = np.bincount(labels), {}
    for label, group in zip(labels, constraints.together, strict=True):
        if group is not None and homes.setdefault(group, label) != label:
            return False
    return sizes.max() <= (constraints.largest or np.inf) and len(sizes) >= (constraints.fewest or 1)


def brute_force(network, constraints, xi):
    labels = np.array([each for each in partitions(network.units) if holds(each, constraints)])
    apart, ties = labels[:, :, None] != labels[:, None, :], network.adjacency.toarray()
    bias = (apart * ties / np.maximum(ties.sum(axis=1), 1)[:, None]).sum(axis=2).mean(axis=1)
    return (bias**2 + xi * (~apart).mean(axis=(1, 2))).min()


@pytest.mark.parametrize("seed", range(10))
def test_a_tiny_network_gets_its_constrained_optimum(seed):
    network, constraints, xi = random_case(seed, 7)
    (found,) = ne.frontier(network, [xi], constraints=constraints)
    assert holds(found.labels, constraints)
    assert found.objective == pytest.approx(brute_force(network, constraints, xi))


def test_the_heuristic_is_near_the_constrained_optimum(monkeypatch):
    cases = [random_case(seed, 10) for seed in range(40)]
    optima = [ne.frontier(network, [xi], constraints=limits)[0].objective for network, limits, xi in cases]
    monkeypatch.setattr(exhaustive, "MOST_NODES", 0)
    found = [ne.frontier(network, [xi], constraints=limits)[0] for network, limits, xi in cases]
    assert all(holds(one.labels, limits) for one, (_, limits, _) in zip(found, cases, strict=True))
    ratios = np.array([one.objective for one in found]) / optima
    assert ratios.min() > 1 - 1e-6
    assert ratios.mean() < 1.005
    assert ratios.max() < 1.06


@pytest.mark.parametrize(("largest", "fewest"), [(25, None), (None, 150), (40, 90), (3, None)])
@pytest.mark.parametrize("xis", [[0.0], [100, 3, 0.01]])
def test_constraints_hold_from_a_start_that_breaks_them(largest, fewest, xis):
    network = social_network(600, seed=1)
    constraints = ne.Constraints(largest, fewest, [unit % 100 if unit < 300 else None for unit in range(600)])
    for found in ne.frontier(network, xis, start=np.arange(600) // 250, constraints=constraints):
        assert holds(found.labels, constraints)
        assert found.bias == pytest.approx(ne.score_clusters(network, found.labels, 1).bias)


def test_limits_that_do_not_bind_change_nothing():
    network = social_network(500, seed=2)
    (found,) = ne.frontier(network, [5], constraints=ne.Constraints(10**30, 2, [""] * 500))
    assert (found.labels == ne.cluster(network, 5).labels).all()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"largest": 0}, "whole number"),
        ({"fewest": 2.5}, "whole number"),
        ({"fewest": 5}, "from 4 units"),
        ({"fewest": 4, "together": ["a", "a", "", None]}, "from 3 groups"),
        ({"largest": 2, "together": ["a", "a", "a", "b"]}, "Allow 3"),
        ({"together": ["a"]}, "one a unit"),
    ],
)
def test_impossible_constraints_are_refused(limits, message):
    with pytest.raises(ne.InputError, match=message):
        ne.frontier(ne.Network.from_edges([0, 2], [1, 3]), [1], constraints=ne.Constraints(**limits))
