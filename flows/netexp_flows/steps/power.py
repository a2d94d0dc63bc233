"""Simulating the design beside its rival, before anything is locked."""

from dataclasses import asdict
from itertools import product
from typing import Any

import netexp_core as ne
from netexp_core.clustering.search import part
from netexp_core.simulation.power import batches, combine, simulate
from netexp_core.simulation.scenario import scenario

from ..job import Job
from ..progress import progress_bar
from ..spreading import cluster, spread
from ..summaries.sections import Summary, plain
from .design import make_design, update_draft
from .locked import check_lock
from .reports import record_design, write_design_report

DRAWS = 500


def power(job: Job) -> None:
    """Simulate each design at each size of spillover, and write the design report with the table."""
    settings, draws = job.spec.power, DRAWS if job.options.draws is None else job.options.draws
    batches(draws)  # refuses a bad number before any work is done
    if job.spec.design.observational:
        raise ne.InputError(f"{job.spec_path}: an observational study has no draw to simulate. Use `netexp analyze`.")
    if not check_lock(job):
        update_draft(job)
    record_design(job)
    design, seed = job.stored.design, job.read()["seed"] or 0
    arm = settings.arm or design.arms[1]
    given: dict[str, Any] = {"shape": settings.shape, "baseline": settings.baseline, "arm": arm, "seed": seed}
    effect = settings.effect if job.options.effect is None else job.options.effect
    try:
        outcome_sd = scenario(design, effect or 0.0, **given).outcome_sd
        if effect is None:
            effect = float(f"{ne.detectable_effect(design, arm) * outcome_sd / (design.plan.outcome_sd or 1):.2g}")
        spillovers = settings.spillovers or ((0.0, effect / 2, effect) if effect and design.network.edges else (0.0,))
        cases, rows = list(product([design, *_rivals(job, seed)], spillovers)), []
        with progress_bar("Simulating") as bar:
            for done, (one, spillover) in enumerate(cases):
                report = part(bar, done / len(cases), (done + 1) / len(cases))
                if cluster.get():
                    world = scenario(one, effect, spillover=spillover, **given)
                    found = combine(world, spread(simulate, world, batches(draws)))
                    report(1)
                else:
                    found = ne.power(one, effect, draws, spillover=spillover, progress=report, **given)
                rows.append(_described(one) | {"in_use": one is design} | asdict(found))
    except ne.NetexpError as error:
        raise type(error)(f"{job.spec_path}: {error}") from error
    if refused := sum(row["refused"] for row in rows):
        job.note(f"The analysis was refused in {refused:,} simulated draws, which count as detecting nothing.")
    declared = design.plan.spillover_for(outcome_sd) if design.network.edges else None
    table = given | {"effect": effect, "draws": draws, "outcome_sd": outcome_sd, "declared": declared, "rows": rows}
    job.record(power=plain(table))
    write_design_report(job)


def _rivals(job: Job, seed: int) -> list[ne.Design]:
    """The Bernoulli and the cluster design that the spec would give, but for the one in use."""
    spec, design, rivals = job.spec, job.stored.design, []
    if spec.design.assigned or not (design.network.edges or spec.design.clusters):
        return []
    taken = {None if design.saturations else _kind(design)}
    for method in ("bernoulli", "cluster"):
        if method in taken:
            continue
        asked = spec.design.model_copy(update={"method": method, "saturations": None})
        try:
            made = make_design(spec.model_copy(update={"design": asked}), job.stored.population, seed)
        except ne.NetexpError as error:
            job.note(f"There is no {method} design to compare with. {error}")
            continue
        assert isinstance(made, ne.Design)
        if _kind(made) in taken:
            job.note(f"There is no {method} design to compare with: no usable clustering was found.")
        else:
            rivals.append(made)
            taken.add(_kind(made))
    return rivals


def _kind(design: ne.Design) -> str:
    """Groups that stay together and are randomised one by one count as a Bernoulli design."""
    return design.choice.method if design.choice else design.method


def _described(design: ne.Design) -> Summary:
    method = design.scheme if design.saturations else _kind(design)
    return {"method": method, "coins": design.coins.count, "estimator": design.plan.estimator}
