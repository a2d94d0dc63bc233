import itertools
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import netexp_core as ne
from netexp_core.design.coins import Coins
from netexp_core.interference.conditions import Condition, Neighbourhoods
from netexp_core.interference.sample import Sample
from netexp_core.interference.weighting import TREATED, ConditionAnalysis

DESIGNS = {
    "complete": ([0] * 6, [[0.5, 0.5]]),
    "rounded": ([0] * 6, [[0.6, 0.4]]),
    "flips": (range(5), [[0.5, 0.5], [0.3, 0.7], [0.6, 0.4], [0.5, 0.5], [0.7, 0.3]]),
    "pairs": ([0, 0, 1, 1, 2, 2], [[0.5, 0.5]] * 3),
    "mixed": ([0, 0, 0, 1, 1, 2], [[0.5, 0.5], [0.3, 0.7], [0.6, 0.4]]),
    "three arms": ([0, 0, 0, 0, 1], [[0.4, 0.3, 0.3], [0.3, 0.3, 0.4]]),
    "four arms": ([0] * 4, [[0.4, 0.1, 0.1, 0.4]]),
}


def design_of(network, of_unit, block, shares):
    coins = Coins(np.array(of_unit, np.int32), np.array(block, np.int32), np.array(shares))
    return ne.Design(network, coins, tuple("abcd"[: len(shares[0])]))


def small_design(name, seed):
    rng, (block, shares), units = np.random.default_rng(seed), DESIGNS[name], 24
    ends, weight = rng.integers(units, size=(2, 36)), rng.random(36) + 0.1 if seed % 2 else None
    network = ne.Network.from_edges(*ends, ids=np.arange(units), weight=weight, directed=seed == 1)
    return design_of(network, np.arange(units) % len(block), block, shares)


def every_draw(coins):
    """Each draw with its chance. The shares are in tenths, so ten offsets stand for them all."""
    by_block = []
    for size, shares in zip(coins.block_sizes, coins.shares, strict=True):
        tally = Counter()
        for offset in np.arange(0.05, 1, 0.1):
            orders = set(itertools.permutations(np.searchsorted(np.cumsum(shares), (np.arange(size) + offset) / size)))
            tally.update(dict.fromkeys(orders, 0.1 / len(orders)))
        by_block.append(tally.items())
    for parts in itertools.product(*by_block):
        yield np.concatenate([part[0] for part in parts]).astype(np.int16), np.prod([part[1] for part in parts])


def meets(design, landed, share, own, others):
    ties, arm = design.network.adjacency.toarray() != 0, landed[design.clusters]
    enough = (ties & (arm == others)).sum(axis=1) >= share * ties.sum(axis=1)
    return (arm == own) & enough & (ties.any(axis=1) | (own == others))


def villages(rng, count, crossing=0.03):
    village = np.repeat(np.arange(count), rng.integers(20, 60, count))
    source, sizes = np.repeat(np.arange(len(village)), 4), np.bincount(village)
    near = (np.cumsum(sizes) - sizes)[village[source]] + rng.integers(sizes[village[source]])
    target = np.where(rng.random(len(source)) < crossing, rng.integers(len(village), size=len(source)), near)
    return ne.Network.from_edges(source, target), village


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("seed", range(2))
def test_chances_equal_those_of_enumeration(name, seed):
    design = small_design(name, seed)
    draws, arms = list(every_draw(design.coins)), (0, len(design.arms) - 1)
    for share, own, others in itertools.product((0.25, 0.5, 0.75, 1), arms, arms):
        condition = Condition(Neighbourhoods(design, share), own, others)
        expected = sum(chance * meets(design, landed, share, own, others) for landed, chance in draws)
        np.testing.assert_allclose(condition.chance, expected, atol=1e-13)
        np.testing.assert_array_equal(condition.possible, expected > 0)


