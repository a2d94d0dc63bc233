import math

import numpy as np
import pandas as pd
import pytest

import netexp_core as ne
from netexp_core.design.choice import Score, decide
from worlds import dense_mean, village_network


def test_the_threshold_is_the_rule_of_thumb_when_half_the_ties_are_cut():
    choice = decide(Score(100, 0.5, 0.01), Score(10_000, 1.0, 1e-4), 0.3, 1.0, "sqrt(K)*phi")
    assert choice.threshold == pytest.approx(4 / math.sqrt(3))
    assert (choice.statistic, choice.method) == (pytest.approx(3.0), "cluster")


def test_the_other_rule_decides_by_its_own_statistic_even_at_a_higher_error():
    scores = Score(1000, 0.5, 1e-3), Score(100_000, 1.0, 1e-5)
    assert decide(*scores, 0.01, 1.0, "sqrt(K)*phi").method == "bernoulli"
    other = decide(*scores, 0.01, 1.0, "sqrt(K*phi)")
    assert (other.method, other.statistic) == ("cluster", pytest.approx(math.sqrt(10)))
    assert other.cluster_rmse > 5 * other.bernoulli_rmse


def test_a_close_call_goes_to_bernoulli_and_says_so():
    choice = decide(Score(100, 0.0, 0.01), Score(200, 1.0, 0.005), 0.19, 1.0, "sqrt(K)*phi")
    assert choice.method == "bernoulli"
    assert choice.cluster_rmse < choice.bernoulli_rmse
    assert "close call" in choice.reason


@pytest.mark.parametrize(("spillover", "better"), [(0.05, "bernoulli"), (0.6, "cluster")])
def test_worst_case_outcomes_reach_both_predicted_errors_and_the_rule_picks_the_lower(spillover, better):
    network, village = village_network(villages=200, size=8)
    mean, rng, errors = dense_mean(network.adjacency), np.random.default_rng(0), {}
    baseline = (rng.permutation(200) % 2 * 2.0 - 1)[village]  # one value a village, with SD 1
    for method in ("bernoulli", "cluster"):
        design = ne.choose_design(network, spillover=spillover, outcome_sd=1, clusters=village, method=method)
        treated = np.array([design.assign(seed).treated for seed in range(2000)], dtype=float)
        outcomes = baseline + spillover * treated @ mean.T
        differences = (outcomes * (2 * treated - 1)).mean(axis=1) * 2
        errors[method] = math.sqrt(np.mean((differences - spillover) ** 2))
        assert errors[method] == pytest.approx(getattr(design.choice, f"{method}_rmse"), rel=0.05)
    chosen = ne.choose_design(network, spillover=spillover, outcome_sd=1, clusters=village)
    assert chosen.choice.method == min(errors, key=errors.get) == better


@pytest.mark.parametrize(
    ("spillover", "method", "estimator"),
    [(0, "bernoulli", "difference"), (0.005, "bernoulli", "difference"), (1.0, "cluster", "exposure")],
)
def test_design_and_estimator_follow_the_spillover(spillover, method, estimator):
    design = ne.choose_design(village_network(villages=100, leak=0.3)[0], spillover=spillover)
    assert (design.method, design.choice.method, design.plan.estimator) == (method, method, estimator)


def test_a_huge_spillover_still_leaves_enough_clusters_for_an_interval():
    design = ne.choose_design(village_network()[0], spillover=1000)
    assert design.coins.fewest().min() >= 2
    (chosen,) = [candidate for candidate in design.choice.candidates if candidate.chosen]
    assert chosen.clusters == design.coins.count
    assert chosen.expected_rmse == min(candidate.expected_rmse for candidate in design.choice.candidates)


def test_the_units_of_the_outcome_do_not_change_the_design():
    network = village_network()[0]
    in_sds, in_units = ne.choose_design(network, spillover=0.5), ne.choose_design(network, spillover=64, outcome_sd=128)
    assert (in_sds.clusters == in_units.clusters).all()


@pytest.mark.parametrize("spillover", [0.001, 0.8])
def test_row_order_changes_neither_the_draw_nor_the_estimate(spillover):
    network, rng = village_network()[0], np.random.default_rng(0)
    table = pd.DataFrame({"id": network.ids, "x": rng.normal(size=600), "y": rng.normal(size=600)})
    other = ne.Network.from_edges(*network.adjacency.nonzero(), ids=rng.permutation(600))
    arms, values = [], []
    for each in (network, other):
        rows = table.sample(frac=1, random_state=len(arms))
        assignment = ne.choose_design(each, spillover=spillover, covariates=rows[["id", "x"]], id="id").assign(3)
        arms.append(dict(zip(each.ids, assignment.arm, strict=True)))
        values.append(ne.estimate(assignment, "y", covariates=rows, id="id").value)
    assert arms[0] == arms[1]
    assert values[0] == pytest.approx(values[1], abs=1e-3)


def test_found_clusters_are_drawn_within_the_block_that_holds_most_of_them():
    network, village = village_network(leak=0)
    design = ne.choose_design(network, spillover=1, blocks=village // 10)
    coins = design.coins
    assert design.method == "cluster"
    assert all(len(set(village[coins.block[coins.of_unit] == block] // 10)) == 1 for block in range(len(coins.shares)))


def test_named_clusters_without_a_network_are_used():
    design = ne.choose_design(ne.Network.without_ties(range(40)), clusters=np.arange(40) // 5)
    assert (design.method, design.coins.count) == ("cluster", 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spillover": None}, "`spillover` is needed"),
        ({"spillover": -1}, "0 or more"),
        ({"spillover": float("nan")}, "0 or more"),
        ({"outcome_sd": 0}, "above 0"),
        ({"method": "clusters"}, "Did you mean 'cluster'"),
        ({"arms": {"control": 0.5, "new": 0.4}}, "add up to 0.9"),
        ({"arms": {"a": 0.5, "b": 0.5}}, "is the control"),
        ({"method": "cluster", "clusters": np.arange(600) % 3}, "at least 2 in every arm"),
        ({"method": "cluster", "clusters": np.arange(600) % 8, "blocks": np.arange(600) % 3}, "differs within"),
        ({"exposure": "shares"}, "Did you mean 'share'"),
        ({"layers": ["kin"]}, "no layer 'kin'"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ne.NetexpError, match=message):
        ne.choose_design(village_network()[0], **{"spillover": 0.5, **options})
