import json
import shutil
from collections import Counter
from pathlib import Path

import duckdb
import pytest

from input_files import ties as ties_by_id
from netexp_registry.home import Experiment
from netexp_registry.population import read_population
from netexp_registry.spec import load_spec
from netexp_registry.store.designs import load_design
from netexp_registry.store.enrolment import load_stage
from netexp_registry.store.roster import read_roster
from trials import finish, read_csv, start, write_csv

COLUMNS = ["unit_id", "cluster", "arm", "probability", "status", "enrolled_at"]
RAMP = "holdout = 0.2\nramp = [0.5, 1.0]"


def enrolling(trial, settings):
    trial.edit("[outcomes]", f"[enrolment]\n{settings}\n\n[outcomes]")


def arrive(trial, villages):
    """Add units, each tied to h0, given the village of each."""
    with (trial.folder / "units.csv").open("a") as units, (trial.folder / "edges.csv").open("a") as edges:
        for unit, village in villages.items():
            units.write(f"{unit},{village},30,a,0\n")
            edges.write(f"{unit},h0\n")


def unordered(ties):
    return {frozenset(ends): weight for ends, weight in ties.items()}


def by_id(rows):
    return {row["unit_id"]: row for row in rows}


def test_a_ramp_only_ever_enrols_more(trial):
    enrolling(trial, RAMP)
    assert "held out for good" in Path(trial.do("design")["report"]).read_text()
    first = read_csv(trial.do("assign")["assignment_file"])
    assert list(first[0]) == COLUMNS
    assert {row["status"] for row in first} == {"enrolled", "waiting", "holdout"}
    for row in first:
        assert {bool(row[key]) for key in ("arm", "probability", "enrolled_at")} == {row["status"] == "enrolled"}

    spend = trial.respond()
    trial.write_outcomes({row["unit_id"]: spend[row["unit_id"]] + 1000 * (not row["arm"]) for row in first})
    before = trial.do("run")
    assert before["estimates"][0]["low"] < 2 < before["estimates"][0]["high"] < 5
    assert {arm["arm"]: arm["units"] for arm in before["results"]["arms"]} == Counter(
        r["arm"] for r in first if r["arm"]
    )

    trial.edit(RAMP, f"{RAMP}\nreached = 1.0")
    assert "until `netexp enrol`" in trial.do("assign")["notes"][0]
    raised = trial.do("run")
    assert raised["estimates"] == before["estimates"]  # the outcomes are from before the second wave
    assert "older than the enrolment" in raised["notes"][0]
    assert raised["enrolled"]["units"] == sum(row["status"] == "waiting" for row in first)
    for was, now in zip(first, read_csv(raised["assignment_file"]), strict=True):
        assert now["arm"] if was["status"] == "waiting" else now == was

    trial.write_outcomes({u: v for u, v in trial.respond().items() if by_id(first)[u]["status"] == "waiting"}, "2.csv")
    after = trial.do("run")
    assert after["estimates"][0]["se"] < before["estimates"][0]["se"]
    assert "different stages" in after["notes"][0]
    stored = trial.stored()
    trial.edit("reached = 1.0", "reached = 0.5")
    assert "cannot go back" in trial.refusal("enrol")
    trial.edit("holdout = 0.2", "holdout = 0.3")
    assert "`enrolment.holdout` was 0.2 and is now 0.3" in trial.refusal("run")
    assert trial.stored() == stored


@pytest.mark.parametrize(
    ("settings", "design", "cause"),
    [
        ("ramp = [0.05, 1.0]", "", "Start the ramp higher"),
        ("holdout = 0.01", "", "could be empty"),
        ("ramp = [0.5, 0.25]", "", "rising shares"),
        ("ramp = [0.5, 1]\nreached = 0.7", "", "no step at 0.7"),
        ("holdout = 0.2", 'assigned = "given"', "drawn here"),
        ("holdout = 0.2", 'balance = "rerandomise"', "cannot have a holdout"),
    ],
)
def test_an_impossible_plan_is_refused_before_the_lock(trial, settings, design, cause):
    enrolling(trial, settings)
    trial.edit("[design]", f"[design]\n{design}")
    assert cause in trial.refusal("run")
    assert not Experiment(trial.home, "trial").lock.exists()


