import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

import netexp_core as ne
from clustering_cases import dense_objective, random_network
from netexp_core.clustering import exhaustive, search
from netexp_core.clustering.frontier import frontier
from netexp_core.simulation.graphs import social_network


@pytest.fixture(scope="module")
def social():
    return social_network(1_000, degree=8, seed=3)


@cache
def partitions(units):
    if units == 0:
        return [()]
    return [(*rest, label) for rest in partitions(units - 1) for label in range(max(rest, default=-1) + 2)]


def tiny_cases(count):
    rng = np.random.default_rng(0)
    for case in range(count):
        units = 1 + case % 10
        network = random_network(
            rng, units, rng.integers(1, 3 * units), weighted=rng.random() < 0.5, directed=rng.random() < 0.5
        )
        xi = 10 ** rng.uniform(-1.5, 1)
        yield network, xi, dense_objective(network, np.array(partitions(units)), xi).min()


def test_tiny_networks_get_the_exact_optimum():
    for network, xi, optimum in tiny_cases(60):
        assert ne.cluster(network, xi).objective == pytest.approx(optimum, rel=1e-9)


def test_the_multilevel_search_alone_nearly_always_finds_a_tiny_optimum(monkeypatch):
    monkeypatch.setattr(exhaustive, "MOST_NODES", 0)
    ratios = np.array([ne.cluster(network, xi).objective / optimum for network, xi, optimum in tiny_cases(40)])
    assert (ratios < 1 + 1e-9).mean() >= 0.95
    assert ratios.max() < 1.02


def test_a_ring_of_cliques_is_cut_between_the_cliques():
    network = ne.Network.from_scipy(nx.to_scipy_sparse_array(nx.ring_of_cliques(30, 8), nodelist=range(240)))
    assert ne.cluster(network, xi=1.0).labels.tolist() == np.repeat(np.arange(30), 8).tolist()


@pytest.mark.parametrize("xi", [0.5, 5, 50])
def test_a_ring_comes_within_two_percent_of_equal_arcs(xi):
    n, arcs = 2_000, np.arange(2, 2_000)
    network = ne.Network.from_edges(np.arange(n), (np.arange(n) + 1) % n)
    bound = ((arcs / n) ** 2 + xi / arcs).min()
    assert bound <= ne.cluster(network, xi).objective <= 1.02 * bound


@pytest.mark.parametrize("xi", [0.1, 1, 10])
def test_a_star_keeps_the_best_number_of_leaves(xi):
    leaves = 500
    network, out = ne.Network.from_edges(np.zeros(leaves, int), np.arange(1, leaves + 1)), np.arange(leaves + 1)
    optimum = ((out + out / leaves) ** 2 + xi * ((leaves + 1 - out) ** 2 + out)).min() / (leaves + 1) ** 2
    assert ne.cluster(network, xi).objective == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize("units", [1, 2, 50])
@pytest.mark.parametrize("xi", [0, 1])
def test_units_without_ties_stand_alone(units, xi):
    found = ne.cluster(ne.Network.without_ties(np.arange(units)), xi)
    assert (found.clusters, found.bias) == (units, 0)


def test_a_crowd_of_isolated_units_does_not_stall_the_search(social):
    ties = social.adjacency.tocoo()
    padded = ne.Network.from_edges(ties.row, ties.col, ids=np.arange(60_000))
    found = ne.cluster(padded, xi=3.0).labels[: social.units]
    assert ne.score_clusters(social, found, 3.0).objective < 1.02 * ne.cluster(social, 3.0).objective


@pytest.mark.parametrize("xi", [0, 1e-9, 0.01, 3, 1e4, 1e308])
def test_never_worse_than_singletons_or_components(xi):
    network = random_network(np.random.default_rng(4), 300, 260, weighted=True, directed=True)
    found = ne.cluster(network, xi)
    assert found.objective == pytest.approx(dense_objective(network, found.labels, xi), rel=1e-12)
    for labels in np.arange(300), connected_components(network.adjacency, connection="weak")[1]:
        assert found.objective <= ne.score_clusters(network, labels, xi).objective


def test_a_good_start_is_kept_and_a_bad_one_does_no_harm(social, monkeypatch):
    good = ne.cluster(social, 3.0)
    monkeypatch.setattr(search, "BUDGET", 0)
    hasty = ne.cluster(social, 3.0)
    assert ne.cluster(social, 3.0, start=good.labels).objective <= good.objective < hasty.objective
    assert ne.cluster(social, 3.0, start=["all"] * social.units).objective <= hasty.objective


@pytest.mark.parametrize(("weighted", "directed"), [(False, False), (True, False), (True, True)])
def test_the_order_of_ids_and_rows_changes_nothing(social, weighted, directed):
    rng, ties = np.random.default_rng(5), social.adjacency.tocoo()
    names, weights = np.array([f"u{unit}" for unit in range(social.units)]), rng.random(ties.nnz)
    answers = []
    for _ in range(2):
        rows = rng.permutation(ties.nnz)
        network = ne.Network.from_edges(
            names[ties.row[rows]],
            names[ties.col[rows]],
            ids=rng.permutation(names),
            weight=weights[rows] if weighted else None,
            directed=directed,
        )
        found = ne.cluster(network, 5.0, seed=9)
        answers.append((dict(zip(network.ids, found.labels, strict=True)), found.objective))
    assert answers[0] == answers[1]


def test_threads_change_nothing_and_the_seed_does(social, monkeypatch):
    def answer(seed=0):
        points = [ne.cluster(social, 5.0, seed=seed), *frontier(social, [1, 5, 25], seed=seed)]
        return [point.labels.tolist() for point in points]

    with ThreadPoolExecutor(3) as pool:
        crowded = list(pool.map(answer, [0, 0, 1]))
    monkeypatch.setattr(search, "SIDE_BY_SIDE_WORK", 0)
    assert answer() == crowded[0] == crowded[1] != crowded[2]


@pytest.mark.parametrize("xis", [[3], [3, 30, 300]])
def test_progress_rises_to_one_on_the_calling_thread(social, xis):
    calls = []
    frontier(social, xis, start=np.arange(1_000) % 7, progress=lambda done: calls.append((done, threading.get_ident())))
    fractions, threads = zip(*calls, strict=True)
    assert list(fractions) == sorted(fractions)
    assert 0 <= fractions[0] < 0.1
    assert fractions[-1] == 1
    assert set(threads) == {threading.get_ident()}


def test_each_point_of_a_frontier_is_the_best_found_and_near_a_cold_search(social):
    xis = [30, 0.3, 300, 3, 30, 100, 1]
    points = frontier(social, xis)
    assert [point.xi for point in points] == xis
    for point in points:
        assert point.objective == min(ne.score_clusters(social, other.labels, point.xi).objective for other in points)
        assert point.objective < 1.02 * ne.cluster(social, point.xi).objective
    assert frontier(social, []) == []


@pytest.mark.parametrize("clusters", [1, 7])
def test_a_frontier_recovers_from_a_poor_start(social, clusters):
    xis = [0.1, 0.3, 0.9]
    for point, cold in zip(
        frontier(social, xis, start=np.arange(1_000) % clusters), frontier(social, xis), strict=True
    ):
        assert point.objective < 1.03 * cold.objective


def test_bad_input_is_refused(social):
    with pytest.raises(ne.InputError, match="`seed`"):
        ne.cluster(social, 1, seed=-1)
    with pytest.raises(ne.InputError, match="2 cluster labels"):
        ne.cluster(social, 1, start=[1, 2])
    with pytest.raises(ne.InputError, match="no units"):
        ne.cluster(ne.Network.without_ties([]), 1)
