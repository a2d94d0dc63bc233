"""Estimating effects from the locked design, the stored draw and the loaded outcomes."""

from datetime import UTC, datetime
from functools import partial

import numpy as np

from netexp_core.errors import InputError, NetexpError, listing
from netexp_registry.ingestion import UNKNOWN
from netexp_registry.ledger.experiments import all_batches, current
from netexp_registry.observed import read_outcomes, value_columns
from netexp_registry.spec import column_key
from netexp_registry.store.designs import load_draw
from netexp_registry.store.looks import looks_before, save_look
from netexp_templates.pages import render_results

from ..job import Job
from ..progress import progress_bar
from ..summaries.circumstances import Circumstances
from ..summaries.results import summarise_results
from .enrolment import stage_observed
from .ingestion import note_missing, outcome_changes, record_batches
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
    batches = current(all_batches(job.experiment))
    held = set(map(column_key, value_columns(batches)))
    if absent := [column for column in spec.metric_columns if column_key(column) not in held]:
        raise InputError(f"{job.spec_path}: no outcomes are loaded for {listing(absent)}. Run `netexp ingest` first.")
    with progress_bar("Estimating"):
        stage = stage_observed(job, batches)
        assignment = stage.enrolment.assignment if stage else load_draw(job.experiment.lock, job.stored.design)
        population = (stage or job.stored).population
        columns = read_outcomes(job.experiment, batches, spec.metric_columns, population.network.units)
        if stage:
            columns = {name: np.where(stage.enrolment.enrolled, values, np.nan) for name, values in columns.items()}
        outcomes = {name: columns[metric.column] for name, metric in spec.metrics.items()}
        keep = partial(save_look, job.experiment) if job.options.record_look else lambda look: None
        try:
            results = summarise_results(assignment, population, outcomes, spec, stage, _circumstances(job), keep)
        except NetexpError as error:
            raise type(error)(f"{listing(batch.source for batch in batches)}: {error}") from error
        if spec.analysis.unit_effects:
            write_unit_effects(job, assignment, next(iter(outcomes.values())))
        record_design(job)
    job.record(estimates=results["estimates"], verdict=results["verdict"], results=results)
    write_report(job, "results", render_results)


def _circumstances(job: Job) -> Circumstances:
    spec, run, as_of = job.spec, job.read(), job.options.as_of or datetime.now(UTC)
    job.record(as_of=as_of.isoformat())
    timezone = spec.schedule.timezone if spec.schedule else "UTC"
    start, end = spec.decision.period(datetime.fromisoformat(run["locked_at"]), timezone)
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
