import json
import math
from dataclasses import replace

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.design.coins import Coins
from report_records import design_summary, experiment


def with_clusters(case, labels):
    """The same decision, carried out on other clusters."""
    coins = Coins(labels, np.zeros(labels.max() + 1, dtype=int), np.array([[0.5, 0.5]]))
    case.assignment = replace(case.assignment.design, coins=coins).assign(seed=0)
    return case


@pytest.mark.parametrize("kind", ["cluster", "bernoulli", "elsewhere", "no ties"])
def test_summary_is_strict_json_with_the_promised_keys(kind):
    summary = design_summary(experiment(kind))
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    assert {"method", "units", "edges", "clusters", "bias", "statistic", "threshold"} <= summary.keys()
    assert ("rule" in summary["sections"]) == (kind in ("cluster", "bernoulli"))
    assert ("cluster_sizes" in summary["sections"]) == (kind in ("cluster", "elsewhere"))
    if kind in ("elsewhere", "no ties"):
        assert summary["threshold"] is None


def test_clusters_and_bias_are_those_in_use_and_the_rule_keeps_its_own():
    case = experiment()
    choice, network = case.assignment.design.choice, case.population.network
    labels = np.arange(network.units) % 10
    summary = design_summary(with_clusters(case, labels))
    neighbours = np.split(network.adjacency.indices, network.adjacency.indptr[1:-1])
    cut = [np.mean(labels[others] != labels[unit]) if len(others) else 0 for unit, others in enumerate(neighbours)]
    assert (summary["clusters"], summary["bias"]) == (10, pytest.approx(np.mean(cut)))
    assert (summary["rule"]["clusters"], summary["rule"]["bias"]) == (120, choice.bias)


def test_bias_and_noise_add_in_squares_to_each_worst_case_error():
    errors = design_summary(experiment(scale=40.0))["rule"]["errors"]
    assert [error["method"] for error in errors] == ["bernoulli", "cluster"]
    for error in errors:
        assert math.hypot(error["bias"], error["noise"]) == pytest.approx(error["rmse"])


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([3, 3, 4, 50], [(3, 3, 2), (4, 4, 1), (50, 50, 1)]),
        ([1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 900], [(1, 1, 1), (2, 2, 1), (3, 4, 2), (5, 8, 4), (9, 9, 2), (900, 900, 1)]),
    ],
)
def test_size_bins_hold_every_cluster_and_every_unit(sizes, expected):
    case = experiment("no ties", sizes=sizes)
    bins = design_summary(with_clusters(case, np.repeat(np.arange(len(sizes)), sizes)))["cluster_sizes"]["bins"]
    assert [(item["smallest"], item["largest"], item["clusters"]) for item in bins] == expected
    assert sum(item["share"] for item in bins) == pytest.approx(1)


def test_summary_stays_small_for_a_large_population_with_every_cluster_size():
    labels = np.repeat(np.arange(1000), np.arange(1, 1001))
    case = experiment("no ties")
    case.assignment = ne.Assignment(
        replace(case.assignment.design, network=ne.Network.without_ties(np.arange(len(labels)))), np.zeros(0)
    )
    summary = design_summary(with_clusters(case, labels))
    assert summary["units"] == 500_500
    assert len(json.dumps(summary)) < 3000


def test_arm_shares_are_the_declared_ones_with_the_control_first():
    arms = design_summary(experiment(arms={"new": 0.25, "control": 0.75}))["plan"]["arms"]
    assert [(arm["arm"], arm["share"]) for arm in arms] == [
        ("control", pytest.approx(0.75)),
        ("new", pytest.approx(0.25)),
    ]
