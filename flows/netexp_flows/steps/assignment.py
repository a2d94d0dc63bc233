"""Locking the plan and randomising, once."""

import hashlib
import os

import numpy as np

from netexp_core.assignment import Assignment
from netexp_core.design.enrolment import enrol
from netexp_core.errors import InputError
from netexp_registry.export import export_assignment
from netexp_registry.outcomes import outcome_files
from netexp_registry.store.basis import input_files
from netexp_registry.store.designs import load_draw, read_manifest, save_draw
from netexp_registry.store.enrolment import load_stage, save_waves
from netexp_registry.store.lock import lock_draft
from netexp_registry.store.roster import WAVES, read_roster

from ..job import Job
from ..summaries.enrolment import head_count
from .design import update_draft
from .locked import check_lock

_OURS = (".sqlite", ".lock", ".duckdb")


def assign(job: Job) -> None:
    """Draw and lock, unless that has been done, and export the stored assignment."""
    experiment = job.experiment
    check_destination(job)
    drawn_now = not check_lock(job)
    if drawn_now:
        if "design" not in job.read():  # otherwise this run has reported a draft, which is the one to lock
            update_draft(job)
        if not job.spec.design.assigned:
            _draw(job)
        lock_draft(experiment, job.spec, job.run_id)
        check_lock(job)
    hand_over(job, drawn_now)


def hand_over(job: Job, drawn_now: bool) -> None:
    """Record and export the assignment as it stands."""
    experiment, out, design = job.experiment, job.options.out, job.stored.design
    roster = read_roster(experiment)
    if roster.is_plain:
        counts = np.bincount(load_draw(experiment.lock, design).arm_codes, minlength=len(design.arms))
        job.record(assignment={"new": drawn_now, "units": dict(zip(design.arms, counts.tolist(), strict=True))})
    else:
        job.record(assignment={"new": drawn_now, **head_count(load_stage(roster, job.stored).enrolment)})
    if out:
        export_assignment(experiment, out)
    # After a round the usual file is always written, or a kill could leave an earlier stage in it for good.
    if roster.rounds or (not out and (job.command == "assign" or not experiment.export.exists())):
        export_assignment(experiment, experiment.export)
    job.record(assignment_file=str(out) if out else experiment.export)


def draw_seed(seed: int, name: str) -> int:
    """The seed of an experiment's draw. It takes in the name, so experiments that share a seed are independent."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode()).digest())


def _draw(job: Job) -> None:
    draft, design, settings = job.experiment.draft, job.stored.design, job.spec.enrolment
    seed = draw_seed(read_manifest(draft).basis.seed, job.experiment.name)
    (draft / WAVES).unlink(missing_ok=True)  # left by a command that was killed before it could lock
    if settings.has_waves:
        drawn = enrol(design, ramp=settings.ramp, holdout=settings.holdout, seed=seed)
        save_waves(draft, drawn)
        save_draw(draft, Assignment(design, drawn.landed), job.stored.population)
    else:
        save_draw(draft, design.assign(seed), job.stored.population)


def check_destination(job: Job) -> None:
    """Refuse before a draw what would fail after it, or would overwrite the experiment's own data."""
    if not (out := job.options.out):
        return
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
