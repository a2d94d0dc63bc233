"""Real processes, racing and killed."""

import json
import random
import signal
import subprocess
import sys
import time

import pytest

from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import list_runs
from trials import Trial, finish, read_csv, start, wait_until

# Runs a command that dies without warning at its nth rename, just before or just after it.
DYING = """
import os, signal, sys
from netexp_flows.cli import main

left, replace = int(sys.argv[1]), os.replace

def step(destination):
    global left
    if "netexp-data" in str(destination) and not (left := left - 1):
        os.kill(os.getpid(), signal.SIGKILL)

def dying_replace(source, destination):
    step(destination)
    replace(source, destination)
    step(destination)

os.replace = dying_replace
main(sys.argv[2:])
"""


def test_commands_that_start_together_on_a_new_home_draw_once(trial):
    trial.edit("seed = 3", "")
    outs = [trial.folder / f"out{i}.csv" for i in range(4)]
    results = list(map(finish, [start(*trial.arguments("assign", "--out", out)) for out in outs]))
    assert [result.code for result in results] == [0] * 4, [result.err for result in results]
    assert sum(json.loads(result.out)["assignment"]["new"] for result in results) == 1
    assert all(read_csv(out) == read_csv(outs[0]) for out in outs)


def test_a_command_waits_its_turn_and_shows_as_crashed_once_killed(trial):
    trial.do("design")
    with Experiment(trial.home, "trial").turn(on_wait=pytest.fail):
        process = start(*trial.arguments("assign"))
        assert "Waiting for another command" in process.stderr.readline()
        assert trial.do("runs")[0]["status"] == "running"
        process.kill()
        finish(process)
    crashed = trial.do("show", trial.do("runs")[0]["run_id"])
    assert (crashed["status"], crashed["spec"]["name"]) == ("crashed", "trial")
    assert trial.do("assign")["assignment"]["new"]
    assert not list((trial.home / "running").iterdir())


# A run renames, in order: the draft, its report, the lock, the export, the batch, the report and the database.
@pytest.mark.parametrize(
    "moment", [n if n in (6, 10) else pytest.param(n, marks=pytest.mark.slow) for n in range(1, 15)]
)
def test_the_next_run_recovers_from_a_kill_at_any_commit(trial, tmp_path, moment):
    undisturbed = Trial.in_villages(tmp_path / "undisturbed")
    spend = undisturbed.respond()
    for each in (undisturbed, trial):
        each.write_outcomes(spend)
    killed = subprocess.run([sys.executable, "-c", DYING, str(moment), *trial.arguments("run")], check=False)
    assert killed.returncode == -signal.SIGKILL
    run = trial.do("run")
    assert run["assignment"]["new"] == (moment < 6)
    assert run["estimates"] == undisturbed.do("run")["estimates"]
    assert len(trial.sql("SELECT * FROM outcome_files")) == 1
    assert [item["status"] for item in trial.do("runs")] == ["completed", "crashed"]
    assert (trial.home / "trial.duckdb").is_file()


@pytest.mark.slow
def test_random_kills_among_racing_commands_lose_and_double_nothing(trial):
    trial.edit("seed = 3", "")
    rng, spend, seen = random.Random(0), {}, set()
    for day in range(12):
        rows = {f"h{i}": rng.random() for i in range(day, 144, 12)}
        trial.write_outcomes(rows, f"day{day}.csv")
        spend |= rows
        earlier = len(list_runs(trial.home))
        processes = [start(*trial.arguments("run")) for _ in range(3)]
        wait_until(lambda earlier=earlier: len(list_runs(trial.home)) > earlier)
        for process in processes[:2]:
            time.sleep(rng.random() * 0.6)
            process.kill()
        assert [finish(process).code for process in processes][-1] != 1
        seen.add(json.dumps(trial.assignment()))
    assert len(seen) == 1
    assert trial.outcomes() == spend
    assert len(trial.sql("SELECT * FROM outcome_files")) == 12
    assert "running" not in {run["status"] for run in trial.do("runs")}
