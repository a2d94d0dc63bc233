"""Real processes, racing and killed."""

import json
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import duckdb
import pytest

from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import list_runs, read_run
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


NOTEBOOK = """
import sys, duckdb
notebook = duckdb.connect(sys.argv[1], read_only=True)
print("open", flush=True)
sys.stdin.read()
print(notebook.execute("SELECT count(*) FROM assignment").fetchone()[0])
"""

# Forks each command from a process that has done its imports, so that kills land in the work and not in the start-up.
FORKING = """
import json, os, random, signal, sys, time
from pathlib import Path
import netexp_flows.lifecycle, psutil
from netexp_flows.cli import main

def has_turn(child):
    try:
        return any(file.path.endswith("turn.lock") for file in psutil.Process(child).open_files())
    except psutil.Error:
        return False

folder, commands, rng = Path(sys.argv[1]), json.loads(sys.argv[2]), random.Random(0)
alive, kills, codes, started = set(), 0, [], 0
while alive or kills < 100:
    while len(alive) < 8 and kills < 100:
        started += 1
        command = rng.choice(commands) if started > 8 else commands[0]
        if not (child := os.fork()):
            sys.stdout = (folder / f"said{started}.json").open("w")
            main([part.replace("NUMBER", str(started)) for part in command])
        alive.add(child)
    time.sleep(rng.random() * 0.5)
    if kills < 100:
        # Most of the eight are only waiting, so the one whose turn it is gets more than its share.
        working = [child for child in alive if has_turn(child)]
        os.kill(rng.choice(working if working and rng.random() < 0.6 else sorted(alive)), signal.SIGKILL)
    for child in list(alive):
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            alive.remove(child)
            codes.append(os.waitstatus_to_exitcode(status))
            kills += codes[-1] == -signal.SIGKILL
print(json.dumps(codes))
"""


@pytest.mark.slow
def test_eight_commands_with_a_hundred_kills_and_an_open_notebook_lose_and_double_nothing(trial, tmp_path):
    trial.edit("seed = 3", "")
    rng, spend, database = random.Random(0), {}, trial.home / "trial.duckdb"
    commands = [
        trial.arguments("assign", "--out", tmp_path / "outNUMBER.csv"),
        *map(trial.arguments, ["run", "ingest"]),
    ]
    with (tmp_path / "errors").open("w") as errors:
        arguments = [sys.executable, "-c", FORKING, tmp_path, json.dumps(commands, default=str)]
        storm = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=errors, text=True)
    wait_until(database.exists)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NOTEBOOK, database], **pipes) as notebook:
        assert notebook.stdout.readline() == "open\n"
        for day in range(12):
            rows = {f"h{i}": rng.random() for i in range(day, 144, 12)}
            trial.write_outcomes(rows, "arriving.tmp")
            (trial.folder / "outcomes" / "arriving.tmp").rename(trial.folder / "outcomes" / f"day{day}.csv")
            spend |= rows
            time.sleep(1.5)
        codes = json.loads(finish(storm).out)
        assert trial.do("run")["estimates"]
        assert notebook.communicate(timeout=60)[0] == "144\n"
    assert codes.count(-signal.SIGKILL) >= 100
    assert set(codes) <= {0, 2, -signal.SIGKILL}, (tmp_path / "errors").read_text()  # 2 is for too few outcomes yet
    arms, exports = [row["arm"] for row in trial.assignment()], list(tmp_path.glob("out*.csv"))
    assert exports
    assert all([row["arm"] for row in read_csv(export)] == arms for export in exports)
    runs = [read_run(trial.home, run["run_id"]) for run in list_runs(trial.home)]
    assert sum(run.get("assignment", {}).get("new", False) for run in runs) <= 1
    assert {run["status"] for run in runs} - {"failed"} == {"completed", "crashed"}
    assert sum(run["status"] == "completed" for run in runs) > codes.count(0)
    assert trial.outcomes() == spend
    assert len(trial.sql("SELECT * FROM outcome_files")) == 12
    with duckdb.connect(database, read_only=True) as published:
        assert dict(published.execute("SELECT unit_id, spend FROM outcomes").fetchall()) == spend
    print(Counter(codes), Counter((run["status"], tuple(run.get("steps", ()))[-1:]) for run in runs))
