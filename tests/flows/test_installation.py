"""`netexp demo` from a fresh install, in a folder whose own packages share names with our source folders."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_works_once_installed(tmp_path, source):
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, PROJECT], check=True)
        (requirement,) = tmp_path.glob("*.whl")
    elif (PROJECT / ".git").exists():
        requirement = f"git+{PROJECT.as_uri()}"
    else:
        pytest.skip("this copy of the project is not a git repository")
    programs, work = tmp_path / "venv" / "bin", tmp_path / "work"
    subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", requirement], check=True)
    for package in ("flows", "registry", "templates"):
        (work / package).mkdir(parents=True)
        (work / package / "__init__.py").write_text("raise RuntimeError('the package of the user was imported')")

    environment = os.environ | {"PREFECT_HOME": str(tmp_path / "prefect"), "PYTHONPATH": str(work)}
    run = json.loads(subprocess.check_output([programs / "netexp", "demo", "--json"], cwd=work, env=environment))
    assert run["flow_run_id"]
    assert run["estimates"][0]["low"] < run["true_effect"] < run["estimates"][0]["high"]
    assert Path(run["report"]).is_relative_to(work.resolve())
    assert Path(run["report"]).is_file()
