import itertools

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.influence import dependence
from netexp_core.simulation.graphs import social_network
from panels import ring, shared_noise


def dense_moran(ties, values, x=None):
    seen = ~np.isnan(values)
    ties = ties * np.outer(seen, seen)
    used = (ties + ties.T).any(axis=1)
    ties, x = ties[np.ix_(used, used)], np.column_stack([np.ones(len(values)), *([] if x is None else [x])])[used]
    z = values[used] - x @ np.linalg.lstsq(x, values[used])[0]
    weights = ties / np.maximum(ties.sum(axis=1, keepdims=True), 1e-300)
    return len(z) / weights.sum() * (z @ weights @ z) / (z @ z), len(z)


@pytest.mark.parametrize(("directed", "weighted", "adjusted"), list(itertools.product([False, True], repeat=3)))
def test_moran_matches_the_dense_formula_in_any_row_order(directed, weighted, adjusted):
    rng = np.random.default_rng(0)
    ends, weight = rng.integers(80, size=(2, 100)), rng.random(100) if weighted else None
    x, y = rng.normal(size=(2, 90))
    y[::7] = np.nan
    network, shuffled = (
        ne.Network.from_edges(*ends, ids=ids, weight=weight, directed=directed)
        for ids in (np.arange(90), rng.permutation(90))
    )
    table = {"id": np.arange(90), **({"x": x} if adjusted else {})}
    found, again = (
        ne.moran_test(each, {"id": np.arange(90), "y": y}, covariates=table, id="id", draws=99)
        for each in (network, shuffled)
    )
    assert (found.statistic, found.units) == pytest.approx(
        dense_moran(network.adjacency.toarray().astype(float), y, x if adjusted else None)
    )
    assert again.to_dict() == pytest.approx(found.to_dict())


def test_the_p_value_matches_enumeration_with_equal_outcomes():
    network = ne.Network.from_edges([0, 1, 2, 3, 4, 0], [1, 2, 3, 4, 5, 2], directed=True)
    y, ties = np.array([1.0, 1, 0, 0, 0, 1]), network.adjacency.toarray().astype(float)
    every = np.array([dense_moran(ties, np.array(order))[0] for order in itertools.permutations(y)])
    found = ne.moran_test(network, y, draws=9999)
    assert found.expected == pytest.approx(every.mean())
    assert found.p_value == pytest.approx((every >= found.statistic - 1e-9).mean(), abs=0.015)


def test_covariates_that_explain_the_likeness_restore_the_size():
    network, rng = ring(200), np.random.default_rng(1)
    x = shared_noise(network, rng)
    outcomes = x + rng.normal(size=(300, 200))
    p_values = [
        ne.moran_test(network, y, covariates={"x": x}, draws=39, seed=i).p_value for i, y in enumerate(outcomes)
    ]
    assert 0.02 < np.mean(np.array(p_values) <= 0.05) < 0.08
    assert ne.moran_test(network, outcomes[0]).p_value == 0.001


@pytest.mark.parametrize(("steps", "draws"), [(10**9, 999), (160_000, 100), (1, 49)])
def test_permutations_fall_with_size(monkeypatch, steps, draws):
    monkeypatch.setattr(dependence, "MOST_STEPS", steps)
    assert ne.moran_test(ring(100), np.arange(100)).draws == draws


@pytest.mark.parametrize("paths", [10**9, 10_000])
@pytest.mark.parametrize("directed", [False, True])
def test_effective_size_matches_a_known_covariance(monkeypatch, directed, paths):
    monkeypatch.setattr(dependence, "MOST_PATHS", paths)
    rng = np.random.default_rng(2)
    network = ne.Network.from_edges(*rng.integers(2000, size=(2, 3500)), ids=np.arange(2000), directed=directed)
    seen = rng.random(2000) < 0.8
    loadings = ((network.adjacency.toarray() + np.eye(2000)) / np.sqrt(1 + network.degree)[:, None])[seen]
    truth = 1 / (loadings.mean(axis=0) ** 2).sum()
    found = [ne.effective_sample_size(network, np.where(seen, shared_noise(network, rng), np.nan)) for _ in range(60)]
    assert (found[0].units, found[0].reach) == (seen.sum(), 2)
    assert truth < seen.sum() / 2
    assert np.mean([each.value for each in found]) == pytest.approx(truth, rel=0.05)


def test_copies_count_once_and_independent_units_in_full():
    values = np.random.default_rng(3).normal(size=4000)
    pairs = ne.Network.from_edges(np.arange(0, 4000, 2), np.arange(1, 4000, 2), ids=np.arange(4000))
    assert ne.effective_sample_size(pairs, np.repeat(values[:2000], 2)).value == pytest.approx(2000, rel=1e-3)
    assert 3800 < ne.effective_sample_size(pairs, values).value <= 4000
    assert ne.effective_sample_size(ne.Network.without_ties(range(4000)), values).value == pytest.approx(4000, rel=1e-3)


def test_paths_through_a_hub_are_not_followed():
    star = ne.Network.from_positions(np.arange(200_000), np.zeros(199_999, int), np.arange(1, 200_000))
    found = ne.effective_sample_size(star, np.random.default_rng(4).normal(size=200_000))
    assert (found.value, found.reach) == (pytest.approx(200_000, rel=1e-3), 2)


def test_a_dense_network_counts_only_ties_or_is_refused():
    y = np.random.default_rng(5).normal(size=100)
    assert ne.effective_sample_size(ring(100), y).reach == 1
    with pytest.raises(ne.EstimationError, match="all pairs"):
        ne.effective_sample_size(ring(100, 45), y)


def test_a_small_social_network_counts_the_second_step_when_it_is_clear():
    network, rng = social_network(3000), np.random.default_rng(6)
    scale = 1 / np.sqrt(1 + network.degree)
    truth = network.units**2 / ((scale + network.neighbours.total(scale)) ** 2).sum()
    found = [ne.effective_sample_size(network, shared_noise(network, rng)).value for _ in range(10)]
    assert np.mean(found) == pytest.approx(truth, rel=0.5)  # tied pairs alone give six times the truth


@pytest.mark.parametrize("measure", [ne.moran_test, ne.effective_sample_size])
def test_refusals(measure):
    y = np.arange(50.0)
    for outcome, options, message in [
        (np.full(50, 0.1), {}, "constant"),
        (y, {"covariates": {"y": 3 * y}}, "determine"),
        (y * np.nan, {}, "there are 0"),
        (y[1:], {}, "49 values"),
        (y, {"seed": 0.5}, "`seed`"),
    ]:
        with pytest.raises(ne.NetexpError, match=message):
            measure(ring(50), outcome, **options)
