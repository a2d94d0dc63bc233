"""Ranges of spillover, the flip and the frontier, and constraints on a design."""

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.design import survey
from netexp_core.design.choice import Score
from netexp_core.design.spillovers import Options
from worlds import village_network


def random_options(seed, rule):
    rng = np.random.default_rng(seed)
    variances, biases = np.sort(10 ** rng.uniform(-3.5, 0, 8)), np.sort(rng.random(8))[::-1]
    bernoulli = Score(10_000, 1.0, 1e-4)
    return Options([bernoulli, *(Score(9, b, v) for b, v in zip(biases, variances, strict=True))], bernoulli, rule)


@pytest.mark.parametrize("rule", ["sqrt(K)*phi", "sqrt(K*phi)"])
@pytest.mark.parametrize("seed", range(5))
def test_the_flip_is_the_nearest_change_of_verdict_on_a_fine_grid(seed, rule):
    options, grid = random_options(seed, rule), np.geomspace(1e-4, 1e3, 1500)
    verdicts = np.array([options.verdict(spillover) for spillover in grid])
    changes = grid[1:][verdicts[1:] != verdicts[:-1]]
    for spillover in (0.001, 0.1, 3):
        assert options.flip(spillover) == pytest.approx(changes[np.abs(np.log(changes / spillover)).argmin()], rel=0.02)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("low", "high"), [(0, 0.3), (0.02, 0.5), (0.2, 2)])
def test_no_spillover_in_the_range_leads_to_less_regret(seed, low, high):
    options, grid = random_options(seed, "sqrt(K)*phi"), np.linspace(low, high, 400)
    least = np.min([one.worst_case_mse(grid, 1) for one in options.clusterings], axis=0)

    def regret(spillover):
        design = options.best(spillover) if options.verdict(spillover) == "cluster" else options.bernoulli
        return (design.worst_case_mse(grid, 1) / least).max()

    working, claimed = options.least_regret(low, high)
    assert low <= working <= high
    assert claimed == pytest.approx(regret(working))
    assert claimed <= min(map(regret, grid)) + 1e-9


@pytest.mark.parametrize("own", [False, True])
def test_the_design_changes_on_either_side_of_the_reported_flip(own):
    network, village = village_network()
    options = {"outcome_sd": 7, "clusters": village if own else None}
    flips = [ne.choose_design(network, spillover=spillover, **options).choice.flips_at for spillover in (0, 7)]
    assert flips[0] == pytest.approx(flips[1], rel=0.03)
    sides = [ne.choose_design(network, spillover=flips[0] * side, **options).method for side in (0.95, 1.05)]
    assert sides == ["bernoulli", "cluster"]


def test_a_range_has_less_regret_than_either_end_and_the_analysis_allows_for_its_top():
    network, low, high = village_network(villages=100, leak=0.3)[0], 0.15, 1.5
    design = ne.choose_design(network, spillover=[low, high])
    choice, ends = design.choice, {xi: ne.cluster(network, xi) for xi in (4 / low**2, 4 / high**2)}

    def regret(bias, variance):
        return max((bias**2 + xi * variance) / best.objective for xi, best in ends.items())

    assert choice.regret == pytest.approx(regret(choice.bias, 1 / choice.effective_clusters), rel=0.03)
    assert all(choice.regret < 0.9 * regret(end.bias, end.variance) for end in ends.values())
    assert low < choice.spillover < high == design.plan.spillover


def test_a_large_network_gets_fewer_searches_and_nearly_the_same_error(monkeypatch):
    network = village_network(villages=100, leak=0.3)[0]
    usual = ne.choose_design(network, spillover=0.5).choice
    monkeypatch.setattr(survey, "LARGE_WORK", 0)
    large = ne.choose_design(network, spillover=0.5).choice
    errors = [min(one.expected_rmse for one in choice.candidates) for choice in (usual, large)]
    assert errors[1] == pytest.approx(errors[0], rel=0.05)
    assert large.flips_at == pytest.approx(usual.flips_at, rel=0.05)
    assert len(large.frontier) < len(usual.frontier)


@pytest.mark.parametrize(("spillover", "method"), [(0.001, "bernoulli"), (1, "cluster"), ([0.3, 2], "cluster")])
def test_constraints_hold_under_either_decision(spillover, method):
    network = village_network()[0]
    homes = [unit // 2 if unit < 400 else None for unit in range(600)]
    design = ne.choose_design(network, spillover=spillover, together=homes, largest_cluster=8, fewest_clusters=110)
    assert design.choice.method == method
    assert (design.clusters[:400:2] == design.clusters[1:400:2]).all()
    assert design.coins.sizes.max() <= 8
    assert design.coins.count == 400 if method == "bernoulli" else 110 <= design.coins.count < 400
    groups = ne.score_clusters(network, [*homes[:400], *range(400, 600)], 0)
    assert design.choice.bernoulli == pytest.approx((400, groups.bias, groups.variance))


def test_groups_share_a_coin_without_a_network():
    design = ne.choose_design(ne.Network.without_ties(range(40)), together=np.arange(40) // 4)
    assert (design.clusters == np.arange(40) // 4).all()


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"largest_cluster": 19}, "largest has 20"),
        ({"fewest_clusters": 31}, "there are 30"),
        ({"together": np.arange(600) // 3}, "split the groups"),
    ],
)
def test_own_clusters_that_break_a_constraint_are_refused(limits, message):
    with pytest.raises(ne.InputError, match=message):
        ne.choose_design(village_network()[0], spillover=0.5, clusters=np.arange(600) // 20, **limits)


def test_clusters_asked_for_with_no_spillover_have_finite_expected_errors():
    choice = ne.choose_design(village_network()[0], spillover=0, method="cluster", estimator="exposure").choice
    assert choice.candidates
    assert np.isfinite([candidate.expected_rmse for candidate in choice.candidates]).all()
