"""The page in the home folder that lists its experiments and runs."""

import sys
from pathlib import Path
from typing import Any

from filelock import FileLock

from netexp_registry.audit import state_name
from netexp_registry.home import commit
from netexp_registry.ledger.database import now
from netexp_registry.ledger.runs import overview
from netexp_templates.pages import GENERATOR, render_index


def index_path(home: Path) -> Path:
    """`index.html`, unless the home is a folder in which the user keeps a page of that name."""
    path = home / "index.html"
    return home / "netexp-index.html" if path.exists() and GENERATOR.encode() not in path.read_bytes() else path


def refresh_index(home: Path, *, quietly: bool = False) -> None:
    """Write the page again. The registry has it all, so a disk that fails here does not fail the command."""
    written = home / "index.partial"
    try:
        # Reading under the lock keeps an older view from replacing a newer one.
        with FileLock(home / "index.lock"):
            written.write_text(render_index(_listing(home)), encoding="utf-8")
            commit(written, index_path(home))
    except OSError as error:
        if not quietly:
            print(f"The index page in {home} is out of date, as it could not be written: {error}", file=sys.stderr)


def _listing(home: Path) -> dict[str, Any]:
    """The runs, and the experiments in the order of their last runs."""
    experiments, runs = overview(home)
    known, listed = {item["name"]: item for item in experiments}, {}
    for run in runs:
        if run["experiment"] not in listed:
            listed[run["experiment"]] = known[run["experiment"]] | {
                "last_run": run,
                "last_design": None,
                "last_analysis": None,
            }
    for run in sorted((run for run in runs if run["status"] == "completed"), key=lambda run: run["turn"] or 0):
        for key, evidence in {"last_design": "design_report", "last_analysis": "decision"}.items():
            if run[evidence]:
                listed[run["experiment"]][key] = run
    for item in listed.values():
        item["state"] = state_name(item["concluded_at"], item["last_analysis"], item["has_outcomes"], item["locked_at"])
    return {"experiments": list(listed.values()), "runs": runs, "at": now()}
