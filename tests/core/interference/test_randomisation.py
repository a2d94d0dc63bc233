"""Size by enumeration and by simulation, power, and what must not change a p-value."""

import itertools
import json

import numpy as np
import pytest
from scipy import stats

import netexp_core as ne
from netexp_core.design.coins import Coins
from netexp_core.interference.focal import focal_coins
from netexp_core.interference.redraws import conditional_law
from netexp_core.simulation.graphs import social_network
from netexp_core.simulation.outcomes import simulate_outcomes

BOTH = pytest.mark.parametrize("run", [ne.no_effect_test, ne.no_spillover_test])
UNITS = 600


def design_of(network, of_unit, block, shares):
    shares = np.array(shares)
    return ne.Design(network, Coins(np.array(of_unit), np.array(block), shares), tuple("abc"[: shares.shape[1]]))


def ring(units):
    return ne.Network.from_edges(np.arange(units), (np.arange(units) + 1) % units, ids=np.arange(units))


def small(kind):
    chance = np.linspace(0.3, 0.6, 8)
    return {
        "complete": lambda: design_of(ring(10), range(10), [0] * 10, [[0.5, 0.5]]),
        "rounded": lambda: design_of(ring(9), range(9), [0] * 9, [[0.6, 0.4]]),
        "flips": lambda: design_of(ring(8), range(8), range(8), np.c_[1 - chance, chance]),
        "pairs": lambda: design_of(ring(14), range(14), np.arange(14) // 2, [[0.5, 0.5]] * 7),
        "clusters": lambda: design_of(ring(26), np.arange(26) // 3, [0] * 9, [[0.5, 0.5]]),
        "three arms": lambda: design_of(ring(12), np.arange(12) // 2, [0] * 6, [[1 / 3] * 3]),
    }[kind]()


def large(kind):
    network, unit = social_network(UNITS, degree=6, seed=1), np.arange(UNITS)
    chance = np.where(network.degree > 5, 0.7, 0.2)
    return {
        "bernoulli": lambda: design_of(network, unit, unit * 0, [[0.5, 0.5]]),
        "uneven flips": lambda: design_of(network, unit, unit, np.c_[1 - chance, chance]),
        "pairs": lambda: design_of(network, unit, unit // 2, [[0.5, 0.5]] * (UNITS // 2)),
        "clusters": lambda: design_of(network, unit // 5, np.arange(UNITS // 5) % 7, [[0.6, 0.4]] * 7),
        "three arms": lambda: design_of(network, unit, unit % 4, [[0.5, 0.3, 0.2]] * 4),
    }[kind]()


SMALL = pytest.mark.parametrize("kind", ["complete", "rounded", "flips", "pairs", "clusters", "three arms"])
LARGE = pytest.mark.parametrize("kind", ["bernoulli", "uneven flips", "pairs", "clusters", "three arms"])


def p_values_of_every_draw(design, run, respond, covariates):
    law = conditional_law(design.assign(seed=0), np.zeros(design.coins.count, dtype=bool))
    rows = []
    for draw, chance in law.every():
        assignment = ne.Assignment(design, draw[np.argsort(law.free)])
        try:
            rows.append((run(assignment, respond(assignment), covariates=covariates).p_value, chance))
        except ne.EstimationError:  # a refusal rejects nothing
            rows.append((1.0, chance))
    return np.array(rows).T


def assert_valid(p_values, chances):
    assert chances.sum() == pytest.approx(1)
    assert p_values.min() <= 1 / 3 + 1e-9
    for level in np.unique(p_values):
        assert chances[p_values <= level].sum() <= level + 1e-9


@pytest.mark.parametrize("kind", ["rounded", "flips", "pairs", "three arms"])
def test_no_effect_has_its_size_at_every_level_over_every_draw(kind):
    design = small(kind)
    outcome, before = np.random.default_rng(2).poisson(2, (2, design.network.units)).astype(float)
    outcome[1] = np.nan
    assert_valid(*p_values_of_every_draw(design, ne.no_effect_test, lambda _: outcome, {"before": before}))


@SMALL
def test_no_spillover_has_its_size_over_every_draw_when_own_arm_moves_outcomes_and_attrition(kind):
    design = small(kind)
    baseline, before, effect = np.random.default_rng(3).normal(size=(3, design.network.units))
    effect[:2] = np.nan

    def respond(assignment):
        return baseline.cumsum() + np.where(assignment.treated, 10 + 5 * effect, 0) * assignment.arm_codes

    assert_valid(*p_values_of_every_draw(design, ne.no_spillover_test, respond, {"before": before}))


def test_without_ties_it_is_fishers_exact_test():
    outcome, arm = np.array([1, 1, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0.0]), np.repeat([1, 0], 6)
    result = ne.no_effect_test(ne.declare_assignment(ne.Network.without_ties(np.arange(12)), arm), outcome)
    assert result.p_value == pytest.approx(stats.fisher_exact([[5, 1], [1, 5]]).pvalue)
    assert str(result) == "no effect: p = 0.0801 (all 924 possible draws of 12 coins; 12 outcomes)"
    assert json.loads(json.dumps(result.to_dict()))["enumerated"] is True


def test_no_spillover_matches_permuting_the_other_units_by_hand():
    design = design_of(ring(16), range(16), [0] * 16, [[0.5, 0.5]])
    assignment, focal = design.assign(seed=4), focal_coins(design)
    z, outcome = assignment.treated.astype(float), np.random.default_rng(0).normal(size=16)
    residuals = (outcome - np.array([outcome[focal & (z == arm)].mean() for arm in z])) * focal
    score = (np.roll(residuals, 1) + np.roll(residuals, -1))[~focal]

    def statistic(others):
        terms = (np.array(others) - np.mean(others)) * (score - score.mean())
        return abs(terms.sum()) / np.linalg.norm(terms)

    every = np.array([statistic(others) for others in set(itertools.permutations(z[~focal].tolist()))])
    result = ne.no_spillover_test(assignment, outcome)
    assert (result.units, result.draws) == (8, len(every))
    assert result.p_value == pytest.approx(np.mean(every >= statistic(z[~focal]) - 1e-9))


def rejections(run, design, trials, *, direct=0.0, spillover=0.0, shape="linear"):
    """Friends have similar noise, the direct effect varies with degree and among friends, and a tenth are missing."""
    network, rejected = design.network, 0
    model = simulate_outcomes(network, direct=0, spillover=spillover, shape=shape, seed=5)
    effect = direct * (network.degree / network.degree.mean() + network.neighbours.mean(model.before))
    for trial in range(trials):
        assignment = design.assign(seed=trial)
        outcome = model.respond(assignment.treated) + effect * assignment.treated
        outcome[::10] = np.nan
        rejected += run(assignment, outcome, covariates={"before": model.before}, draws=39, seed=trial).p_value <= 0.05
    return rejected


@LARGE
@pytest.mark.parametrize("trials", [120, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("run", "direct"), [(ne.no_effect_test, 0), (ne.no_spillover_test, 5)])
def test_simulated_size(kind, trials, run, direct):
    assert stats.binomtest(rejections(run, large(kind), trials, direct=direct), trials, 0.05).pvalue > 0.001


@LARGE
def test_power(kind):
    design = large(kind)
    assert rejections(ne.no_effect_test, design, 20, direct=0.5) >= 16
    assert rejections(ne.no_effect_test, design, 20, spillover=-1.5) >= 16
    assert rejections(ne.no_spillover_test, design, 20, direct=0.5, spillover=2.5) >= 16


@BOTH
def test_a_covariate_reveals_an_effect_that_its_noise_hides(run):
    assignment = large("bernoulli").assign(seed=0)
    before, noise = np.random.default_rng(0).normal(size=(2, UNITS))
    outcome = 500 * before + noise + 3 * assignment.design.network.neighbours.mean(assignment.treated)
    assert run(assignment, "y", covariates={"y": outcome, "before": before}).p_value == 0.001
    assert run(assignment, outcome).p_value > 0.05


@BOTH
@pytest.mark.parametrize("size", [1, 4])
def test_only_the_seed_changes_the_p_value_not_row_order_names_or_scale(run, size):
    rng = np.random.default_rng(0)
    ties, cluster = rng.integers(200, size=(600, 2)), np.arange(200) // size
    arm, outcome = rng.integers(2, size=200)[cluster], rng.normal(size=200)

    def p_value(rows, names, scale=1.0, seed=0):
        network = ne.Network.from_edges(*rng.permutation(ties).T, ids=rows)
        named = names[cluster[rows]]
        assignment = ne.declare_assignment(network, arm[rows], clusters=named, blocks=names[cluster[rows] % 3])
        return run(assignment, scale * outcome[rows], seed=seed).p_value

    first = p_value(np.arange(200), np.arange(200))
    assert p_value(rng.permutation(200), rng.permutation(200), scale=-1e200) == first
    assert p_value(np.arange(200), np.arange(200), seed=1) != first


def test_an_outcome_that_own_arm_explains_entirely_shows_no_spillover():
    assignment = large("bernoulli").assign(seed=0)
    assert ne.no_spillover_test(assignment, 0.1 + 0.7 * assignment.treated).p_value == 1


def test_followers_are_focal_and_those_they_follow_are_redrawn():
    network = ne.Network.from_edges(np.arange(10, 50), np.arange(40) % 10, ids=np.arange(50), directed=True)
    assert focal_coins(design_of(network, range(50), [0] * 50, [[0.5, 0.5]])).tolist() == [False] * 10 + [True] * 40


@pytest.mark.parametrize(
    ("network", "grouping", "message"),
    [
        (ne.Network.without_ties(np.arange(8)), {}, "no ties"),
        (ne.Network.from_edges([0, 2, 4, 6], [1, 3, 5, 7]), {"clusters": np.arange(8) // 2}, "No tie crosses"),
        (ne.Network.from_edges([0, 1, 4, 5], [2, 3, 6, 7]), {"blocks": [0, 1, 0, 1, 2, 3, 2, 3]}, "could differ"),
    ],
)
def test_spillover_that_the_design_cannot_show_is_refused(network, grouping, message):
    assignment = ne.declare_assignment(network, np.arange(8) // 2 % 2, **grouping)
    with pytest.raises(ne.EstimationError, match=message):
        ne.no_spillover_test(assignment, np.arange(8.0))


@BOTH
@pytest.mark.parametrize("setting", [{"draws": 0}, {"draws": 9.5}, {"draws": 10**9}, {"seed": -1}, {"seed": None}])
def test_bad_settings_are_refused(run, setting):
    with pytest.raises(ne.InputError, match=next(iter(setting))):
        run(small("complete").assign(seed=0), np.arange(10.0), **setting)
