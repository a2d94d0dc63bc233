"""Turning a run's record into a page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from netexp_templates.pages import render_design

from ..job import Job
from ..summaries.design import summarise_design
from ..summaries.picture import picture

_PROVENANCE = ("run_id", "started_at", "trigger", "flow_run_id", "seed", "locked_at", "inputs", "versions")


def record_design(job: Job) -> None:
    if "design" not in job.read():
        job.record(design=summarise_design(job.stored.design, job.stored.population, job.spec))


def write_design_report(job: Job) -> None:
    """The picture is made for this page alone, so it costs an analysis nothing and stays out of the run's record."""
    drawn = picture(job.stored.design)
    job.record(design_report=write_report(job, "design", lambda run: render_design(run | {"picture": drawn})))


def write_report(job: Job, kind: str, render: Callable[[dict[str, Any]], str]) -> Path:
    """Render all that the run has recorded so far, and make it the run's report."""
    run = job.read()
    path = job.experiment.folder / "reports" / f"{run['started_at'][:10]}-{job.run_id}-{kind}.html"
    shown = run | {key: [_beside_spec(job, item) for item in run[key]] for key in ("inputs", "accounts")}
    job.experiment.write(path, render(shown | {"provenance": {key: shown.get(key) for key in _PROVENANCE}}))
    job.record(report=path)
    return path


def _beside_spec(job: Job, item: dict[str, Any]) -> dict[str, Any]:
    """A file's entry without the folders above the spec, which have no place in a page that gets mailed."""
    path, folder = Path(item["path"]), job.spec_path.parent.resolve()
    if path.is_absolute():
        path = path.relative_to(folder) if path.is_relative_to(folder) else Path(path.name)
    return item | {"path": path.as_posix()}
