import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from clustering_cases import dense_objective, random_network
from netexp_core.clustering import kernels
from netexp_core.clustering.graph import contract, unit_graph
from netexp_core.clustering.multilevel import COOLING, cycle, gather, move


@pytest.fixture(params=[(False, False), (True, False), (False, True), (True, True)], ids=str)
def network(request):
    weighted, directed = request.param
    return random_network(np.random.default_rng(1), 80, 130, weighted=weighted, directed=directed)


@pytest.fixture
def graph(network):
    return unit_graph(network.adjacency, network.directed)


def random_labels(nodes, clusters):
    return np.random.default_rng(2).integers(clusters, size=nodes, dtype=np.uint32)


def test_the_cost_is_the_objective_at_every_level(network, graph):
    groups, count = kernels.renumber(random_labels(80, 25))
    labels = random_labels(count, 4)
    expected = 80**2 * dense_objective(network, labels[groups], 2.5)
    assert graph.cost(labels[groups], 2.5) == pytest.approx(expected, rel=1e-6)
    assert contract(graph, groups, count).cost(labels, 2.5) == pytest.approx(expected, rel=1e-6)


def test_components_match_scipy(network, graph):
    count, expected = connected_components(network.adjacency, connection="weak")
    assert count > 1
    assert kernels.renumber(graph.components())[0].tolist() == expected.tolist()


@pytest.mark.parametrize("heat", [0.0, 1.0])
def test_moves_keep_track_of_the_cut(graph, heat):
    labels = random_labels(80, 5)
    cut = move(graph, labels, 3.0, graph.cut(labels), heat * COOLING, np.random.default_rng(0))
    assert cut == pytest.approx(graph.cut(labels), rel=1e-5)


def test_cold_moves_end_where_no_single_move_helps(network, graph):
    labels, rng = random_labels(80, 5), np.random.default_rng(0)
    for _ in range(30):
        move(graph, labels, 3.0, graph.cut(labels), np.zeros(1), rng)
    reached = dense_objective(network, labels, 3.0)
    for node in range(80):
        trials = np.tile(labels, (len(set(labels)) + 1, 1))
        trials[:, node] = [*set(labels), 80]
        assert dense_objective(network, trials, 3.0).min() >= reached * (1 - 1e-6)


def test_groups_are_connected_and_stay_inside_clusters(network, graph):
    labels = random_labels(80, 2)
    groups, count = gather(graph, labels, 1.0, graph.cut(labels), np.random.default_rng(0))
    assert count == len(set(zip(groups, labels, strict=True))) < 80
    inside = network.adjacency.toarray() * (groups[:, None] == groups)
    assert connected_components(inside != 0, connection="weak")[0] == count


def test_a_cold_cycle_never_makes_things_worse(graph):
    labels, rng = random_labels(80, 5), np.random.default_rng(0)
    costs = [graph.cost(labels, 3.0)]
    for _ in range(6):
        labels = cycle(graph, labels, 3.0, 0.0, rng, lambda done: None)
        costs.append(graph.cost(labels, 3.0))
    assert (np.diff(costs) <= 0).all()
    assert costs[-1] < costs[0] / 2
