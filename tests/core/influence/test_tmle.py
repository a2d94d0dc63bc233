"""Network TMLE against known truths, and what it does where the data run out."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import netexp_core as ne
from every_design import make
from netexp_core.influence import ties
from netexp_core.simulation.graphs import social_network

NETWORK = social_network(1500, degree=4)
PEERS, UNITS = NETWORK.neighbours, NETWORK.units
W = np.random.default_rng(0).normal(size=UNITS)
COVARIATES = {"w": W}


def expected(chance, network=NETWORK):
    """Linear in the treatments, so that it is also the mean under independent draws with these chances."""
    chance = np.broadcast_to(chance, UNITS).astype(float)
    return 5 + W + 0.5 * network.neighbours.mean(W) + chance * (1 + 0.5 * W) + network.neighbours.mean(chance)


def study(seed, noise=1.0):
    rng = np.random.default_rng(seed)
    treated = rng.random(UNITS) < expit(0.7 * W)
    return NETWORK, treated, expected(treated) + noise * rng.normal(size=UNITS)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_the_interval_covers_under_confounding():
    found = [ne.network_tmle(*study(seed), covariates=COVARIATES, policy=0.35) for seed in range(200)]
    assert 0.91 <= np.mean([covers(item, expected(0.35).mean()) for item in found]) <= 0.99
    assert np.std([item.value for item in found]) == pytest.approx(np.mean([item.se for item in found]), rel=0.15)


def test_either_model_may_be_wrong_but_not_both():
    def bias(**options):
        values = [ne.network_tmle(*study(s), covariates=COVARIATES, policy=0.35, **options).value for s in range(20)]
        return abs(np.mean(values) - expected(0.35).mean())

    outcome, exposure = {"terms": ["(treated)"]}, {"probability": 0.5}
    assert max(bias(**outcome), bias(**exposure)) < 0.02 < 0.06 < bias(**outcome, **exposure)


def test_latent_dependence_is_allowed_for():
    def covered(seed, variance):
        network, treated, outcome = study(seed, noise=0.3)
        shocks = np.random.default_rng([1, seed]).normal(size=UNITS)
        outcome += (shocks + PEERS.total(shocks)) / np.sqrt(1 + PEERS.degree)
        found = ne.network_tmle(network, treated, outcome, covariates=COVARIATES, policy=0.45, variance=variance)
        return covers(found, expected(0.45).mean())

    independent, latent = (np.mean([covered(seed, kind) for seed in range(60)]) for kind in ("conditional", "latent"))
    assert independent < 0.8 < 0.9 < latent


def test_the_unconditional_variance_adds_that_of_the_covariates():
    fits = [
        ne.fit_policies(*study(0), covariates=COVARIATES, variance=kind) for kind in ("conditional", "unconditional")
    ]
    conditional, unconditional = (fit.mean(0.5).se ** 2 for fit in fits)
    slopes = 1.25 + 0.5 * PEERS.mean_transposed(np.ones(UNITS))
    assert unconditional - conditional == pytest.approx(slopes @ slopes / UNITS**2, rel=0.25)


@pytest.mark.parametrize("binary", [False, True])
def test_the_bootstrap_agrees_with_the_influence_function(binary):
    ratios = []
    for network, treated, outcome in map(study, range(5)):
        fit = ne.fit_policies(network, treated, outcome > 6 if binary else outcome, covariates=COVARIATES)
        ratios.append(fit.bootstrap(0.6, 0.4, draws=40).se / fit.contrast(0.6, 0.4).se)
    assert np.mean(ratios) == pytest.approx(1, abs=0.2)


POLICIES = {
    "everyone": ne.Policy(1),
    "each its own": ne.Policy(expit(-0.2 * W)),
    "rule": ne.Policy.where(W, at_least=-0.5, below=1),
    "best connected": ne.Policy.best_connected(NETWORK, 0.3),
    "fewer ties": ne.Policy(0.5, ties.remove_ties(NETWORK, 0.5)),
    "more ties": ne.Policy(0.5, ties.raise_degree(NETWORK, 2)),
}


@pytest.mark.parametrize("name", POLICIES)
def test_each_kind_of_policy_finds_its_truth(name):
    policy, fit = POLICIES[name], ne.fit_policies(*study(1, noise=0.01), covariates=COVARIATES)
    truth = expected(policy.chance, policy.ties or NETWORK).mean()
    assert fit.mean(policy).value == pytest.approx(truth, abs=0.005)
    assert fit.contrast(policy, 0.5).value == pytest.approx(truth - expected(0.5).mean(), abs=0.005)


def test_the_three_estimators_and_the_lift():
    fit = ne.fit_policies(*study(2), covariates=COVARIATES)
    for estimator in ("tmle", "g-computation", "weighting"):
        assert covers(fit.mean(0.4, estimator=estimator), expected(0.4).mean())
    assert covers(fit.lift(0.6, 0.4), expected(0.6).mean() / expected(0.4).mean() - 1)
    same = fit.contrast(1, 1)
    assert (same.low, same.high) == (0, 0)


def test_the_band_is_wider_than_each_interval_and_holds_the_curve():
    for point in ne.fit_policies(*study(3), covariates=COVARIATES).rollout():
        assert point.band.low < point.estimate.low < point.estimate.high < point.band.high
        assert covers(point.band, expected(point.share).mean())


def test_a_policy_beyond_the_data_gets_a_wide_interval_and_says_why():
    rng = np.random.default_rng(0)
    network = ne.Network.from_edges(*rng.integers(5000, size=(2, 75_000)))
    treated = rng.random(network.units) < 0.5
    outcome = rng.normal(size=network.units) + 0.5 * (network.neighbours.mean(treated) > 0.9)
    fit = ne.fit_policies(network, treated, outcome, terms=["(treated)", "(mean)"])
    near, far = fit.mean(0.45), fit.mean(1)
    assert near.high - near.low < 0.15
    assert "extrapolation" not in near.method
    assert covers(far, 0.5)
    assert "100% of it is the outcome model's extrapolation" in far.method
    with pytest.raises(ne.EstimationError, match="Weighting cannot reach"):
        fit.mean(1, estimator="weighting")


def test_units_that_could_not_be_treated_and_unseen_degrees_are_unsupported():
    network, _, outcome = study(0)
    fit = ne.fit_policies(network, W > 0, outcome, covariates=COVARIATES)
    assert fit.support(0.5).unsupported > 0.4
    assert fit.mean(0.5).high - fit.mean(0.5).low > outcome.std()
    dense = ne.Policy(ties=ties.raise_degree(NETWORK, 60))
    assert ne.fit_policies(*study(0), covariates=COVARIATES).support(dense).unsupported > 0.99


def test_an_arm_without_events_is_not_taken_as_certain():
    network, treated, _ = study(0)
    outcome = treated & (np.random.default_rng(5).random(UNITS) < 0.03)
    assert ne.network_tmle(network, treated, outcome, policy=0.0).high > 2 / UNITS


def test_hubs_are_held_as_they_were():
    network, treated, outcome = study(0, noise=0.01)
    hubs = NETWORK.degree > 12
    found = ne.network_tmle(network, treated, outcome, covariates=COVARIATES, policy=0.2, hubs=12, variance="latent")
    assert found.value == pytest.approx(expected(np.where(hubs, treated, 0.2))[~hubs].mean(), abs=0.003)
    assert f"given {hubs.sum()} hubs" in found.estimand


def test_a_peer_effect_leaves_a_units_own_earlier_outcome_alone():
    found = ne.network_tmle(*study(0, noise=0.01), covariates=COVARIATES, policy=0.7, against=0.3, peers_only=True)
    assert found.value == pytest.approx(0.4 * PEERS.connected.mean(), abs=0.003)


def test_thresholds_weights_and_direction():
    rng = np.random.default_rng(0)
    network = ne.Network.from_edges(*rng.integers(2000, size=(2, 6000)), weight=rng.integers(1, 3, 6000), directed=True)
    treated, peers = rng.random(network.units) < 0.5, network.neighbours
    outcome = (peers.total(treated) >= 1) + 0.01 * rng.normal(size=network.units)
    for summary in (ne.Threshold(total=1), lambda friends: friends.total(friends.values) > 0):
        found = ne.network_tmle(network, treated, outcome, policy=0.3, summaries={"any": summary})
        assert found.value == pytest.approx(np.mean(1 - 0.7**peers.degree), abs=0.003)


class Steps:
    """A learner: the mean outcome in each of some slices of one feature."""

    def __init__(self, column):
        self.column, self.edges = column, np.linspace(-2.5, 2.5, 51)

    def fit(self, x, y):
        slices = np.digitize(x[:, self.column], self.edges)
        self.means = (np.bincount(slices, y, 52) + y.mean()) / (np.bincount(slices, minlength=52) + 1)

    def predict(self, x):
        return self.means[np.digitize(x[:, self.column], self.edges)]


def test_learners_are_used_and_left_as_they_were():
    def estimate(seed, **options):
        network, treated, outcome = study(seed, noise=0.3)
        return ne.network_tmle(network, treated, outcome + wave, covariates=COVARIATES, policy=0.4, **options)

    wave, learner = 2 * np.sin(5 * W), Steps(4)
    found = [estimate(seed, learner=learner, treatment_learner=Steps(2)) for seed in range(20)]
    assert np.mean([covers(item, (expected(0.4) + wave).mean()) for item in found]) >= 0.85
    assert np.mean([item.se for item in found]) < estimate(0).se / 2
    assert not hasattr(learner, "means")


@pytest.mark.parametrize("name", ["pairs", "softblock", "matched villages", "saturation", "three unequal arms"])
def test_designs_of_every_kind(name):
    assignment = make(name).assign(seed=0)
    network, treated = assignment.design.network, assignment.treated
    outcome = treated + network.neighbours.mean(treated) + 0.01 * np.random.default_rng(0).normal(size=network.units)
    found = ne.network_tmle(network, assignment, outcome, policy=0.4)
    assert found.value == pytest.approx(0.4 + 0.4 * network.neighbours.connected.mean(), abs=0.01)
    assert ("approximate" if name in ("softblock", "saturation") else "exact") in found.method


def test_row_order_changes_nothing():
    _, treated, outcome = study(0)
    outcome[::7] = np.nan
    table = pd.DataFrame({"id": NETWORK.ids, "a": treated, "y": outcome, "w": W}).sample(frac=1, random_state=0)
    shuffled = ne.Network.from_edges(*NETWORK.adjacency.nonzero(), ids=table.id)

    def answers(network):
        fit = ne.fit_policies(network, "a", "y", covariates=table, id="id", variance="latent", learner=Steps(4))
        changed = ties.cap_degree(ties.add_ties(ties.move_ties(network, 0.2), 0.1), 8)
        policies = 0.35, ne.Policy.best_connected(network, 0.3, "pagerank"), ne.Policy(0.4, changed)
        return [(found.low, found.high) for found in map(fit.mean, policies)]

    np.testing.assert_allclose(answers(shuffled), answers(NETWORK), rtol=1e-7)


def test_units_without_an_outcome_expose_their_friends_but_are_not_averaged():
    network, treated, outcome = study(0, noise=0.01)
    found = ne.network_tmle(network, treated, np.where(W < 1, outcome, np.nan), covariates=COVARIATES, policy=0.35)
    assert found.value == pytest.approx(expected(0.35)[W < 1].mean(), abs=0.003)


def test_changes_to_ties_do_what_they_say():
    assert ties.cap_degree(NETWORK, 3).degree.max() == ties.raise_degree(NETWORK, 3).degree.min() == 3
    for change, factor in ((ties.remove_ties, 0.7), (ties.add_ties, 1.3), (ties.move_ties, 1)):
        assert change(NETWORK, 0.3).edges == pytest.approx(factor * NETWORK.edges, rel=0.03)
    assert ties.isolate_central(NETWORK, 0.1).degree[NETWORK.degree.argmax()] == 0
    path = ne.Network.from_edges(["a", "b"], ["b", "c"])
    assert ties.with_ties(path, ["c", "a"], ["a", "b"]).degree.tolist() == [2, 2, 2]
    assert ties.without_ties(path, ["c"], ["b"]).degree.tolist() == [1, 1, 0]
    assert ne.Policy.best_connected(path, 2 / 3).chance == pytest.approx([0.5, 1, 0.5])


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"policy": 35}, "between 0 and 1"),
        ({"policy": "all"}, "must hold numbers"),
        ({"policy": [0.1, 0.2]}, "has 2 values"),
        ({"policy": ne.Policy(ties=social_network(10))}, "other units"),
        ({"treated": np.arange(UNITS) % 3}, "0 or 1"),
        ({"treated": np.zeros(UNITS)}, "0 treated units"),
        ({"outcome": np.ones(UNITS)}, "nothing to estimate"),
        ({"probability": 1.0}, "rules out"),
        ({"variance": "latant"}, "Did you mean 'latent'"),
        ({"terms": ["(treatd)"]}, "Did you mean"),
        ({"summaries": {"mine": lambda friends: friends.values}}, "one finite number"),
        ({"learner": object()}, "needs `fit"),
    ],
)
def test_bad_input_is_refused(change, words):
    given = dict(zip(("network", "treated", "outcome"), study(0), strict=True))
    with pytest.raises(ne.NetexpError, match=words):
        ne.network_tmle(**given | {"policy": 0.3} | change)
