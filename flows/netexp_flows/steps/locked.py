"""Checking a spec against the lock."""

from pathlib import Path

from pydantic_core import to_jsonable_python

from netexp_core.errors import DesignError
from netexp_registry.store.basis import deviations, differences, hash_inputs
from netexp_registry.store.designs import Manifest, read_manifest
from netexp_registry.store.lock import read_lock
from netexp_registry.store.roster import Roster, read_roster

from ..job import Job


def check_lock(job: Job) -> bool:
    """Say whether the plan is locked. A spec that has departed from it is refused, and a changed file is noted."""
    lock = read_lock(job.experiment)
    if lock is None:
        return False
    manifest, roster = read_manifest(job.experiment.lock), read_roster(job.experiment)
    if changed := differences(manifest.basis, job.spec) + _changed_waves(job, roster):
        raise DesignError(
            f"{job.spec_path}: the design of {job.spec.name!r} was locked at {lock.locked_at} and cannot change, but "
            f"{'; '.join(changed)}. Put that back, or give the spec a new name to start another experiment."
        )
    asked, reached = job.spec.enrolment.step, roster.steps[-1]
    if asked < reached:
        raise DesignError(
            f"{job.spec_path}: the ramp has reached {reached:g} and cannot go back to {asked:g}, because units that "
            f"have been treated would pass for untreated. Set `enrolment.reached` to {reached:g} or above."
        )
    if "locked_at" not in job.read():
        record_basis(job, manifest)
        job.record(locked_at=lock.locked_at)
        for change in deviations(lock.spec, job.spec):
            departure = f"The analysis departs from the locked plan: {change}."
            job.note(departure)
            job.append("departures", departure)
        if asked > reached and job.command not in ("enrol", "run"):
            job.note(f"The ramp stays at {reached:g} until `netexp enrol` raises it to {asked:g}.")
        _note_changed_files(job, roster, manifest)
    return True


def admits_arrivals(job: Job) -> bool:
    """Whether this command may randomise units that are new in the files."""
    arrivals = job.spec.enrolment.arrivals
    return arrivals != "never" and job.command in ("enrol", arrivals)


def require_lock(job: Job) -> None:
    if not check_lock(job):
        raise DesignError(f"{job.spec_path}: {job.spec.name!r} has not been randomised. Run `netexp assign` first.")


def record_basis(job: Job, manifest: Manifest) -> None:
    job.record(
        seed=None if job.spec.design.assigned else manifest.basis.seed,
        inputs=to_jsonable_python(manifest.basis.inputs),
        accounts=to_jsonable_python(manifest.accounts),
    )


def _changed_waves(job: Job, roster: Roster) -> list[str]:
    was, now = (each.model_dump(mode="json") for each in (roster.settings, job.spec.enrolment))
    keys = [key for key in ("holdout", "ramp") if was[key] != now[key]]
    return [f"`enrolment.{key}` was {was[key]} and is now {now[key]}" for key in keys]


def _note_changed_files(job: Job, roster: Roster, manifest: Manifest) -> None:
    inputs = roster.rounds[-1].inputs if roster.rounds else manifest.basis.inputs
    moment = "the last enrolment" if inputs != manifest.basis.inputs else "the lock"
    for then, now in zip(inputs, hash_inputs(job.spec), strict=True):
        if then.sha256 != now.sha256 and not (now.sha256 and admits_arrivals(job)):
            fate = f"has changed since {moment}" if now.sha256 else "can no longer be read"
            job.note(f"The {now.role} file {Path(now.path).name} {fate}. The copy stored at {moment} is used.")
