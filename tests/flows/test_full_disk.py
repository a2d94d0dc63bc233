"""A real full disk: a small tmpfs, in a mount namespace that ends with the test."""

import json
import shutil
import subprocess
import sys

import pytest

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]

# Runs the command on copies of a home with ever more room, and again once there is plenty.
FILLING = """
import json, os, shutil, subprocess, sys
from pathlib import Path
from trials import netexp

spec, home, disk, step = *map(Path, sys.argv[1:4]), int(sys.argv[4])
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
copy, filler, found = disk / "home", disk / "filler", []

def do(*arguments):
    return netexp(*arguments, "--home", copy, "--json")

for room in range(0, 8_000_000, step):
    shutil.copytree(home, copy)
    filler.write_bytes(bytes(shutil.disk_usage(disk).free - room))
    tight = do("run", spec, "--direct")
    filler.unlink()
    left = json.loads(do("sql", "trial", "SELECT count(*) AS n FROM outcomes").out)[0]["n"]
    files = {path.relative_to(home): path for path in home.glob("experiments/*/*/*") if path.parent.name != "looks"}
    whole = all((copy / name).read_bytes() == path.read_bytes() for name, path in files.items())
    value = json.loads(do("run", spec, "--direct").out)["estimates"][0]["value"]
    statuses = [run["status"] for run in json.loads(do("runs").out)]
    found.append({"code": tight.code, "err": tight.err, "left": left, "whole": whole, "value": value, "runs": statuses})
    shutil.rmtree(copy)
    if not tight.code:
        break
print(json.dumps(found))
"""


@pytest.mark.parametrize("step", [4_000_000, pytest.param(36_864, marks=pytest.mark.slow)])
def test_a_full_disk_is_one_message_and_leaves_the_state_whole(trial, tmp_path, pytestconfig, step):
    if not shutil.which("unshare") or subprocess.run([*PRIVATE_MOUNTS, "true"], check=False).returncode:
        pytest.skip("this system does not let a test mount a disk of its own")
    spend = list(trial.respond().items())
    trial.write_outcomes(dict(spend[:120]))
    trial.do("run")
    trial.write_outcomes(dict(spend[120:]), "day2.csv")
    (tmp_path / "disk").mkdir()
    command = [*PRIVATE_MOUNTS, sys.executable, "-c", FILLING, trial.spec, trial.home, tmp_path / "disk", str(step)]
    *failed, passed = json.loads(subprocess.check_output(command, cwd=pytestconfig.rootpath / "tests", timeout=600))
    assert failed
    assert passed["code"] == 0
    for case in failed:
        assert (case["code"], case["err"].count("\n"), "Free some space" in case["err"]) == (1, 1, True), case["err"]
        assert case["whole"]
        assert case["left"] in (120, 144)
        assert case["value"] == passed["value"]
        assert "running" not in case["runs"]
