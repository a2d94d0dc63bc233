import json
import re
from pathlib import Path

import pytest
import typer.main

from netexp_flows.cli.commands import app
from netexp_registry.home import sha256
from trials import Trial, finish, netexp, start

DOCS = Path(__file__).parents[2] / "docs"


def test_every_command_and_option_is_documented():
    page = (DOCS / "commands.md").read_text()
    commands = typer.main.get_command(app).commands
    assert set(re.findall(r"^## (\w+)$", page, re.MULTILINE)) >= set(commands)
    for name, command in commands.items():
        assert f"netexp {name}" in page
        assert all(option in page for item in command.params for option in item.opts if option.startswith("--"))


def test_quick_commands_import_nothing_slow(trial):
    def imported(*arguments):
        result = finish(start(*arguments, python_options=["-X", "importtime"]))
        assert result.code == 0
        return set(re.findall(r"\| +(\w+)", result.err))

    assert "prefect" not in imported(*trial.arguments("run"))
    slow = {"prefect", "numpy", "duckdb", "alembic"}
    assert imported(*trial.arguments("runs")) & (slow | {"sqlalchemy"}) == {"sqlalchemy"}
    assert not imported("--help") & (slow | {"sqlalchemy"})


def test_a_run_is_on_record_with_all_that_made_it(trial):
    trial.write_outcomes(trial.respond())
    run = trial.do("run")
    assert trial.do("show", run["run_id"][:8]) == run
    assert (run["experiment"], run["status"], run["trigger"]) == ("trial", "completed", "command")
    assert (run["flow_run_id"], run["seed"], run["spec"]["design"]["spillover"]) == (None, 3, 1.5)
    files = ["edges.csv", "units.csv", "outcomes/day1.csv"]
    assert [item["sha256"] for item in run["inputs"]] == [sha256(trial.folder / file) for file in files]
    assert {"netexp-core", "numpy", "duckdb", "python"} <= set(run["versions"])
    assert {"metric", "arm", "estimand", "method", "value", "se", "low", "high", "p_value"} <= set(run["estimates"][0])
    assert run["run_id"] in Path(run["report"]).read_text()
    assert [item["command"] for item in trial.do("runs")] == ["run", "assign"]
    assert trial.do("runs", "other") == []

    text = netexp("show", run["run_id"], "--home", trial.home).out
    assert f"{run['estimates'][0]['value']:.4g}" in text
    assert run["inputs"][0]["sha256"] in text
    assert run["run_id"] in netexp("runs", "--home", trial.home).out
    assert "netexp runs" in trial.refusal("show", "%")


def test_where_state_lives(trial, tmp_path, monkeypatch):
    monkeypatch.chdir(trial.folder)
    assert netexp("runs", "--json").out == "[]\n"
    assert not trial.home.exists()
    trial.do("design")
    assert len(json.loads(netexp("runs", "--json").out)) == 1
    assert trial.home.stat().st_mode & 0o077 == 0
    monkeypatch.setenv("NETEXP_HOME", str(tmp_path / "shared"))
    assert trial.do("design")["report"].startswith(str(tmp_path / "shared"))
    assert trial.do("design", "--home", tmp_path / "own")["report"].startswith(str(tmp_path / "own"))


def test_sql_reads(trial):
    trial.do("assign")
    counts = trial.sql("SELECT arm, count(*) AS n FROM assignment GROUP BY arm ORDER BY arm")
    assert counts == [{"arm": "control", "n": 72}, {"arm": "treatment", "n": 72}]
    assert trial.sql("PIVOT (SELECT arm FROM assignment) ON arm") == [{"control": 72, "treatment": 72}]
    odd = trial.sql("SELECT 1.5 AS a, 'nan'::DOUBLE AS a, DATE '2020-01-02' AS day, [1] AS list")
    assert odd == [{"a": 1.5, "a_1": None, "day": "2020-01-02", "list": [1]}]
    assert netexp("sql", "trial", "SELECT chr(27) || '[2J' AS x", "--home", trial.home).out == "x\n\\x1b[2J\n"
    assert "Did you mean 'trial'?" in trial.refusal("sql", "trail", "SELECT 1")
    assert "nothing" in trial.refusal("sql", "trial", "SELECT nothing FROM assignment")


def test_sql_changes_nothing_and_reaches_no_file(trial, tmp_path):
    trial.do("assign")
    stored, private, written = trial.stored(), tmp_path / "private.csv", tmp_path / "written.csv"
    private.write_text("a\n1\n")
    for query in [
        "DELETE FROM assignment",
        "SELECT 1; DROP TABLE assignment",
        "SET enable_external_access = true",
        f"COPY assignment TO '{written}'",
        f"ATTACH '{written}'",
        f"SELECT * FROM '{private}'",
        f"SELECT * FROM read_text('{private}')",
        f"SELECT * FROM glob('{tmp_path}/*')",
        "",
    ]:
        trial.refusal("sql", "trial", query)
    settings = "current_setting('enable_external_access') OR current_setting('autoinstall_known_extensions')"
    assert trial.sql(f"SELECT {settings} AS reaches_out") == [{"reaches_out": False}]
    assert trial.stored() == stored
    assert not written.exists()


def test_demo_recovers_its_true_effect_and_overwrites_nothing(tmp_path):
    run = json.loads(netexp("demo", tmp_path, "--direct", "--json").out)
    assert run["estimates"][0]["low"] < run["true_effect"] < run["estimates"][0]["high"]
    assert run["estimates"][0]["low"] > 0
    again = netexp("demo", tmp_path, "--direct").out
    assert f"True launch effect: {run['true_effect']:.4g}, estimated as {run['estimates'][0]['value']:.4g}" in again
    assert Path(re.search("^Report: (.*)", again, re.MULTILINE)[1]).is_file()

    (tmp_path / "users.csv").write_text("mine")
    assert "users.csv already exists" in Trial(tmp_path).refusal("demo", tmp_path)
    assert (tmp_path / "users.csv").read_text() == "mine"


@pytest.mark.parametrize("arguments", [["frobnicate"], ["run"], ["runs", "--direct"]])
def test_bad_usage_exits_2(arguments):
    assert netexp(*arguments).code == 2