def test_arrivals_are_placed_only_when_asked_and_only_once(trial):
    trial.do("assign")
    locked = trial.assignment()
    arrive(trial, {"=joins": "v7", "7": "a-new", "8": "a-new"})
    assert "enrol" not in trial.do("run")["steps"]
    assert trial.assignment() == locked

    exported = trial.do("enrol", "--out", trial.folder / "arms.parquet")["assignment_file"]
    assert duckdb.connect().read_parquet(exported, hive_partitioning=False).columns == COLUMNS
    rows = trial.assignment()
    found = by_id(rows)
    assert rows[: len(locked)] == locked
    assert (found["=joins"]["cluster"], found["=joins"]["arm"]) == ("v7", found["h42"]["arm"])
    assert found["7"] | {"unit_id": "8"} == found["8"]

    trial.edit("h1,h2\n", "", "edges.csv")
    assert trial.do("enrol")["enrolled"]["arrivals"] == 0
    enrolling(trial, 'arrivals = "run"')
    arrive(trial, {"later": "a-new"})
    assert trial.do("run")["enrolled"] == {"units": 1, "arrivals": 1, "reached": 1.0}
    assert trial.assignment()[:-1] == rows

    spend = trial.respond()
    trial.write_outcomes(spend)
    run = trial.do("run")
    assert trial.outcomes() == spend
    assert len(trial.sql("FROM units")) == len(spend)
    arms = Counter(row["arm"] for row in trial.assignment()[len(locked) :])
    assert Counter(run["results"]["enrolment"]["arrivals"]["units"]) == arms
    assert "All arrivals" in Path(run["report"]).read_text()
    shutil.rmtree(Experiment(trial.home, "trial").folder / "rounds" / "0002")
    assert "Restore that folder" in trial.refusal("enrol")


def test_new_ids_in_a_weighted_layered_edge_list_follow_their_neighbours(trial):
    ties = [(i, i - i % 6 + (i + step) % 6, 1, kind) for i in range(240) for step, kind in [(1, "a"), (2, "b")]]
    write_csv(trial.folder / "edges.csv", ["s", "t", "w", "k"], ties)
    text = trial.spec.read_text()
    trial.edit(text[text.index("[units]") : text.index("[design]")], 'weight = "w"\nlayer = "k"\n')
    trial.edit('clusters = "village"', "")
    enrolling(trial, RAMP)
    trial.do("assign")
    more = [(f"n{i}", 6 * i, 3, "c") for i in range(40)] + [(f"n{i}", 0, 1, "a") for i in range(40)]
    write_csv(trial.folder / "edges.csv", ["s", "t", "w", "k"], [*ties, *more, ("x", "y", 1, "a")])
    trial.do("enrol")
    found = by_id(trial.assignment())
    for key in ("cluster", "arm", "status"):
        assert [found[f"n{i}"][key] for i in range(40)] == [found[str(6 * i)][key] for i in range(40)]
    assert Counter(row["cluster"] for row in found.values())[found["x"]["cluster"]] == 1
    experiment = Experiment(trial.home, "trial")
    state = load_stage(read_roster(experiment), load_design(experiment.lock)).enrolment
    assert dict(zip(state.design.network.ids, state.arm, strict=True)) == {u: row["arm"] for u, row in found.items()}
    stored, given = state.design.network, read_population(load_spec(trial.spec)).network
    for one, other in [(stored, given), *((stored.layer(name), given.layer(name)) for name in "abc")]:
        assert unordered(ties_by_id(one)) == unordered(ties_by_id(other))


def test_a_round_that_is_interrupted_is_whole_or_absent(trial, monkeypatch):
    trial.do("assign")
    arrive(trial, {f"n{i}": f"new{i}" for i in range(12)})
    for name in ("netexp_flows.steps.enrolment.add_round", "netexp_flows.steps.enrolment.hand_over"):
        with monkeypatch.context() as patch:
            patch.setattr(name, lambda *arguments, **keywords: 1 / 0)
            with pytest.raises((AssertionError, ZeroDivisionError)):
                trial.do("enrol")
        assert len(trial.assignment()) == (144 if name.endswith("add_round") else 156)
    drawn = [row["arm"] for row in trial.assignment()]
    monkeypatch.setattr("netexp_flows.steps.enrolment.draw_seed", lambda seed, name: 0)
    assert [row["arm"] for row in read_csv(trial.do("enrol")["assignment_file"])] == drawn


@pytest.mark.slow
def test_commands_that_meet_enrol_once(trial):
    trial.do("assign")
    arrive(trial, {f"n{i}": f"new{i}" for i in range(12)})
    commands = [trial.arguments("enrol"), trial.arguments("enrol"), ["enrol", trial.spec, "--json"]]
    processes = [start(*command, env={"PREFECT_HOME": trial.folder / "prefect"}) for command in commands]
    assert sorted(json.loads(finish(process).out)["enrolled"]["arrivals"] for process in processes) == [0, 0, 12]
