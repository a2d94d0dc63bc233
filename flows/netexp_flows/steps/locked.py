"""Checking a spec against the lock."""

from pathlib import Path

from pydantic_core import to_jsonable_python

from netexp_core.errors import DesignError
from netexp_registry.store.basis import deviations, differences, hash_inputs
from netexp_registry.store.designs import Manifest, read_manifest
from netexp_registry.store.lock import read_lock

from ..job import Job


def check_lock(job: Job) -> bool:
    """Say whether the plan is locked. A spec that has departed from it is refused, and a changed file is noted."""
    lock = read_lock(job.experiment)
    if lock is None:
        return False
    manifest = read_manifest(job.experiment.lock)
    if changed := differences(manifest.basis, job.spec):
        raise DesignError(
            f"{job.spec_path}: the design of {job.spec.name!r} was locked at {lock.locked_at} and cannot change, but "
            f"{'; '.join(changed)}. Put that back, or give the spec a new name to start another experiment."
        )
    if "locked_at" not in job.read():
        record_basis(job, manifest)
        job.record(locked_at=lock.locked_at)
        for change in deviations(manifest.basis, job.spec):
            job.note(f"The analysis departs from the locked plan: {change}.")
        for then, now in zip(manifest.basis.inputs, hash_inputs(job.spec), strict=True):
            if then.sha256 != now.sha256:
                fate = "has changed since the lock" if now.sha256 else "can no longer be read"
                job.note(f"The {now.role} file {Path(now.path).name} {fate}. The copy stored at the lock is used.")
    return True


def require_lock(job: Job) -> None:
    if not check_lock(job):
        raise DesignError(f"{job.spec_path}: {job.spec.name!r} has not been randomised. Run `netexp assign` first.")


def record_basis(job: Job, manifest: Manifest) -> None:
    job.record(
        seed=None if job.spec.design.assigned else manifest.basis.seed,
        inputs=to_jsonable_python(manifest.basis.inputs),
        accounts=to_jsonable_python(manifest.accounts),
    )
