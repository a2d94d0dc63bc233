"""A Prefect flow for each stage, and one for the lifecycle. Each gives its run's record."""

import sys
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, cast

import duckdb
from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Completed, State
from prefect.utilities.annotations import quote
from sqlalchemy.exc import OperationalError

from netexp_registry.home import Experiment, StorageError, find_home
from netexp_registry.ledger.experiments import concluded_at
from netexp_registry.ledger.runs import Trigger, list_runs
from netexp_registry.spec import load_spec

from ..cli.output import printable
from ..job import Command, Job, Options
from ..lifecycle import STEPS, Step, new_job, perform
from .artifacts import publish_summary
from .cluster import on_cluster

# A disk, a connection or memory may be back in a moment. A refusal or a bug would only happen again.
PASSING_FAULTS = (OSError, MemoryError, OperationalError, duckdb.IOException, duckdb.OutOfMemoryException)
RETRY_SECONDS = [2, 10, 30]

# A command puts its run on record before Prefect starts, so that a failed or killed start is on record too.
opened_job: ContextVar[Job | None] = ContextVar("opened_job", default=None)


@flow(name="netexp-design", persist_result=False)
def design_flow(spec: str, home: str | None = None) -> dict[str, Any]:
    """Choose the design and write its report."""
    return _run("design", spec, home, Options())


@flow(name="netexp-power", persist_result=False)
def power_flow(
    spec: str, home: str | None = None, effect: float | None = None, draws: int | None = None, dask: str | None = None
) -> dict[str, Any]:
    """Simulate the design's power, and write its report."""
    return _run("power", spec, home, Options(effect=effect, draws=draws, dask=dask))


@flow(name="netexp-assign", persist_result=False)
def assign_flow(spec: str, home: str | None = None, out: str | None = None) -> dict[str, Any]:
    """Lock the plan and randomise, once."""
    return _run("assign", spec, home, Options(out=Path(out).resolve() if out else None))


@flow(name="netexp-enrol", persist_result=False)
def enrol_flow(spec: str, home: str | None = None, out: str | None = None) -> dict[str, Any]:
    """Raise the ramp, and admit units that are new in the files."""
    return _run("enrol", spec, home, Options(out=Path(out).resolve() if out else None))


@flow(name="netexp-ingest", persist_result=False)
def ingest_flow(spec: str, home: str | None = None, drop_missing: bool = False) -> dict[str, Any]:
    """Load new and changed outcome files."""
    return _run("ingest", spec, home, Options(drop_missing=drop_missing))


@flow(name="netexp-analyze", persist_result=False)
def analyze_flow(
    spec: str, home: str | None = None, dask: str | None = None, as_of: str | None = None
) -> dict[str, Any]:
    """Estimate the effects and write the report."""
    return _run("analyze", spec, home, Options(as_of=as_of, dask=dask))


@flow(name="netexp-run", persist_result=False)
def run_flow(spec: str, home: str | None = None, dask: str | None = None, as_of: str | None = None) -> dict[str, Any]:
    """Take every step that is due."""
    return _run("run", spec, home, Options(as_of=as_of, dask=dask))


def _run(command: Command, spec: str, home: str | None, options: Options) -> dict[str, Any]:
    context = FlowRunContext.get()
    assert context
    assert context.flow_run
    opened = opened_job.get()
    if context.flow_run.auto_scheduled and (reason := _reason_to_skip(Path(spec), home)):
        return cast(dict[str, Any], Completed(name="Skipped", message=reason))  # Prefect takes it as the run's state
    with nullcontext(opened) if opened else new_job(command, spec, home, options, _trigger(context.flow_run)) as job:
        with on_cluster(job.options.dask):
            perform(job, {name: _as_task(step) for name, step in STEPS.items()}, str(context.flow_run.id))
        publish_summary(job)
    return job.read()


def _reason_to_skip(spec: Path, home: str | None) -> str | None:
    """Why a scheduled run should not happen. This holds for a deployment that `netexp serve` did not make, too."""
    experiment = Experiment(find_home(home, spec), load_spec(spec).name)
    if concluded_at(experiment):
        return "The experiment has been concluded."
    runs = list_runs(experiment.home, experiment.name)
    if any((run["status"], run["trigger"]) == ("running", "schedule") for run in runs):
        return "An earlier scheduled run has not finished."
    return None


def _trigger(flow_run: FlowRun) -> Trigger:
    if flow_run.auto_scheduled:
        return "schedule"
    return "on_demand" if flow_run.deployment_id else "command"


def _as_task(step: Step) -> Step:
    def call(job: Job) -> None:
        def should_retry(_task: Any, _run: Any, state: State) -> bool:
            error = state.data
            if passing := isinstance(error, PASSING_FAULTS):
                print(printable(f"Trying {step.__name__} again, after this: {error}"), file=sys.stderr)
                with suppress(StorageError):  # the fault may be that very thing
                    job.append("faults", f"{step.__name__}: {error}")
            return passing

        retries: dict[str, Any] = {"retries": len(RETRY_SECONDS), "retry_delay_seconds": RETRY_SECONDS}
        wrapped = task(cache_policy=NO_CACHE, persist_result=False, retry_condition_fn=should_retry, **retries)(step)
        wrapped(quote(job))  # type: ignore[call-overload]  # unquoted, Prefect would search it for futures

    return call
