"""Analysing an earlier run again, from what was stored."""

from datetime import datetime
from pathlib import Path
from typing import Any

from netexp_core.errors import InputError
from netexp_registry.audit import differences
from netexp_registry.home import Experiment, find_home
from netexp_registry.ledger.runs import package_versions, read_run
from netexp_registry.past import as_it_stood
from netexp_registry.spec import Spec

from .job import Job, Options
from .steps.analysis import analyze

TOLERANCE = 1e-9  # relative; another processor or number of threads changes the last bits of a sum
RESULTS = ("estimates", "results", "verdict")
_GIVEN = ("seed", "inputs", "accounts", "locked_at")


def reproduce(run_id: str, home: str | Path | None = None) -> dict[str, Any]:
    """Whether a run's recorded spec and stored inputs still give its results. Nothing is changed or recorded."""
    folder = find_home(home)
    run = read_run(folder, run_id)
    if run["status"] != "completed" or "results" not in run:
        raise InputError(
            f"Run {run['run_id']} did not complete an analysis, so it has no results to reproduce. "
            "`netexp runs` lists the others."
        )
    spec = Spec.model_validate(run["spec"])
    with as_it_stood(Experiment(folder, spec.name), run["run_id"]) as past:
        options = Options(as_of=datetime.fromisoformat(run["as_of"]), record_look=False)
        job = Job("analyze", spec, Path(run["spec_path"]), past.home, run["run_id"], options)
        # With the ingestion on record as done, the analysis looks at none of the user's files.
        job.record(steps=["ingest"], notes=[], **{key: run[key] for key in _GIVEN})
        analyze(job)
        again = job.read()
    then, now = ({key: each.get(key) for key in RESULTS} for each in (run, again))
    found = differences(then, now, TOLERANCE)
    return {
        "run_id": run["run_id"],
        "experiment": spec.name,
        "agrees": not found,
        "differences": found,
        "changed_versions": differences({"versions": run["versions"]}, {"versions": package_versions()}),
        "estimates": again["estimates"],
    }
