"""Bad input exits 2 with one message, is on record, and leaves earlier state as it was."""

import pytest

from netexp_registry.home import Experiment
from trials import netexp, read_csv, write_csv


def test_bad_outcomes_leave_the_good_ones(trial):
    spend = trial.respond()
    trial.write_outcomes(spend)
    estimates, stored = trial.do("run")["estimates"], trial.stored()
    for header, rows, cause in [
        (["id", "spent"], spend.items(), "'spend'"),
        (["id", "spend"], [(f"x{unit}", 1) for unit in spend], "none of its ids"),
        (["id", "spend"], [*spend.items(), ("h3", 77)], "duplicate"),
        (["id", "spend"], (spend | {"h3": "twelve"}).items(), "twelve"),
        (["id", "spend"], dict.fromkeys(spend, 1).items(), "'spend'"),
    ]:
        write_csv(trial.folder / "outcomes" / "day1.csv", header, rows)
        message = trial.refusal("run")
        assert "day1.csv" in message
        assert cause in message
        assert message.count("\n") == 1
        assert trial.stored() == stored
    failed = trial.do("runs")[0]
    assert (failed["status"], f"Error: {failed['error']}\n") == ("failed", message)
    assert trial.do("analyze")["estimates"] == estimates


@pytest.mark.parametrize("fault", ["constant", "empty arm", "few clusters"])
def test_outcomes_that_cannot_be_analysed(trial, fault):
    spend = trial.respond()
    rows = trial.assignment()
    one_of_each = {row["arm"]: row["cluster"] for row in rows}.values()
    outcomes = {
        "constant": dict.fromkeys(spend, 1),
        "empty arm": {row["unit_id"]: spend[row["unit_id"]] for row in rows if row["arm"] == "control"},
        "few clusters": {row["unit_id"]: spend[row["unit_id"]] for row in rows if row["cluster"] in one_of_each},
    }
    trial.write_outcomes(outcomes[fault])
    trial.do("ingest")
    stored = trial.stored()
    message = trial.refusal("analyze")
    assert "day1.csv" in message
    assert "'spend'" in message
    assert trial.stored() == stored


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("spec.toml", '"age"', '"agee"', "agee"),
        ("spec.toml", '"edges.csv"', '"nowhere.csv"', "nowhere.csv"),
        ("units.csv", "h1,v0", "h0,v0", "duplicate"),
        ("edges.csv", "h", "g", "no tie joins"),
        ("spec.toml", 'clusters = "village"', 'clusters = "given"\nmethod = "cluster"', "clusters"),
    ],
)
def test_a_bad_design_locks_nothing(trial, file, old, new, cause):
    original = (trial.folder / file).read_text()
    trial.edit(old, new, file)
    assert cause in trial.refusal("run")
    assert trial.stored() == {}
    (trial.folder / file).write_text(original)
    assert trial.do("run")["assignment"]["new"]


def test_an_assignment_with_an_empty_arm_locks_nothing(trial):
    trial.edit("seed = 3", 'assigned = "given"')
    units = [row | {"given": 1} for row in read_csv(trial.folder / "units.csv")]
    write_csv(trial.folder / "units.csv", units[0], [row.values() for row in units])
    assert "arm" in trial.refusal("run")
    assert not Experiment(trial.home, "trial").lock.exists()


def test_a_refused_run_keeps_its_own_draw_but_no_declared_one(trial):
    trial.write_outcomes({f"h{i}": 1 for i in range(144)})
    trial.refusal("run")
    assert not trial.do("assign")["assignment"]["new"]

    trial.edit('name = "trial"', 'name = "elsewhere"')
    trial.edit("seed = 3", 'assigned = "given"')
    trial.refusal("run")
    trial.edit('["age", "kind"]', '["age"]')
    trial.write_outcomes({f"h{i}": i % 7 for i in range(144)})
    assert trial.do("run")["assignment"]["new"]


def test_a_bad_spec_is_refused_before_any_state_or_prefect(trial):
    trial.edit("spillover", "spilover")
    result = netexp("run", trial.spec)
    assert result.code == 2
    assert "Did you mean 'spillover'?" in result.err
    assert not trial.home.exists()


def test_a_home_that_is_a_file(trial):
    assert "--home" in trial.refusal("design", "--home", trial.spec)
