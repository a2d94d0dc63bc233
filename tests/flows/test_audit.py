"""The registry as an audit trail."""

import json
import shutil

import duckdb

from netexp_flows import reproduce
from netexp_registry import audit
from netexp_registry.duck import literal
from trials import netexp


def two_analyses(trial):
    """The second has a corrected file, a new one, and another setting."""
    spend = list(trial.respond().items())
    trial.write_outcomes(dict(spend[:120]))
    first = trial.do("run")
    trial.write_outcomes({unit: value + 1 for unit, value in spend[:120]})
    trial.write_outcomes(dict(spend[120:]), "day2.csv")
    trial.edit("[outcomes]", "[analysis]\nredraws = 19\n[outcomes]")
    return first, trial.do("run")


def test_the_state_follows_the_lifecycle_and_the_history_tells_it(trial):
    assert "no experiment 'trial'" in trial.refusal("status", "trial")
    trial.do("design")
    states = [audit.status("trial", trial.home)["state"]]
    trial.write_outcomes(trial.respond())
    for command in ("assign", "ingest", "analyze"):
        run = trial.do(command)
        states.append(trial.do("status", "trial")["state"])
    states.append(trial.do("conclude", "trial", "--reason", "Launched.")["state"])
    assert states == ["draft", "assigned", "collecting", "analysed", "concluded"]
    status = trial.do("status", "trial")
    events = ["design", "assign", "locked", "assign", "ingest", "loaded", "analyze", "concluded"]
    assert [item["event"] for item in status["history"]] == events
    assert (status["last_analysis"]["estimates"], status["conclusion"]) == (run["estimates"], "Launched.")
    assert trial.do("status") == audit.experiments(trial.home) == [trial.do("conclude", "trial")]
    assert (audit.runs("trial", trial.home), audit.show(run["run_id"], trial.home)) == (trial.do("runs"), run)
    assert "that record stays" in trial.refusal("conclude", "trial", "--reason", "Dropped.")
    assert any("was concluded" in note for note in trial.do("ingest")["notes"])
    assert "Reason: Launched." in netexp("status", "trial", "--home", trial.home).out


def test_diff_names_what_changed_and_each_run_is_reproduced_from_the_home_alone(trial, tmp_path):
    first, second = two_analyses(trial)
    found = {item["key"]: item for item in trial.do("diff", first["run_id"], second["run_id"][:8])["differences"]}
    assert found["spec.analysis.redraws"]["second"] == 19
    assert found["inputs[outcomes, outcomes/day2.csv].sha256"]["first"] is None
    assert [key for key in found if key.startswith("inputs")] == [
        f"inputs[outcomes, outcomes/day{n}.csv].sha256" for n in (1, 2)
    ]
    value = next(item for key, item in found.items() if key.startswith("estimates") and key.endswith(".value"))
    assert (value["first"], value["second"]) == (first["estimates"][0]["value"], second["estimates"][0]["value"])
    assert audit.diff(first["run_id"], first["run_id"], trial.home)["differences"] == []
    assert "spec.analysis.redraws" in netexp("diff", first["run_id"], second["run_id"], "--home", trial.home).out

    home = trial.home.rename(tmp_path / "moved")
    shutil.rmtree(trial.folder)
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    for run in (first, second):
        again = reproduce(run["run_id"], home)
        assert (again["agrees"], again["differences"], again["estimates"]) == (True, [], run["estimates"])
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


def test_reproduce_notices_a_stored_file_that_was_altered(trial):
    trial.write_outcomes(trial.respond())
    assert "no results to reproduce" in trial.refusal("reproduce", trial.do("runs")[0]["run_id"])
    run = trial.do("run")
    (stored,) = (trial.home / row["stored"] for row in trial.sql("SELECT stored FROM outcome_files"))
    with duckdb.connect() as duck:
        duck.execute("CREATE TABLE kept AS SELECT 'h' || range AS unit_id, sin(range) AS spend FROM range(144)")
        duck.execute(f"COPY kept TO {literal(stored)}")
    result = netexp(*trial.arguments("reproduce", run["run_id"]))
    assert (result.code, json.loads(result.out)["agrees"]) == (1, False)


def test_a_run_is_reproduced_without_the_units_that_were_enrolled_later(trial):
    trial.edit("[outcomes]", "[enrolment]\nramp = [0.7, 1.0]\n[outcomes]")
    spend = trial.respond()
    trial.write_outcomes(spend)
    first = trial.do("run")
    trial.edit("ramp =", "reached = 1.0\nramp =")
    trial.do("enrol")
    trial.write_outcomes({unit: value + 1 for unit, value in spend.items()})
    second = trial.do("run")
    assert first["results"]["arms"][0]["units"] < second["results"]["arms"][0]["units"]
    assert all(trial.do("reproduce", run["run_id"])["agrees"] for run in (first, second))
