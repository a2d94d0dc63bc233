import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import KDTree, distance_matrix

import netexp_core as ne
from netexp_core.design.balance import typical_balance
from netexp_core.design.similar import balance_features, similar_groups
from netexp_core.design.softblock import soft_coins
from netexp_core.design.trees import spanning_forest
from worlds import coverage, repeat

VARIANTS = ["subtrees", "tree", "neighbours"]


def cloud(units=300, columns=2):
    return {f"x{j}": column for j, column in enumerate(np.random.default_rng(0).normal(size=(columns, units)))}


def messy(units=301):
    rng = np.random.default_rng(1)
    age = np.where(rng.random(units) < 0.1, np.nan, rng.integers(20, 30, units))
    return {"age": age, "kind": rng.choice(np.array(["a", "b", "c", None]), units), "same": np.ones(units)}


def exact_tree(features):
    return minimum_spanning_tree(distance_matrix(features, features))


def completely_randomised(covariates):
    network = ne.softblock(covariates).network
    return ne.declare_assignment(network, np.arange(network.units) % 2).design


def test_any_two_categories_are_equally_far_apart_and_constants_count_for_nothing():
    kind = np.array(["a"] * 5 + ["b", "b", None, None], dtype=object)
    features = balance_features({"kind": kind, "one": np.ones(9), "word": np.full(9, "w"), "no": np.full(9, np.nan)})
    points = features[[0, 5, 7]]
    assert features.shape == (9, 3)
    assert distance_matrix(points, points) == pytest.approx(np.sqrt(2) * (1 - np.eye(3)))