def test_the_enumeration_is_of_the_real_draw():
    coins, rng = small_design("three arms", 0).coins, np.random.default_rng(0)
    seen = Counter(tuple(coins.draw(rng)) for _ in range(5000))
    observed, expected = zip(*((seen[tuple(landed)], 5000 * p) for landed, p in every_draw(coins)), strict=True)
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_horvitz_thompson_is_unbiased_and_its_variance_conservative(name, share, seed):
    design, rng = small_design(name, seed), np.random.default_rng(seed)
    around, arm = Neighbourhoods(design, share), len(design.arms) - 1
    draws, chances = zip(*every_draw(design.coins), strict=True)
    control = rng.normal(size=24) + seed % 3
    control[3] = np.nan
    treated = control + rng.normal(size=24) * (seed % 2)
    template = ConditionAnalysis(Sample(design.assign(0), control, {}), around)
    for effect in template.effects:
        first, (own, others) = template.contrast(effect, design.arms[arm]), TREATED[effect]
        if not first.included.any():
            continue
        # At a share of a half a unit can meet both of the spillover's conditions, which then need one outcome.
        other = control if effect == "spillover" and share == 0.5 else treated
        results = []
        for landed in draws:
            outcome = np.where(meets(design, landed, share, 0, 0), control, 99 + control)
            outcome = np.where(meets(design, landed, share, arm * own, arm * others), other, outcome)
            sample = Sample(ne.Assignment(design, landed), outcome, {})
            results.append(type(first)(sample, first.conditions, effect).unbiased())
        values, variances = np.array(results).T
        truth = (other - control)[first.included].mean()
        assert values @ chances == pytest.approx(truth, abs=1e-12)
        assert variances @ chances >= (values - truth) ** 2 @ chances - 1e-12


@pytest.mark.parametrize("name", ["awards_ht_bernoulli", "awards_ht_complete"])
def test_own_arm_matches_estimatr(public_data, name):
    cases = json.loads((public_data / "regression/expected.json").read_text())
    case = next(case for case in cases if case["name"] == name)
    rows = pd.read_csv(public_data / "regression" / case["file"])
    assignment = ne.declare_assignment(
        ne.Network.without_ties(np.arange(len(rows))),
        rows["treated"].to_numpy(),
        clusters=rows["school_id"].to_numpy(),
        probability=np.full(len(rows), 0.5) if case["assignment"] == "bernoulli" else None,
    )
    result = ne.horvitz_thompson(assignment, rows[case["outcome"]].to_numpy())
    expected = [case["answers"][key] for key in ("estimate", "se", "p", "ci_low", "ci_high")]
    assert [result.value, result.se, result.p_value, result.low, result.high] == pytest.approx(expected, rel=1e-8)


