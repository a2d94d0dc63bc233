"""The flows, on real Prefect servers."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import psutil
import pytest

from netexp_registry.home import Experiment
from netexp_registry.ledger.runs import list_runs
from trials import Trial, finish, start, wait_until

IN_A_USERS_FLOW = """
import json, os, subprocess, sys
from netexp_flows import assign_flow, design_flow
from netexp_flows.orchestration.server import DEFAULTS, temporary_server
from prefect import flow
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

@flow
def launch(spec):
    return [design_flow(spec), assign_flow(spec)]

with temporary_settings(set_defaults=DEFAULTS), temporary_server():
    configured = get_current_settings().to_environment_variables(exclude_unset=True)
    command = [sys.executable, "-m", "netexp_flows", "run", sys.argv[1], "--json"]
    runs = launch(sys.argv[1])
    runs.append(json.loads(subprocess.check_output(command, env=os.environ | configured)))
    print(json.dumps(runs))
    EventsWorker.drain_all(), APILogWorker.drain_all()
"""


@pytest.fixture(scope="module")
def prefect(tmp_path_factory):
    """The environment of a user who has never set Prefect up."""
    unset = dict.fromkeys(["PREFECT_API_URL", "PREFECT_PROFILE", "PREFECT_SERVER_ANALYTICS_ENABLED", "DO_NOT_TRACK"])
    return unset | {"PREFECT_HOME": tmp_path_factory.mktemp("prefect") / "home"}


def recorded(prefect, flow_run_id):
    """The state of a flow run, and of each of its tasks, in Prefect's own database."""
    with closing(sqlite3.connect(prefect["PREFECT_HOME"] / "prefect.db")) as database:
        (state,) = database.execute("SELECT state_type FROM flow_run WHERE id = ?", [flow_run_id]).fetchone()
        tasks = database.execute("SELECT name, state_type FROM task_run WHERE flow_run_id = ?", [flow_run_id])
        return state, {name.split("-")[0]: state for name, state in tasks}


def test_the_lifecycle_runs_as_a_flow_with_the_results_of_direct(trial, tmp_path, prefect):
    direct = Trial.in_villages(tmp_path / "direct")
    spend = direct.respond()
    for each in (direct, trial):
        each.write_outcomes(spend)
    result = finish(start("run", trial.spec, "--json", env=prefect))
    assert (result.code, result.err) == (0, "")
    run = json.loads(result.out)
    assert run["estimates"] == direct.do("run")["estimates"]
    assert trial.do("runs") == [{key: run[key] for key in trial.do("runs")[0]}]
    steps = dict.fromkeys(["design", "assign", "ingest", "analyze"], "COMPLETED")
    assert recorded(prefect, run["flow_run_id"]) == ("COMPLETED", steps)


def test_a_refusal_in_a_flow_is_one_message(trial, prefect):
    result = finish(start("assign", trial.spec, "--out", trial.spec, env=prefect))
    assert (result.code, result.err.count("\n")) == (2, 1)
    (run,) = trial.do("runs")
    assert run["status"] == "failed"
    assert recorded(prefect, run["flow_run_id"]) == ("FAILED", {"assign": "FAILED"})


@pytest.mark.slow
def test_the_temporary_server_is_private_and_dies_with_a_killed_command(trial, prefect):
    trial.do("design")
    with Experiment(trial.home, "trial").turn(on_wait=pytest.fail):
        process = start("assign", trial.spec, env=prefect)
        try:
            wait_until(lambda: list_runs(trial.home)[0]["flow_run_id"])
            (server,) = psutil.Process(process.pid).children()
            (address,) = {item.laddr for item in server.net_connections() if item.status == "LISTEN"}
            assert address.ip == "127.0.0.1"
            assert httpx.post(f"http://127.0.0.1:{address.port}/api/flows/filter", trust_env=False).status_code == 401
            assert server.environ()["PREFECT_SERVER_ANALYTICS_ENABLED"] == "False"
            assert server.environ()["DO_NOT_TRACK"] == "1"
        finally:
            process.kill()
    finish(process)  # the server shares its standard error, so this waits for both
    wait_until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)
    assert trial.do("runs")[0]["status"] == "crashed"


def test_a_configured_server_that_is_down_is_one_message(trial, prefect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/api"
        result = finish(start("design", trial.spec, env=prefect | {"PREFECT_API_URL": url}))
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert url in result.err
    assert trial.do("runs")[0]["status"] == "failed"


@pytest.mark.slow
def test_temporary_servers_start_together_on_a_new_prefect_home(trial, tmp_path, prefect):
    fresh = prefect | {"PREFECT_HOME": tmp_path / "prefect"}
    results = list(map(finish, [start("assign", trial.spec, "--json", env=fresh) for _ in range(3)]))
    assert [result.code for result in results] == [0, 0, 0], [result.err for result in results]
    assert sum(json.loads(result.out)["assignment"]["new"] for result in results) == 1


@pytest.mark.slow
def test_the_flows_run_inside_a_users_own_and_on_a_configured_server(trial, prefect, monkeypatch):
    monkeypatch.setenv("PREFECT_HOME", str(prefect["PREFECT_HOME"]))
    output = subprocess.check_output([sys.executable, "-c", IN_A_USERS_FLOW, trial.spec], timeout=300)
    runs = json.loads(output)
    assert [run["command"] for run in runs if run["status"] == "completed"] == ["design", "assign", "run"]
    assert [recorded(prefect, run["flow_run_id"])[0] for run in runs] == ["COMPLETED"] * 3
