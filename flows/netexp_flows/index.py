"""The page in the home folder that lists its experiments and runs."""

import sys
from pathlib import Path

from filelock import FileLock

from netexp_registry.audit import state_name
from netexp_registry.home import commit
from netexp_registry.ledger.database import now
from netexp_registry.ledger.runs import overview
from netexp_templates.pages import GENERATOR, MOST_INDEXED, render_index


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
            experiments, runs = overview(home, MOST_INDEXED)
            for item in experiments:
                reached = (item[key] for key in ("concluded_at", "last_analysis", "has_outcomes", "locked_at"))
                item["state"] = state_name(*reached)
            written.write_text(render_index({"experiments": experiments, "runs": runs, "at": now()}), encoding="utf-8")
            commit(written, index_path(home))
    except OSError as error:
        if not quietly:
            print(f"The index page in {home} is out of date, as it could not be written: {error}", file=sys.stderr)
