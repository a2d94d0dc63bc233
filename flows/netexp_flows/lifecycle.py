"""Which steps each command takes, and what surrounds them: the run's record, its turn, and publishing."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from netexp_core.errors import InputError, NetexpError
from netexp_registry.home import find_home
from netexp_registry.ledger.experiments import concluded_at, undo_batches
from netexp_registry.ledger.runs import Trigger, record_turn, recording, update_run
from netexp_registry.spec import load_spec
from netexp_registry.store.lock import undo_declaration
from netexp_registry.warehouse import define_outcomes, publish

from .index import index_path, refresh_index
from .job import Command, Job, Options
from .steps.analysis import analyze
from .steps.assignment import assign
from .steps.design import design
from .steps.enrolment import enrol
from .steps.ingestion import has_outcomes, ingest
from .steps.power import power

Step = Callable[[Job], None]

STEPS: dict[str, Step] = {step.__name__: step for step in (design, power, assign, enrol, ingest, analyze)}


@contextmanager
def new_job(
    command: Command, spec: str | Path, home: str | Path | None, options: Options, trigger: Trigger = "command"
) -> Iterator[Job]:
    """A job that is on record as running until the block ends."""
    path = Path(spec).absolute()
    loaded, folder = load_spec(path), find_home(home, path)
    described = loaded.model_dump(mode="json")
    run_id = None
    try:
        with recording(folder, loaded.name, command=command, trigger=trigger, spec_path=path, spec=described) as run_id:
            job = Job(command, loaded, path, folder, run_id, options)
            job.record(index=index_path(folder))
            yield job
    except BaseException:
        if run_id:
            refresh_index(folder, quietly=True)  # the run's own error is the one to report
        raise
    refresh_index(folder)


def perform(job: Job, steps: dict[str, Step] = STEPS, flow_run_id: str | None = None) -> None:
    """Take the job's steps in the experiment's turn. A flow passes the same steps, wrapped as tasks."""
    update_run(job.home, job.run_id, flow_run_id=flow_run_id)
    job.record(notes=[], steps=[])
    waiting = f"Waiting for another command on {job.spec.name!r} to finish."
    with job.experiment.turn(on_wait=lambda: print(waiting, file=sys.stderr)):
        record_turn(job.home, job.run_id)
        if ended := concluded_at(job.experiment):
            job.note(f"The experiment was concluded at {ended}.")
        try:
            for name in _due(job):
                job.append("steps", name)
                steps[name](job)
        except NetexpError:
            job.record(refused=True)
            _withdraw(job)
            _publish(job)
            raise
        define_outcomes(job.experiment, job.spec)
        _publish(job)


def execute(
    command: Command, spec: Path, home: Path | None = None, options: Options | None = None, *, direct: bool = False
) -> dict[str, Any]:
    """Run a command, as a Prefect flow unless `direct`, and give its record."""
    with new_job(command, spec, home, options or Options()) as job:
        if direct and job.options.dask:
            raise InputError("--dask works through Prefect, which --direct leaves out. Give only one of them.")
        if direct:
            perform(job)
        else:
            from .orchestration.session import run_as_flow

            run_as_flow(job)
    return job.read()


def _due(job: Job) -> Iterator[str]:
    locked = job.experiment.lock.exists()
    if job.command != "run":
        if job.command in ("ingest", "analyze") and job.spec.design.assigned and not locked:
            yield "assign"  # it was drawn elsewhere, so there is nothing for the user to decide
        yield job.command
        return
    ready = has_outcomes(job)
    if not (locked and ready):
        yield "design"
    yield "assign"
    if locked and (job.spec.enrolment.arrivals == "run" or job.spec.enrolment.reached):
        yield "enrol"
    if ready:
        yield from ("ingest", "analyze")
    else:
        job.record(estimates=[])
        job.note("There are no outcomes yet, so the run stops after the assignment.")


def _withdraw(job: Job) -> None:
    """Leave the state as it was before a refused command, but for a draw, which someone may already have used."""
    undo_batches(job.experiment, job.run_id)
    undo_declaration(job.experiment, job.run_id)
    job.forget("ingested", *(() if job.experiment.lock.exists() else ("assignment", "assignment_file", "locked_at")))


def _publish(job: Job) -> None:
    if job.experiment.lock.exists():
        publish(job.experiment)
        job.record(database=job.experiment.database)
