import shutil
from pathlib import Path

import duckdb
import pytest

from netexp_registry.home import Experiment
from netexp_registry.ledger.experiments import update_experiment
from trials import HOUSEHOLDS, VILLAGES, Trial, read_csv, write_csv


def test_design_commits_to_nothing(trial):
    first = trial.do("design")
    assert {"method": "cluster", "units": 144, "edges": 144, "clusters": 24}.items() <= first["design"].items()
    assert Path(first["report"]).is_file()
    trial.edit("spillover = 1.5", "spillover = 0.01")
    assert trial.do("design")["design"]["method"] == "bernoulli"
    assert "netexp assign" in trial.refusal("sql", "trial", "SELECT 1")
    assert "netexp assign" in trial.refusal("ingest")


def test_assign_locks_the_files_as_they_are_then(trial):
    trial.do("design")
    trial.edit("h0,h1\n", "", "edges.csv")
    trial.do("assign")
    assert trial.do("design")["design"]["edges"] == 143


def test_without_a_seed_every_command_uses_the_recorded_one(trial):
    trial.edit("seed = 3\n", "")
    trial.edit('clusters = "village"\n', "")
    first = trial.do("design")
    shutil.rmtree(Experiment(trial.home, "trial").draft)
    second, assigned = trial.do("design"), trial.do("assign")
    assert first["seed"] == second["seed"] == assigned["seed"]
    assert first["design"] == second["design"] == trial.do("design")["design"]
    assert Trial(trial.folder).do("design", "--home", trial.folder / "other")["seed"] != first["seed"]
    trial.edit("[design]", f"[design]\nseed = {first['seed']}")
    assert not trial.do("assign")["assignment"]["new"]


def test_assignment_is_exported_with_the_users_clusters(trial):
    rows = read_csv(trial.do("assign", "--out", trial.folder / "new" / "arms.csv")["assignment_file"])
    assert list(rows[0]) == ["unit_id", "cluster", "arm", "probability"]
    assert {row["unit_id"]: row["cluster"] for row in rows} == {
        row["id"]: row["village"] for row in read_csv(trial.folder / "units.csv")
    }
    assert len({(row["cluster"], row["arm"]) for row in rows}) == VILLAGES
    assert sum(row["arm"] == "treatment" for row in rows) == VILLAGES * HOUSEHOLDS / 2
    assert {row["probability"] for row in rows} == {"0.5"}


def test_changed_or_deleted_inputs_change_nothing_and_are_noted(trial):
    trial.write_outcomes(trial.respond())
    before, drawn = trial.do("run"), trial.assignment()
    trial.edit("h0,v0", "newcomer,v0", "units.csv")
    (trial.folder / "edges.csv").unlink()
    after = trial.do("run")
    assert trial.assignment() == drawn
    assert (after["estimates"], after["inputs"]) == (before["estimates"], before["inputs"])
    assert not before["notes"]
    assert "edges.csv can no longer be read" in after["notes"][0]
    assert "units.csv has changed since the lock" in after["notes"][1]
    assert "stored at the lock" in Path(after["report"]).read_text()


def test_the_stored_draw_is_used_and_not_its_seed(trial, monkeypatch):
    trial.do("assign")
    drawn = trial.assignment()
    monkeypatch.setattr("netexp_flows.steps.assignment.draw_seed", lambda seed, name: 0)
    assert [row["arm"] for row in read_csv(trial.do("assign")["assignment_file"])] == [row["arm"] for row in drawn]


def test_a_changed_design_is_refused_with_the_difference(trial):
    trial.write_outcomes(trial.respond())
    stored, original = trial.stored(), trial.spec.read_text()
    for command, old, new, difference in [
        ("assign", "spillover = 1.5", "spillover = 0.2", "`design.spillover` was 1.5 and is now 0.2"),
        ("run", "seed = 3", "seed = 4", "`design.seed` was 3 and is now 4"),
        ("design", 'clusters = "village"', "", '`design.clusters` was "village" and is now not set'),
        ("analyze", '["age", "kind"]', '["age"]', '`units.covariates` was ["age", "kind"] and is now ["age"]'),
        ("ingest", "[network]", "[network]\ndirected = true", "`network.directed` was not set and is now true"),
        ("run", '[network]\nedges = "edges.csv"', "", "[network] was removed"),
    ]:
        trial.spec.write_text(original.replace(old, new))
        assert difference in trial.refusal(command)
    assert trial.stored() == stored
    trial.spec.write_text(original.replace("[design]", '[design]  # restated\nmethod = "auto"'))
    assert trial.do("run")["estimates"]