def test_a_hub_has_its_hypergeometric_and_binomial_chances():
    units, degree = 20_000, 15_000
    network = ne.Network.from_edges(np.zeros(degree, int), np.arange(1, degree + 1), ids=np.arange(units))
    complete = design_of(network, np.arange(units), np.zeros(units), [[0.5, 0.5]])
    flips = design_of(network, np.arange(units), np.arange(units), [[0.5, 0.5]] * units)
    for design, law in [
        (complete, stats.hypergeom(units - 1, units // 2 - 1, degree)),
        (flips, stats.binom(degree, 0.5)),
    ]:
        assert Condition(Neighbourhoods(design, 0.5), 1, 1).chance[0] == pytest.approx(law.sf(7499) / 2, rel=1e-9)
    assert not Condition(Neighbourhoods(complete, 1), 1, 1).possible[0]
    assert Condition(Neighbourhoods(flips, 1), 1, 1).possible[0]
    with pytest.raises(ne.EstimationError, match="an interval needs 5"):  # nearly everyone hangs on the hub's coin
        ne.hajek(flips.assign(0), np.arange(units))


def star_on_clusters(sizes):
    """A hub with a coin of its own, tied to everyone in clusters of these sizes, all in one block."""
    cluster = np.repeat(np.arange(len(sizes) + 1), [1, *sizes])
    network = ne.Network.from_edges(np.zeros(len(cluster) - 1, int), np.arange(1, len(cluster)))
    return design_of(network, cluster, np.zeros(len(sizes) + 1), [[0.5, 0.5]])


def test_a_hub_beside_uneven_clusters_has_its_exact_chance():
    large = np.arange(1001)  # how many of the hub's 999 fellow treated coins are clusters of 14
    expected = stats.hypergeom(1999, 1000, 999).pmf(large)[14 * large + 999 - large >= 7500].sum() / 2
    condition = Condition(Neighbourhoods(star_on_clusters([1] * 999 + [14] * 1000), 0.5), 1, 1)
    assert condition.chance[0] == pytest.approx(expected, rel=1e-9)


def test_a_chance_that_is_out_of_reach_is_refused():
    design = star_on_clusters([1, 5] * 10_000)
    with pytest.raises(ne.EstimationError, match="Ask for all neighbours"):
        ne.hajek(design.assign(0), np.arange(design.network.units), share=0.5)


def test_units_that_cannot_meet_a_condition_are_counted_and_left_out():
    rng = np.random.default_rng(0)
    network, village = villages(rng, 40)
    assignment = design_of(network, village, [0] * 40, [[0.5, 0.5]]).assign(0)
    outcome = rng.normal(size=len(village))
    analysis = ne.exposure_conditions(assignment, outcome)
    ties = network.adjacency.toarray()
    tied_at_home = (ties & (village[:, None] == village)).any(axis=1)
    assert [count.never for count in analysis.counts()] == [0, 0, tied_at_home.sum(), tied_at_home.sum()]
    assert analysis.counts()[1].reached == meets(assignment.design, assignment.landed, 1, 1, 1).sum()
    with pytest.raises(ne.EstimationError, match="smaller share"):
        analysis.contrast("spillover").hajek()


def test_rare_units_and_missing_outcomes_do_not_move_the_estimate():
    rng = np.random.default_rng(1)
    network = ne.Network.from_edges(*rng.integers(3000, size=(2, 4500)), ids=np.arange(3000))
    assignment = design_of(network, np.arange(3000), np.zeros(3000), [[0.5, 0.5]]).assign(1)
    outcome = np.where(network.degree > 5, 1e9, 5 + 2.0 * assignment.treated)
    outcome[::7] = np.nan
    result = ne.hajek(assignment, outcome)
    assert result.value == pytest.approx(2)
    assert f"among the {(outcome < 10).sum():,} of" in result.estimand
    assert ne.exposure_conditions(assignment, outcome).counts()[0].rarely == (network.degree > 5).sum()


@pytest.mark.parametrize(
    "options", [{"share": 1.5}, {"share": np.nan}, {"effect": "x"}, {"share": 0, "effect": "direct"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(ne.InputError, match=r"share|effect"):
        ne.hajek(small_design("complete", 0).assign(0), np.arange(24.0), **options)


@pytest.mark.parametrize(
    ("count", "paired", "share"),
    [
        (60, False, 0.75),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [(24, False, 1), (60, False, 1), (60, True, 0.75)]),
    ],
)
def test_intervals_cover_on_villages_without_being_wide(count, paired, share):
    rng = np.random.default_rng(count)
    network, village = villages(rng, count)
    block = np.arange(count) // (2 if paired else count)
    design = design_of(network, village, block, [[0.5, 0.5]] * (block[-1] + 1))
    base = 3 + rng.normal(size=len(village)) + 0.3 * rng.normal(size=count)[village]
    first, results = ne.exposure_conditions(design.assign(0), base, share=share).contrast(), []
    for seed in range(500):
        assignment = design.assign(seed)
        outcome = base + (first.conditions[0].slack(assignment.landed) >= 0)
        contrast = type(first)(Sample(assignment, outcome, {}), first.conditions, "launch")
        try:
            results.append((contrast.hajek(), contrast.horvitz_thompson()))
        except ne.EstimationError:
            continue
    assert len(results) > 250
    for estimates in zip(*results, strict=True):
        coverage = np.mean([each.low <= 1 <= each.high for each in estimates])
        assert coverage >= 0.93
    hajek = [pair[0] for pair in results]
    assert np.mean([each.se for each in hajek]) < 1.35 * np.std([each.value for each in hajek])
