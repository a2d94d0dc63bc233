"""Exporting each unit's effect on the primary metric."""

import netexp_core as ne
from netexp_core.arrays import Floats
from netexp_registry.unit_effects import export_unit_effects

from ..job import Job


def write_unit_effects(job: Job, assignment: ne.Assignment, outcome: Floats) -> None:
    """A refusal becomes a note, because a side analysis should not sink a run."""
    design, covariates = assignment.design, assignment.design.covariates
    try:
        effects = {arm: ne.unit_effects(assignment, outcome, covariates, arm=arm) for arm in design.arms[1:]}
    except ne.NetexpError as error:
        job.note(f"There are no unit-level effects. {error}")
        return
    path = job.experiment.folder / "unit-effects" / f"{job.read()['started_at'][:10]}-{job.run_id}.csv"
    export_unit_effects(job.experiment, path, design.network.ids, effects)
    job.record(unit_effects_file=path)
    if design.network.edges:
        included = " plus some spillover from within clusters" if design.method == "cluster" else ""
        job.note(f"The unit-level effects are direct effects{included}, not launch effects.")
