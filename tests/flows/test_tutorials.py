"""Each tutorial's own blocks, followed from an empty folder."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from netexp_registry.ledger.runs import list_runs, read_run
from trials import netexp

DOCS = Path(__file__).parents[2] / "docs"


def follow(line):
    """Run a command. A comment after it is a phrase that it prints."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        runpy.run_path(*arguments)
        return
    assert program == "netexp"
    result = netexp(*arguments)
    assert result.code == 0, result.err
    assert line.partition("# ")[2] in result.out


@pytest.mark.parametrize("name", ["platform", "villages"])
def test_a_tutorial_finds_its_true_effect(name, tmp_path, monkeypatch):
    page = (DOCS / f"tutorial-{name}.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "sh":
            for line in block.splitlines():
                follow(line)
        else:
            Path(re.match(r"# (\S+)\n", block)[1]).write_text(block, encoding="utf-8")

    assert netexp("check", "draft.toml").code == 0
    home = tmp_path / "netexp-data"
    last = read_run(home, list_runs(home, None)[0]["run_id"])
    truth = float(re.search(r"true launch effect is \*\*([\d.]+)", page)[1])
    assert last["design"]["method"] == "cluster"
    assert last["estimates"][0]["low"] < truth < last["estimates"][0]["high"]
