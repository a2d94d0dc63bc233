"""The answers of tmlenet and MossSpider on their own test data."""

import json

import numpy as np
import pandas as pd
import pytest

import netexp_core as ne


@pytest.fixture
def case(public_data):
    def load(name):
        folder = public_data / "tmlenet"
        expected = next(
            item for item in json.loads((folder / "expected.json").read_text())["cases"] if item["name"] == name
        )
        table = pd.read_csv(folder / expected["file"], keep_default_na=False)
        ties = table.assign(friend=table.Net_str.str.split()).explode("friend").dropna()
        return expected, table, ne.Network.from_edges(ties.IDs, ties.friend, ids=table.IDs, directed=True)

    return load


def nth_friend(table, n):
    place = {name: row for row, name in enumerate(table.IDs)}
    chosen = np.array([place[names[n]] if len(names) > n else -1 for names in table.Net_str.str.split()])
    return lambda friends: friends.total(friends.values * (friends.friend == chosen[friends.unit]))


def test_g_computation_with_a_summary_of_treatments_times_covariates(case):
    expected, table, network = case("kmax6_treat_nobody")
    w2 = table.W2.to_numpy()
    fit = ne.fit_policies(
        network,
        table.A,
        table.Y,
        covariates={"W3": table.W3},
        summaries={"untreated W2": lambda friends: friends.total((1 - friends.values) * w2[friends.friend])},
        covariate_summaries=["sum"],
        terms=["sum(W3)", "untreated W2"],
    )
    assert fit.mean(0, estimator="g-computation").value == pytest.approx(expected["published"]["gcomp"], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "policy"), [("kmax2_treat_everybody", 1), ("kmax2_treat_nobody", 0), ("kmax2_bernoulli_0.2", 0.2)]
)
def test_g_computation_with_each_friend_in_turn(case, name, policy):
    expected, table, network = case(name)
    each = {"first": nth_friend(table, 0), "second": nth_friend(table, 1)}
    fit = ne.fit_policies(
        network,
        table.A,
        table.Y,
        covariates={"W1": table.W1, "friends": table.nFriends},
        summaries=each,
        covariate_summaries=each,
        terms=["W1", "first(W1)", "second(W1)", "friends", "(treated)", "first", "second"],
    )
    answer = expected.get("our_exact", expected["published"])["gcomp"]
    assert fit.mean(policy, estimator="g-computation").value == pytest.approx(answer, abs=1e-6)


def test_mossspider_with_the_same_models(case):
    expected, table, network = case("mossspider_bernoulli_0.35")
    options = {
        "covariates": {"W1": table.W1},
        "summaries": {"A_sum": "sum", "first": nth_friend(table, 0), "second": nth_friend(table, 1)},
        "covariate_summaries": ["sum"],
        "terms": ["(treated)", "A_sum", "W1", "sum(W1)"],
        "chain": ne.Chain(links=["(treated)", "first", "second"], given=["W1", "sum(W1)"]),
        "cap": 200,
        "textbook": True,
    }
    theirs, exact = expected["measured_mossspider_0.0.3_100_draws_seed_1"], expected["our_exact"]
    variances = {
        "conditional": theirs["var_indep"],
        "adjacent": theirs["var_adjacent"],
        "latent": exact["var_shared_friend"],
    }
    for variance, answer in variances.items():
        fit = ne.fit_policies(network, table.A, table.Y, variance=variance, **options)
        policy = fit.evaluate(0.35)
        assert fit.mean(policy).value == pytest.approx(theirs["tmle"], abs=0.003)
        assert fit.mean(policy).se ** 2 == pytest.approx(answer, rel=0.03)
    assert policy.average.initial == pytest.approx(exact["gcomp"], abs=1e-6)


def test_exact_sums_over_levels_and_the_defaults(case):
    expected, table, network = case("mossspider_bernoulli_0.35")
    data, covariates = (network, table.A, table.Y), {"W1": table.W1}
    terms = ["(treated)", "(sum)", "W1", "sum(W1)"]
    fit = ne.fit_policies(*data, covariates=covariates, summaries=["sum"], covariate_summaries=["sum"], terms=terms)
    assert fit.mean(0.35, estimator="g-computation").value == pytest.approx(expected["our_exact"]["gcomp"], abs=1e-6)
    default = ne.network_tmle(*data, covariates=covariates, policy=0.35)
    assert abs(default.value - expected["our_exact"]["tmle"]) < default.se