def test_the_draw_follows_the_seed_and_the_name(trial):
    def arms(home):
        return [row["arm"] for row in read_csv(trial.do("assign", "--home", trial.folder / home)["assignment_file"])]

    first = arms("a")
    assert arms("b") == first
    trial.edit('name = "trial"', 'name = "second"')
    assert 0.2 < sum(a == b for a, b in zip(first, arms("a"), strict=True)) / len(first) < 0.8


def test_the_whole_folder_can_move(trial, tmp_path):
    trial.write_outcomes(trial.respond())
    before = trial.do("run")
    moved = Trial(trial.folder.rename(tmp_path / "moved"))
    after = moved.do("run")
    assert (after["estimates"], after["notes"], after["ingested"]["loaded"]) == (before["estimates"], [], [])
    assert Path(moved.do("show", before["run_id"])["report"]).is_file()


def test_losing_either_record_of_the_lock_never_draws_again(trial):
    experiment = Experiment(trial.home, "trial")
    trial.do("assign")
    update_experiment(experiment, locked_at=None)
    assert not trial.do("assign")["assignment"]["new"]
    shutil.rmtree(experiment.lock)
    assert "Restore that folder" in trial.refusal("assign")


@pytest.mark.parametrize("name", ["units.csv", "spec.toml", ".", "units.csv/a.csv", "netexp-data/registry.sqlite"])
def test_a_bad_destination_is_refused_before_the_lock(trial, name):
    assert "--out" in trial.refusal("assign", "--out", trial.folder / name)
    assert not Experiment(trial.home, "trial").lock.exists()


def test_exported_text_is_no_formula_and_still_joins_back(tmp_path):
    odd = ["=1+1", "'=1+1", "+4420", "-x", "@a", "-5", "007", "7", 'a,"b"', "NA", "José", "x'); DROP TABLE units; --"]
    trial = Trial.in_villages(tmp_path, odd + [f"h{i}" for i in range(132)])
    trial.edit("[design]", '[design]\narms = { control = 0.5, "=new" = 0.5 }')
    rows = read_csv(trial.do("assign")["assignment_file"])
    assert {row["arm"] for row in rows} == {"control", "'=new"}
    assert {value for row in rows for value in row.values() if value[0] in "=+-@"} == {"-5"}
    assert {"'=1+1", "''=1+1", "''+4420", "007", "7", "José"} <= {row["unit_id"] for row in rows}

    exact = trial.do("assign", "--out", tmp_path / "exact.parquet")["assignment_file"]
    ids = [unit for (unit,) in duckdb.connect().execute("SELECT unit_id FROM read_parquet(?)", [exact]).fetchall()]
    assert set(odd) <= set(ids)
    expected = {unit: place for place, unit in enumerate(ids)}
    for written in ([row["unit_id"] for row in rows], ids):
        write_csv(tmp_path / "outcomes" / "back.csv", ["id", "spend"], [(u, i) for i, u in enumerate(written)])
        trial.do("ingest")
        assert trial.outcomes() == expected


@pytest.mark.parametrize("network", ['[network]\nedges = "edges.csv"', ""])
def test_an_experiment_randomised_elsewhere_is_analysed(trial, network):
    trial.edit('[network]\nedges = "edges.csv"', network)
    trial.edit("seed = 3", 'assigned = "given"')
    units = read_csv(trial.folder / "units.csv")
    trial.write_outcomes({row["id"]: 10 * int(row["given"]) + i % 5 for i, row in enumerate(units)})
    trial.do("ingest")
    effect = trial.do("analyze")["estimates"][0]
    assert effect["value"] == pytest.approx(10, abs=0.5)
    assert {row["unit_id"]: row["arm"] for row in trial.assignment()} == {row["id"]: row["given"] for row in units}
