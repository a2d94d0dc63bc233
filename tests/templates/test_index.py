"""The index page, after real commands."""

import re
from pathlib import Path
from urllib.parse import unquote

from netexp_templates.pages import render_index
from trials import Trial


def test_every_run_is_listed_as_it_ended_and_a_users_own_page_is_kept(tmp_path):
    trial = Trial.in_villages(tmp_path)
    trial.write_outcomes({f"h{i}": i % 7 for i in range(144)})
    run = trial.do("run")
    index = Path(run["index"])
    assert index == trial.home / "index.html"
    assert "picture" not in run["design"]
    trial.edit("seed = 3", "seed = 4")
    trial.refusal("run")
    page = index.read_text()
    assert all(each["run_id"] in page for each in trial.do("runs"))
    assert all(text in page for text in (">analysed<", ">Do not launch<", ">failed<", "cannot change"))
    assert "running" not in page
    linked = {trial.home / unquote(link) for link in re.findall(r'<a href="([^"]+)"', page)}
    assert Path(run["report"]) in linked
    assert sorted('id="picture"' in path.read_text() for path in linked) == [False, True]

    index.write_text("mine")
    trial.do("conclude", "trial", "--reason", "<b>done")
    assert index.read_text() == "mine"
    assert "&lt;b&gt;done" in (trial.home / "netexp-index.html").read_text()


def test_the_page_stays_small_with_any_number_of_runs():
    at = "2026-03-04T07:00:00+00:00"
    run = {"run_id": "0" * 12, "experiment": "e", "command": "run", "status": "failed", "trigger": "schedule"}
    run |= {"started_at": at, "decision": None, "design_report": None, "error": "&" * 5000}
    item = {"name": "e", "state": "draft", "last_run": run}
    item |= dict.fromkeys(["last_analysis", "last_design", "conclusion"])
    page = render_index({"experiments": [item] * 300, "runs": [run] * 300_000, "at": at})
    assert len(page.encode()) < 2_000_000
    assert "299,500 older runs" in page
