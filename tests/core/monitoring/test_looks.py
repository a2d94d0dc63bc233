import numpy as np
import pytest
from scipy import stats

import netexp_core as ne
from netexp_core.monitoring.checks import Check
from netexp_core.monitoring.looks import nominal_levels
from netexp_core.monitoring.verdict import Goal, decide


def with_influence(influence, value=0.0):
    influence = np.asarray(influence, dtype=float)
    return ne.Estimate.from_se(value, np.linalg.norm(influence), estimand="effect", method="", influence=influence)


def test_one_estimate_at_one_look_is_unchanged():
    estimate = with_influence([3, 4], 1.0)
    assert ne.adjusted([estimate])[0].low == pytest.approx(estimate.low)


def test_independent_estimates_get_sidaks_level_and_copies_cost_nothing():
    assert nominal_levels([ne.take_look(list(map(with_influence, np.eye(5))))]) == pytest.approx(
        [1 - 0.95**0.2], rel=0.05
    )
    assert nominal_levels([ne.take_look([with_influence([1, 2])] * 5)]) == pytest.approx([0.05], rel=0.03)


def test_a_growing_sample_gets_the_group_sequential_bounds():
    looks = [ne.take_look([with_influence(np.arange(3) <= k)], ne.spent_by((k + 1) / 3)) for k in range(3)]
    bounds = stats.norm.isf(np.array(nominal_levels(looks)) / 2)
    times = np.arange(1, 4)
    correlation = np.sqrt(np.minimum.outer(times, times) / np.maximum.outer(times, times))
    for k in (2, 3):
        inside = stats.multivariate_normal(cov=correlation[:k, :k]).cdf(bounds[:k], lower_limit=-bounds[:k], rng=0)
        assert 1 - inside == pytest.approx(0.05 * (k / 3) ** 2, abs=0.002)
    assert nominal_levels(looks[:2]) == pytest.approx(nominal_levels(looks)[:2])


def test_the_sketch_keeps_the_correlation_of_many_coins():
    one, other = np.random.default_rng(0).normal(size=(2, 100_000))
    first, second = ne.take_look([with_influence(one), with_influence(0.8 * one + 0.6 * other)]).directions
    assert first @ second == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("villages", "trials"), [(60, 60), *(pytest.param(v, 2000, marks=pytest.mark.slow) for v in (12, 60))]
)
def test_fourteen_daily_looks_at_nothing_give_few_false_verdicts(villages, trials):
    rng, village = np.random.default_rng(0), np.arange(10 * villages) % villages
    design = ne.choose_design(ne.Network.without_ties(range(len(village))), clusters=village)
    false, unadjusted = [], []
    for trial in range(trials):
        assignment, habit = design.assign(trial), 0.2 * rng.normal(size=len(village))
        totals = np.cumsum(
            habit + rng.normal(size=(14, len(village))) + 0.3 * rng.normal(size=(14, villages))[:, village], axis=0
        )
        estimates = [ne.estimate(assignment, total) for total in totals]
        looks = [ne.take_look([estimate], ne.spent_by((day + 1) / 14)) for day, estimate in enumerate(estimates)]
        p_values = np.array([estimate.p_value for estimate in estimates])
        unadjusted.append((p_values < 0.05).any())
        false.append(unadjusted[-1] and (p_values < nominal_levels(looks)).any())
    print(f"{villages} villages: {np.mean(false):.1%} false verdicts, {np.mean(unadjusted):.1%} unadjusted")
    assert np.mean(false) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)
    assert np.mean(unadjusted) > np.mean(false)


def goal(low, high, metric="spend", **options):
    return Goal(metric, with_influence([(high - low) / 3.92], (low + high) / 2), **options)


@pytest.mark.parametrize(
    ("goals", "final", "decision"),
    [
        ([goal(1, 2)], False, "launch"),
        ([goal(1, 2, higher_is_better=False)], False, "do not launch"),
        ([goal(-1, 2)], False, "wait"),
        ([goal(-1, 2)], True, "do not launch"),
        ([goal(1, 2), goal(-2, -1, "retention")], False, "do not launch"),
        ([goal(1, 2), goal(-2, 1, "retention")], False, "launch"),
        ([goal(1, 2), goal(-2, 1, "retention", margin=1.5)], False, "wait"),
        ([goal(1, 2), goal(-2, -1, "retention", margin=3)], False, "launch"),
        ([goal(1, 2), Goal("retention", None)], False, "wait"),
    ],
)
def test_the_verdict_follows_the_intervals(goals, final, decision):
    assert decide({"new": goals}, [Check("sample ratio", True, "")], final=final).decision == decision


def test_a_failed_check_withholds_the_verdict_and_the_surest_safe_arm_wins():
    goals = {"a": [goal(1, 9)], "b": [goal(2, 3)], "c": [goal(5, 6), goal(-2, -1, "retention")]}
    assert decide(goals, [], final=False).arm == "b"
    assert decide(goals, [Check("sample ratio", False, "")], final=True).decision == "invalid"
