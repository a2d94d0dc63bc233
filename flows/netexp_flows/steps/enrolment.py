"""Raising the ramp and admitting new units, after the lock."""

from dataclasses import replace
from pathlib import Path

from netexp_core.design.arrivals import admit, appended, by_cluster, match_units
from netexp_core.errors import DesignError, NetexpError
from netexp_registry.home import sha256
from netexp_registry.ledger.database import now
from netexp_registry.ledger.experiments import Batch, all_batches
from netexp_registry.outcomes import outcome_files
from netexp_registry.population import Population, read_population
from netexp_registry.store.basis import hash_inputs
from netexp_registry.store.designs import read_manifest
from netexp_registry.store.enrolment import Stage, load_stage, save_arrivals
from netexp_registry.store.roster import Round, add_round, read_roster

from ..job import Job
from ..progress import progress_bar
from .assignment import check_destination, draw_seed, hand_over
from .locked import admits_arrivals, require_lock


def enrol(job: Job) -> None:
    """Store one round if the spec's ramp has risen or its files have new units, and export the assignment."""
    experiment, settings = job.experiment, job.spec.enrolment
    check_destination(job)
    require_lock(job)
    if job.spec.design.assigned:
        raise DesignError(f"{job.spec_path}: {job.spec.name!r} was randomised elsewhere. Enrol its units there.")
    roster, basis = read_roster(experiment), read_manifest(experiment.lock).basis
    stage = load_stage(roster, job.stored)
    seen, inputs = roster.rounds[-1].inputs if roster.rounds else basis.inputs, hash_inputs(job.spec)
    digests = [item.sha256 for item in inputs]
    folder, after = experiment.temporary(), stage.enrolment
    folder.mkdir()
    if admits_arrivals(job) and all(digests) and digests != [item.sha256 for item in seen]:
        seed = [draw_seed(basis.seed, experiment.name), len(roster.rounds) + 1]
        after, seen = _admit(job, stage, seed, folder).enrolment, inputs
    arrivals = after.design.network.units - stage.population.network.units
    if arrivals or settings.step > after.reached:
        outcomes = {batch.sha256 for batch in all_batches(experiment)} | set(map(sha256, outcome_files(job.spec)))
        record = Round(
            at=now(),
            run_id=job.run_id,
            reached=settings.step,
            inputs=seen,
            outcomes=sorted(outcomes),
            arrivals=arrivals,
            layers=list(after.design.network.layers),
        )
        add_round(roster, folder, record)
    enrolled = after.ramp_to(settings.step).enrolled.sum() - stage.enrolment.enrolled.sum()
    job.record(enrolled={"units": int(enrolled), "arrivals": arrivals, "reached": settings.step})
    hand_over(job, drawn_now=job.read().get("assignment", {}).get("new", False))


def stage_observed(job: Job, batches: list[Batch]) -> Stage | None:
    """The stage that the newest outcomes come from, unless everyone was enrolled at the lock."""
    roster = read_roster(job.experiment)
    if roster.is_plain:
        return None
    stages = {roster.rounds_before(batch.sha256) for batch in batches}
    rounds = max(stages)
    if len(stages) > 1 and job.stored.design.network.edges:
        job.note(
            "The outcome files come from different stages of enrolment, and neighbours' treatment is taken from the "
            "latest. Replace the earlier files with outcomes measured since then."
        )
    if rounds < len(roster.rounds):
        job.note(
            f"Every outcome file is older than the enrolment at {roster.rounds[rounds].at}, so the analysis is of the "
            "experiment as it stood before that."
        )
    return load_stage(replace(roster, rounds=roster.rounds[:rounds]), job.stored)


def _admit(job: Job, stage: Stage, seed: list[int], folder: Path) -> Stage:
    """Place the files' new units, and write them to the folder."""
    with progress_bar("Reading the units and their ties"):
        found = read_population(job.spec)
    before, earlier = stage.enrolment, stage.population
    named = by_cluster(before.design) and "clusters" in found.columns
    labels = found.columns.get("clusters" if named else "together")
    try:
        after = admit(before, found.network, clusters=labels, covariates=found.covariates, seed=seed)
    except NetexpError as error:
        raise type(error)(f"{job.spec_path}: {error}") from error
    new = match_units(earlier.network, found.network)[1]
    if gone := after.design.network.units - found.network.units:
        job.note(f"{gone:,} earlier units are no longer in the files. They stay, but have no ties to newcomers.")
    columns = appended(earlier.columns, {name: values[new] for name, values in found.columns.items()})
    population = Population(after.design.network, dict(after.design.covariates), columns, earlier.accounts)
    if len(new):
        save_arrivals(folder, before, after, population)
    return Stage(after, population, stage.roster)
