"""Trust checks, guardrails and repeated looks, from the spec to the report."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

import netexp_core as ne
from netexp_flows.summaries import summarise_results
from netexp_flows.summaries.circumstances import Circumstances, read_families
from netexp_templates.pages import render_results
from report_records import experiment, record
from trials import Trial

GUARDRAIL = '\n[metrics.cost]\ncolumn = "spend"\nbetter = "lower"\nguardrail = true\n'


@pytest.fixture
def trial(tmp_path):
    return Trial.in_villages(tmp_path)


def test_a_clear_gain_is_launched_until_a_guardrail_objects(trial):
    trial.write_outcomes(trial.respond())
    run = trial.do("run")
    assert run["verdict"]["decision"] == "launch"
    assert run["estimates"][0]["low"] == pytest.approx(run["estimates"][0]["unadjusted"]["low"])
    trial.spec.write_text(trial.spec.read_text() + GUARDRAIL)
    run = trial.do("run")
    assert run["verdict"]["decision"] == "do not launch"
    assert any("the metrics were" in note for note in run["notes"])
    assert "Harmed" in Path(run["report"]).read_text()


@pytest.mark.parametrize("fault", ["differential attrition", "unknown ids"])
def test_a_failed_check_withholds_the_verdict(trial, fault):
    spend = trial.respond(effect=100)
    if fault == "unknown ids":
        spend |= {f"stranger{i}": 1.0 for i in range(50)}
    else:
        spend = {unit: value for unit, value in spend.items() if value < 50 or int(unit[1:]) % 6 < 2}
    trial.write_outcomes(spend)
    run = trial.do("run")
    assert run["verdict"]["decision"] == "invalid"
    assert f"Failed: {fault}" in Path(run["report"]).read_text()


def test_a_look_before_the_planned_end_waits_and_is_stored(trial):
    today = datetime.now(UTC).date()
    period = f"\n[decision]\nstart = {today - timedelta(days=3)}\nend = {today + timedelta(days=10)}\n"
    trial.spec.write_text(trial.spec.read_text() + period)
    trial.write_outcomes(trial.respond(effect=0))
    run = trial.do("run")
    assert run["verdict"]["decision"] == "wait"
    assert 0.995 < run["estimates"][0]["single_level"] < 0.998  # between 3 and 4 days of 14, squared, of 5%
    assert len(list(trial.home.rglob("looks/*.json"))) == 1


def test_later_looks_allow_for_earlier_ones_and_show_the_trend():
    case, start, looks = experiment("no ties"), datetime(2026, 3, 1, tzinfo=UTC), []
    rng, levels = np.random.default_rng(0), []
    for day in (5, 10, 14, 15):
        case.outcomes["spend"] = case.outcomes["spend"] + rng.normal(size=len(case.outcomes["spend"]))
        now = Circumstances(start + timedelta(days=day), start, start + timedelta(days=14), earlier=list(looks))
        results = summarise_results(case.assignment, case.population, case.outcomes, case.spec, None, now, looks.append)
        levels.append(results["estimates"][0]["single_level"])
    assert levels[0] > levels[1] > levels[2] > 0.95
    assert (results["verdict"]["look"], results["verdict"]["final"], len(results["trend"])) == (3, True, 3)
    assert "The trend over looks" in render_results(record(case) | {"results": results})


def test_moving_the_end_after_the_final_look_gives_no_new_error_rate():
    start, looks, rng = datetime(2026, 3, 1, tzinfo=UTC), [], np.random.default_rng(0)
    for week in (1, 2):
        end, influence = start + timedelta(weeks=week), rng.normal(size=100)
        effect = ne.Estimate.from_se(week, 1, estimand="effect", method="", influence=influence)
        reading = read_families({"deciding": [effect]}, Circumstances(end, start, end, earlier=list(looks)), 0.05)
        looks.append(reading.look)
    assert reading.levels["deciding"] > 0.999
