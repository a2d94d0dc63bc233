import json
from dataclasses import replace

import numpy as np
import pytest

import netexp_core as ne
from netexp_core.design.plan import Plan
from report_records import DIRECT, SPILLOVER, experiment, results_summary, usual

THREE_ARMS = {"control": 0.4, "a": 0.3, "b": 0.3}


@pytest.mark.parametrize("kind", ["cluster", "bernoulli", "elsewhere", "no ties"])
def test_first_estimate_is_the_primary_launch_effect(kind):
    case = experiment(kind)
    summary = results_summary(case)
    direct = ne.estimate(case.assignment, case.outcomes["spend"], covariates=case.population.covariates)
    named = {"metric": "spend", "arm": case.assignment.design.arms[1]}
    one_look = {"single_level": 0.95, "unadjusted": {"low": direct.low, "high": direct.high}}
    assert summary["estimates"][0] == named | direct.to_dict() | one_look
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


def test_planted_effect_is_recovered():
    primary = usual("cluster")["results"]["estimates"][0]
    assert primary["value"] == pytest.approx(DIRECT + SPILLOVER, abs=0.3)


def test_every_metric_and_arm_has_both_estimates():
    estimates = results_summary(experiment(arms=THREE_ARMS))["estimates"]
    pairs = [("spend", "a"), ("spend", "b"), ("visits", "a"), ("visits", "b")]
    assert [(item["metric"], item["arm"]) for item in estimates if "bootstrap" not in item["method"]] == pairs * 2
    assert estimates[0]["estimand"] != estimates[4]["estimand"]


def test_spillover_is_rescaled_for_a_secondary_metric():
    case = experiment()
    design = replace(case.assignment.design, plan=Plan("difference", spillover=0.5, outcome_sd=1.0))
    case.assignment = replace(case.assignment, design=design)
    before = results_summary(case)["estimates"][1]
    case.outcomes["visits"] *= 1000
    assert before["bias"] > 0
    assert results_summary(case)["estimates"][1]["bias"] == pytest.approx(1000 * before["bias"])


def test_refusal_of_the_primary_metric_is_raised_with_its_name():
    case = experiment()
    case.outcomes["spend"][:] = 3.0
    with pytest.raises(ne.NetexpError, match="primary metric 'spend'"):
        results_summary(case)


@pytest.mark.parametrize("value", [3.0, np.nan])
def test_refusal_of_a_secondary_metric_is_recorded(value):
    case = experiment()
    case.outcomes["visits"][:] = value
    summary = results_summary(case)
    assert {item["metric"] for item in summary["estimates"]} == {"spend"}
    assert summary["effects"][1]["comparisons"][0]["launch"]["refused"]
    assert summary["arms"][0]["metrics"][1]["mean"] == (None if np.isnan(value) else value)


def test_missing_outcomes_are_attrition_and_not_zero():
    case = experiment(arms=THREE_ARMS)
    for row in results_summary(case)["arms"]:
        inside = case.assignment.arm == row["arm"]
        outcome, spend = case.outcomes["spend"][inside], row["metrics"][0]
        assert (row["units"], row["clusters"]) == (inside.sum(), len(set(case.assignment.design.clusters[inside])))
        assert spend["missing"] == np.isnan(outcome).sum() > 0
        assert spend["attrition"] == pytest.approx(np.isnan(outcome).mean())
        assert spend["mean"] == pytest.approx(np.nanmean(outcome))


def test_units_in_a_block_that_lacks_an_arm_are_counted():
    case = experiment("no ties")
    unit = np.arange(case.population.network.units)
    assert results_summary(case)["uncompared"] == 0
    case.assignment = ne.declare_assignment(case.population.network, np.where(unit < 50, 1, unit % 2), blocks=unit < 50)
    assert results_summary(case)["uncompared"] == 50
