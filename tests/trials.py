"""Experiments in a folder, driven through the command line."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from netexp_flows.cli import main

LIFECYCLE = ("design", "assign", "enrol", "ingest", "analyze", "run")
VILLAGES, HOUSEHOLDS = 24, 6

SPEC = """
name = "trial"

[network]
edges = "edges.csv"

[units]
table = "units.csv"
id = "id"
covariates = ["age", "kind"]

[design]
spillover = 1.5
clusters = "village"
seed = 3

[outcomes]
table = "outcomes/*.csv"
id = "id"

[metrics.spend]
column = "spend"
"""


@dataclass
class Result:
    code: int
    out: str
    err: str


def netexp(*arguments):
    """Run the command in this process."""
    out, err, code = io.StringIO(), io.StringIO(), 0
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
    return Result(code, out.getvalue(), err.getvalue())


def start(*arguments, env=None, python_options=()):
    """Start the command in a process of its own. A value of None in `env` removes the variable."""
    environment = {key: str(value) for key, value in (os.environ | (env or {})).items() if value is not None}
    command = [sys.executable, *python_options, "-m", "netexp_flows", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)


def finish(process):
    out, err = process.communicate(timeout=300)
    return Result(process.returncode, out, err)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.02)
    return value


def write_csv(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def read_csv(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclass
class Trial:
    folder: Path

    @classmethod
    def in_villages(cls, folder, ids=None):
        """Households tied in a ring within each village, with no outcomes yet."""
        ids = ids or [f"h{i}" for i in range(VILLAGES * HOUSEHOLDS)]
        ages = np.random.default_rng(0).integers(20, 70, len(ids))
        units = [(unit, f"v{i // HOUSEHOLDS}", ages[i], "ab"[i % 2], i // HOUSEHOLDS % 2) for i, unit in enumerate(ids)]
        ties = [(unit, ids[i - i % HOUSEHOLDS + (i + 1) % HOUSEHOLDS]) for i, unit in enumerate(ids)]
        write_csv(folder / "units.csv", ["id", "village", "age", "kind", "given"], units)
        write_csv(folder / "edges.csv", ["source", "target"], ties)
        trial = cls(folder)
        trial.spec.write_text(SPEC)
        return trial

    @property
    def spec(self):
        return self.folder / "spec.toml"

    @property
    def home(self):
        return self.folder / "netexp-data"

    def edit(self, old, new, file="spec.toml"):
        path = self.folder / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def arguments(self, command, *rest):
        where = [self.spec, "--direct"] if command in (*LIFECYCLE, "power") else ["--home", self.home]
        return [command, *rest, *where, "--json"]

    def do(self, command, *rest):
        result = netexp(*self.arguments(command, *rest))
        assert result.code == 0, result.err
        return json.loads(result.out)

    def refusal(self, command, *rest):
        """The one message with which the command is refused."""
        result = netexp(*self.arguments(command, *rest))
        assert (result.code, result.out) == (2, "")
        assert result.err.startswith("Error: ")
        assert "Traceback" not in result.err
        return result.err

    def sql(self, query):
        return self.do("sql", "trial", query)

    def assignment(self):
        return self.sql("SELECT * FROM assignment")

    def outcomes(self):
        return {row["unit_id"]: row["spend"] for row in self.sql("SELECT * FROM outcomes")}

    def write_outcomes(self, spend, name="day1.csv"):
        write_csv(self.folder / "outcomes" / name, ["id", "spend"], spend.items())

    def respond(self, effect=2.0):
        """Randomise, and give outcomes with a known effect."""
        self.do("assign")
        rows = self.assignment()
        noise = np.random.default_rng(1).normal(size=len(rows)).tolist()
        return {row["unit_id"]: effect * (row["arm"] == "treatment") + e for row, e in zip(rows, noise, strict=True)}

    def stored(self):
        """The contents of every file in the home that a refused command must leave alone."""
        files = [*(self.home / "experiments").rglob("*"), *self.home.glob("*.duckdb")]
        return {path: path.read_bytes() for path in files if path.is_file() and path.suffix != ".lock"}
