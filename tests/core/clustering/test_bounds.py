import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import netexp_core as ne
from clustering_cases import dense_objective, random_network
from netexp_core.clustering import bounds, relaxation
from netexp_core.clustering.bounds import Budget, bound_within
from netexp_core.simulation.graphs import social_network

AMPLE = 1e15
COUNTING, SPECTRUM = Budget(AMPLE, 0, 0, 0), Budget(AMPLE, 0, AMPLE, 0)


def steps(count):
    return Budget(AMPLE, 0, AMPLE, AMPLE, 1, count)


def brute_force(network, xi):
    partitions = [(0,)]
    for _ in range(network.units - 1):
        partitions = [(*labels, label) for labels in partitions for label in range(max(labels) + 2)]
    return dense_objective(network, np.array(partitions), xi).min()


def small_case(seed):
    rng = np.random.default_rng(seed)
    units = 2 + seed % 9
    ties = int(rng.integers(2, 4 * units))
    network = random_network(rng, units, ties, weighted=rng.random() < 0.5, directed=rng.random() < 0.5)
    return network, float(rng.lognormal(0, 1.5))


@pytest.mark.parametrize("seed", range(36))
def test_bound_is_below_the_optimum_which_the_search_finds(seed):
    network, xi = small_case(seed)
    optimum = brute_force(network, xi)
    assert ne.cluster(network, xi).objective == pytest.approx(optimum, rel=1e-6)
    assert 0.8 * optimum <= ne.lower_bound(network, xi) <= optimum
    for budget in COUNTING, SPECTRUM, steps(1), steps(2), steps(5), steps(13):
        assert xi / network.units * (1 - 1e-12) <= bound_within(network, xi, budget) <= optimum


@pytest.mark.parametrize("seed", [3, 4, 5, 13, 14, 15])
def test_the_solver_certifies_no_more_than_the_optimum_whenever_it_is_cut_off(seed):
    network, xi = small_case(seed)
    ties = bounds.tie_weights(network).toarray()
    slopes, optimum = np.array([0.0, network.units]), brute_force(network, xi) * network.units**2
    for first_slope in 1e-3, 1.0, 50.0:
        for count in 1, 2, 3, 8, 40:
            assert (
                relaxation.relaxed_bound([(ties + ties.T)[None]], xi, slopes, 0 * slopes, first_slope, count) <= optimum
            )


def test_the_solver_reaches_the_value_that_cvxpy_finds():
    network, xi = random_network(np.random.default_rng(0), 16, 40), 2.0
    ties, x = bounds.tie_weights(network), cp.Variable((16, 16), PSD=True)
    cut = ties.data @ (1 - x[ties.row, ties.col])
    triangles = [cp.abs(x[i] - x[j]) <= 1 - x[i, j] for i, j in zip(ties.row, ties.col, strict=True)]
    problem = cp.Problem(cp.Minimize(cut**2 + xi * cp.sum(x)), [cp.diag(x) == 1, x >= 0, *triangles])
    assert ne.lower_bound(network, xi) == pytest.approx(problem.solve(solver=cp.SCS, eps=1e-6) / 16**2, rel=1e-3)


def test_more_work_gives_a_better_bound():
    network = social_network(100, degree=8, seed=1)
    found = [bound_within(network, 3.29, budget) for budget in (COUNTING, SPECTRUM, steps(100))]
    assert found[0] < found[1] < found[2] < ne.cluster(network, 3.29).objective


@pytest.mark.parametrize("xi", [0.5, 30, 3000])
def test_components_of_mixed_sizes_share_one_budget(xi):
    network = random_network(np.random.default_rng(2), 300, 140, weighted=True)
    found = ne.cluster(network, xi).objective
    assert 0.9 * found < ne.lower_bound(network, xi, effort="quick") <= found
    assert bound_within(network, xi, Budget(AMPLE, 0, 3e6, 3e7)) <= found


def test_a_component_past_the_budget_is_split():
    ring = np.arange(1200)
    network = ne.Network.from_edges(np.tile(ring, 3), np.concatenate([(ring + hop) % 1200 for hop in (1, 2, 3)]))
    split = bound_within(network, 3.29, Budget(AMPLE, AMPLE, 1e8, 0))
    assert bound_within(network, 3.29, COUNTING) < split <= ne.cluster(network, 3.29).objective


@pytest.mark.parametrize("xi", [0, 1e-300, 1e-30, 1e-6, 1e9, 1e300])
def test_extreme_xi(xi):
    network = random_network(np.random.default_rng(1), 7, 14, weighted=True)
    assert xi / 7 * (1 - 1e-12) <= ne.lower_bound(network, xi) <= brute_force(network, xi)


def test_without_ties_or_past_the_budget_the_bound_is_the_least_variance():
    assert ne.lower_bound(ne.Network.without_ties(range(8)), 2) == pytest.approx(2 / 8)
    assert bound_within(social_network(100, seed=1), 2, Budget(10, 0, AMPLE, AMPLE)) == pytest.approx(2 / 100)


def test_bad_arguments_are_refused():
    network = ne.Network.from_edges([0], [1])
    with pytest.raises(ne.InputError, match="`xi`"):
        ne.lower_bound(network, -1)
    with pytest.raises(ne.InputError, match="`effort`"):
        ne.lower_bound(network, 1, effort="fast")
    with pytest.raises(ne.InputError, match="no units"):
        ne.lower_bound(ne.Network.without_ties([]), 1)


@pytest.mark.slow
def test_karnataka_villages(public_data):
    households, ties = (pd.read_csv(public_data / "karnataka" / name) for name in ("households.csv", "ties.csv.gz"))
    gaps = []
    for village in range(1, 11):
        own = ties[ties.village == village]
        network = ne.Network.from_edges(own.src, own.dst, ids=households.hhid[households.village == village])
        found = ne.cluster(network, 3.29).objective
        assert found < ne.cluster(network, 3.29, method="sdp").objective
        gaps.append(1 - ne.lower_bound(network, 3.29) / found)
    assert min(gaps) >= 0
    assert np.median(gaps) <= 0.06
