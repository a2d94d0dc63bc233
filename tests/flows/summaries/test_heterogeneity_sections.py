from pathlib import Path

import pytest

from trials import Trial, read_csv


def ask(trial, settings):
    trial.edit("[outcomes]", f"[analysis]\nredraws = 0\n{settings}\n\n[outcomes]")


def test_balance_segments_and_unit_effects_reach_the_pages_and_the_record(tmp_path):
    trial = Trial.in_villages(tmp_path, ids=["=1+1", *(f"h{i}" for i in range(143))])
    trial.edit('clusters = "village"', 'method = "bernoulli"\nbalance = "softblock"')
    trial.edit(",a,", ",<b>a,", "units.csv")
    ask(trial, 'segments = ["kind", "age"]\nunit_effects = true')
    design = trial.do("design")
    balance = design["design"]["balance"]
    assert balance["friedman_rafsky"] > balance["by_chance"] + 0.1
    assert balance["differences"][0]["difference"] < balance["difference_by_chance"] / 2
    assert "Friedman-Rafsky" in Path(design["report"]).read_text()

    spend = trial.respond(effect=2.0)
    del spend["h7"]
    trial.write_outcomes(spend)
    run = trial.do("run")
    kind, age = run["results"]["segments"]["groupings"]
    assert [(row["segment"], row["units"]) for row in kind["segments"]] == [("<b>a", 72), ("b", 72)]
    assert all(abs(row["value"] - 2) < 3 * row["se"] for row in kind["segments"])
    assert len(age["segments"]) == 4
    page = Path(run["report"]).read_text()
    assert all(words in page for words in ("Effects by segment", "&lt;b&gt;a", "are direct effects"))
    assert "<b>a" not in page

    effects = {row["unit_id"]: row["effect"] for row in read_csv(run["unit_effects_file"])}
    assert set(effects) == {row["unit_id"] for row in read_csv(run["assignment_file"])} >= {"'=1+1"}
    assert effects.pop("h7") == ""
    assert sum(map(float, effects.values())) / 143 == pytest.approx(2, abs=0.5)


def test_several_treatments_and_a_segment_too_small_to_analyse(trial):
    trial.edit("seed = 3", "seed = 3\narms = { control = 0.5, treatment = 0.25, other = 0.25 }")
    trial.edit(",a,0\nh1,", ",rare,0\nh1,", "units.csv")
    ask(trial, 'segments = ["kind"]\nunit_effects = true')
    trial.write_outcomes(trial.respond())
    run = trial.do("run")
    assert "No estimate for <bdi>rare" in Path(run["report"]).read_text()
    rows = read_csv(run["unit_effects_file"])
    assert [sum(row["arm"] == arm and row["effect"] != "" for row in rows) for arm in ("treatment", "other")] == [
        108
    ] * 2


def test_segments_and_unit_effects_need_covariates(trial):
    ask(trial, 'segments = ["village"]')
    assert "`analysis.segments` lists 'village'" in trial.refusal("design")
    trial.edit('segments = ["village"]', "unit_effects = true")
    trial.edit('["age", "kind"]', "[]")
    assert "`analysis.unit_effects`" in trial.refusal("design")
