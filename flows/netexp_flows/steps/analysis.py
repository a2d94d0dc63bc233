"""Estimating effects from the locked design, the stored draw and the loaded outcomes."""

from dataclasses import replace
from datetime import datetime
from functools import partial

from netexp_core.errors import NetexpError, listing
from netexp_registry.ingestion import UNKNOWN
from netexp_registry.store.designs import load_draw
from netexp_registry.store.looks import looks_before, save_look
from netexp_templates.pages import render_results

from ..job import Job
from ..progress import progress_bar
from ..summaries.circumstances import Circumstances
from ..summaries.results import summarise_results
from .ingestion import note_missing, outcome_changes, record_batches
from .observation import NothingYetError, moment_of, observe
from .reports import record_design, write_report
from .unit_effects import write_unit_effects


def analyze(job: Job) -> None:
    """Estimate every metric and write the report. It reads nothing but what has been stored."""
    spec = job.spec
    if "ingest" not in job.read()["steps"]:
        changes = outcome_changes(job)
        note_missing(job, changes)
        if changes.to_load:
            job.note(f"New or changed files are not included until `netexp ingest` runs: {listing(changes.to_load)}.")
        record_batches(job)
    as_of = moment_of(job)
    job.record(as_of=as_of.isoformat())
    try:
        with progress_bar("Working out the metrics"):
            seen = observe(job, as_of)
    except NothingYetError as error:
        if job.command != "run":
            raise
        job.record(estimates=[])
        job.note(str(error))
        return
    batches, stage, outcomes = seen.batches, seen.stage, seen.outcomes
    with progress_bar("Estimating"):
        assignment = stage.enrolment.assignment if stage else load_draw(job.experiment.lock, job.stored.design)
        population = (stage or job.stored).population
        now = replace(_circumstances(job, as_of), **seen.circumstances)
        keep = partial(save_look, job.experiment) if job.options.record_look else lambda look: None
        try:
            results = summarise_results(assignment, population, outcomes, spec, stage, now, keep)
        except NetexpError as error:
            raise type(error)(f"{listing(batch.source for batch in batches)}: {error}") from error
        if spec.analysis.unit_effects:
            write_unit_effects(job, assignment, next(iter(outcomes.values())))
        record_design(job)
    results |= seen.summary | {"sections": [*results["sections"], *seen.summary]}
    job.record(estimates=results["estimates"], verdict=results["verdict"], results=results)
    write_report(job, "results", render_results)


def _circumstances(job: Job, as_of: datetime) -> Circumstances:
    spec, run = job.spec, job.read()
    start, end = spec.decision.period(datetime.fromisoformat(run["locked_at"]), spec.timezone)
    accounts = [account for account in run["accounts"] if account["role"] == "outcomes"]
    unknown = sum(account["left_out"].get(UNKNOWN, 0) for account in accounts)
    return Circumstances(
        as_of=as_of,
        start=start,
        end=end,
        ongoing=spec.schedule is not None,
        earlier=looks_before(job.experiment, as_of),
        unknown_share=unknown / max(unknown + sum(account["used"] + account["merged"] for account in accounts), 1),
    )
