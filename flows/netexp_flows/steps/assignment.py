"""Locking the plan and randomising, once."""

import hashlib
import os
from pathlib import Path

import numpy as np

from netexp_core.errors import InputError
from netexp_registry.export import export_assignment
from netexp_registry.outcomes import outcome_files
from netexp_registry.store.basis import input_files
from netexp_registry.store.designs import load_draw, read_manifest, save_draw
from netexp_registry.store.lock import lock_draft

from ..job import Job
from .design import update_draft
from .locked import check_lock

_OURS = (".sqlite", ".lock", ".duckdb")


def assign(job: Job) -> None:
    """Draw and lock, unless that has been done, and export the stored assignment."""
    experiment, out = job.experiment, job.options.out
    if out:
        _check_destination(job, out)
    drawn_now = not check_lock(job)
    if drawn_now:
        if "design" not in job.read():  # otherwise this run has reported a draft, which is the one to lock
            update_draft(job)
        if not job.spec.design.assigned:
            seed = draw_seed(read_manifest(experiment.draft).basis.seed, experiment.name)
            save_draw(experiment.draft, job.stored.design.assign(seed), job.stored.population)
        lock_draft(experiment, job.spec, job.run_id)
        check_lock(job)
    design = job.stored.design
    counts = np.bincount(load_draw(experiment.lock, design).arm_codes, minlength=len(design.arms))
    job.record(assignment={"new": drawn_now, "units": dict(zip(design.arms, counts.tolist(), strict=True))})
    if out or job.command == "assign" or not experiment.export.exists():
        export_assignment(experiment, out or experiment.export)
    job.record(assignment_file=str(out) if out else experiment.export)


def draw_seed(seed: int, name: str) -> int:
    """The seed of an experiment's draw. It takes in the name, so experiments that share a seed are independent."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest())


def _check_destination(job: Job, out: Path) -> None:
    """Refuse before the lock what would fail after it, or would overwrite the experiment's own data."""
    inputs = [job.spec_path, *input_files(job.spec).values(), *outcome_files(job.spec)]
    folder = next(parent for parent in out.parents if parent.exists())
    if out in (path.resolve() for path in inputs):
        cause = "is one of the experiment's inputs"
    elif out.is_relative_to(job.experiment.folder.parent) or (out.parent == job.home and out.suffix in _OURS):
        cause = "is among netexp's own records"
    elif out.exists() and not out.is_file():
        cause = "is not an ordinary file"
    elif not (folder.is_dir() and os.access(folder, os.W_OK)):
        cause = "is not in a folder that can be written to"
    else:
        return
    raise InputError(f"{out} {cause}. Name another file with --out.")