@pytest.mark.parametrize("size", [2, 5])
def test_groups_have_their_size_but_for_each_stratums_last(size):
    rng = np.random.default_rng(0)
    within = np.r_[np.zeros(3001, dtype=int), rng.integers(1, 300, 1500)]
    group = similar_groups(rng.normal(size=(len(within), 2)).round(), size, within)
    for stratum in np.unique(within):
        labels, counts = np.unique(group[within == stratum], return_counts=True)
        assert len(labels) == max(1, counts.sum() // size)
        assert (counts[:-1] == size).all()
        assert not np.isin(group[within != stratum], labels).any()


def test_pairs_are_nearly_as_close_as_nearest_neighbours():
    points = balance_features(cloud(4000, 3))
    pairs = points[np.argsort(similar_groups(points, 2))]
    nearest = KDTree(points).query(points, k=2)[0][:, 1]
    assert np.linalg.norm(pairs[::2] - pairs[1::2], axis=1).mean() < 1.5 * nearest.mean()


def test_the_tree_is_the_minimum_spanning_tree_and_its_arms_alternate():
    covariates = cloud(columns=4)
    features, design = balance_features(covariates), ne.softblock(covariates, variant="tree")
    forest, exact = spanning_forest(features), exact_tree(features)
    assert np.sqrt(forest.length[forest.children]).sum() == pytest.approx(exact.sum())
    assert np.not_equal(*design.assign(0).treated[np.array(exact.nonzero())]).all()
    assert design.coins.count == 1


def test_cells_cost_little_in_length(monkeypatch):
    features = balance_features(cloud(4000))
    exact = spanning_forest(features)
    monkeypatch.setattr("netexp_core.design.trees.EXACT_ROWS", 1000)
    split = spanning_forest(features)
    assert len(split.children) == 4000 - 4
    assert np.sqrt(split.length[split.children]).sum() < 1.05 * np.sqrt(exact.length[exact.children]).sum()


def test_greedy_neighbours_opposes_every_unit_to_its_nearest():
    covariates = cloud()
    features, design = balance_features(covariates), ne.softblock(covariates, variant="neighbours")
    nearest, treated = KDTree(features).query(features, k=2)[1][:, 1], design.assign(0).treated
    assert (treated != treated[nearest]).all()
    assert design.coins.count == (nearest[nearest] == np.arange(300)).sum() // 2


@pytest.mark.parametrize("covariates", [cloud(), cloud(501, 30), messy(), {"same": np.ones(7)}, cloud(4)])
def test_subtrees_leave_the_arms_within_one_unit_in_every_draw(covariates):
    design = ne.softblock(covariates)
    treated = np.array([design.assign(seed).treated for seed in range(200)])
    assert (np.abs(2 * treated.sum(axis=1) - design.network.units) <= 1).all()
    assert np.abs(treated.mean(axis=0) - 0.5).max() < 4.5 * 0.5 / np.sqrt(200)


@pytest.mark.parametrize("variant", VARIANTS)
def test_duplicates_are_split_evenly(variant):
    level = np.random.default_rng(0).integers(5, size=503)
    treated = ne.softblock({"level": level.astype(str)}, variant=variant).assign(0).treated
    assert np.abs(np.bincount(level, 2 * treated - 1)).max() <= 1


def test_subtrees_balance_every_stratum_and_the_whole():
    within = np.random.default_rng(0).integers(40, size=600)
    coins = soft_coins(balance_features(cloud(600)).round(), within=within)
    assert len(set(zip(coins.of_unit, within, strict=True))) == coins.count
    surplus = np.bincount(within, 2 * coins.arms_of(coins.draw(np.random.default_rng(0))) - 1)
    assert (np.abs(surplus).max(), surplus.sum()) == (1, 0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_row_order_does_not_matter_where_there_are_ids(variant):
    table = pd.DataFrame(messy()).assign(user=[f"u{i}" for i in range(301)])
    shuffled = table.sample(frac=1, random_state=0)
    first = ne.softblock(table, id="user", variant=variant).assign(1)
    second = ne.softblock(shuffled.drop(columns="user"), ids=shuffled["user"], variant=variant).assign(1)
    assert (first.treated[shuffled.index] == second.treated).all()
    assert ne.balance(first) == ne.balance(second)


def test_softblock_halves_the_error_and_covers_an_effect_that_grows_outwards():
    covariates = cloud(2000)
    first, second = covariates.values()
    baseline = np.sin(2 * first) + first * second + 0.3 * np.random.default_rng(1).normal(size=2000)
    effect = np.hypot(first, second)

    def analyse(assignment):
        outcome = baseline + effect * assignment.treated
        return ne.estimate(assignment, outcome, covariates=covariates, plan=soft.plan)

    def unit_error(assignment):
        return np.mean((ne.unit_effects(assignment, baseline + effect * assignment.treated, covariates) - effect) ** 2)

    soft, complete = ne.softblock(covariates), completely_randomised(covariates)
    ours, theirs = repeat(soft, analyse, 100), repeat(complete, analyse, 100)
    errors = [np.mean([(found.value - effect.mean()) ** 2 for found in each]) for each in (ours, theirs)]
    assert errors[0] < errors[1] / 2
    assert coverage(ours, effect.mean()) >= 0.93
    assert np.mean(repeat(soft, unit_error, 10)) < np.mean(repeat(complete, unit_error, 10))


def test_balance_matches_a_direct_calculation():
    covariates = cloud()
    assignment = completely_randomised(covariates).assign(0)
    found, treated = ne.balance(assignment, covariates), assignment.treated
    ends = np.array(exact_tree(balance_features(covariates)).nonzero())
    assert found.friedman_rafsky == pytest.approx(np.not_equal(*treated[ends]).mean())
    expected = {name: (x[treated].mean() - x[~treated].mean()) / x.std() for name, x in covariates.items()}
    assert found.differences == pytest.approx(expected)


def test_complete_randomisation_is_as_balanced_as_chance():
    found = typical_balance(completely_randomised(cloud(40)), cloud(40), draws=2000)
    assert found.friedman_rafsky == pytest.approx(found.by_chance, abs=0.006)
    assert list(found.differences.values()) == pytest.approx([found.difference_by_chance] * 2, rel=0.05)


def test_a_large_population_is_judged_on_a_sample_of_its_tree():
    found = ne.balance(ne.softblock(cloud(25_000)).assign(0))
    assert found.edges < 10_000
    assert found.friedman_rafsky > 0.85


@pytest.mark.parametrize(
    ("covariates", "options", "message"),
    [
        ({}, {}, "no covariates"),
        (np.ones((9, 2)), {}, "data frame or a mapping"),
        (cloud(3), {}, "at least 4 units"),
        (cloud() | {"short": [1, 2]}, {}, "`short` has 2 values"),
        ({"x": [1, 2, 3, np.inf]}, {}, "infinite"),
        (cloud(), {"variant": "subtree"}, "subtrees"),
        (cloud(), {"id": "user"}, "no column 'user'"),
        (cloud(4), {"ids": [1, 1, 2, 3]}, "more than once"),
        ({"x": [0, 1, -0.5, -0.5], "y": [0, 0, 1, -1]}, {"variant": "tree"}, "one unit"),
    ],
)
def test_bad_input_is_refused(covariates, options, message):
    with pytest.raises(ne.NetexpError, match=message):
        ne.softblock(covariates, **options)
