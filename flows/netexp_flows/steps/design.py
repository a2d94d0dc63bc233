"""Choosing the design. Until the lock it is a draft, which is made again whenever its basis changes."""

from dataclasses import replace
from typing import Any

import netexp_core as ne
from netexp_core.clustering.bounds import lower_bound
from netexp_core.design.enrolment import check_enrolment
from netexp_registry.home import commit
from netexp_registry.ledger.experiments import experiment_row
from netexp_registry.ledger.runs import package_versions
from netexp_registry.population import Population, read_population
from netexp_registry.spec import Spec
from netexp_registry.store.basis import Basis, analysis_settings, design_settings, hash_inputs
from netexp_registry.store.designs import read_manifest, save_design, save_draw

from ..job import Job
from ..progress import progress_bar
from .locked import check_lock, record_basis
from .reports import record_design, write_design_report


def design(job: Job) -> None:
    """Choose the design and write its report. Once there is a lock, the report is of the locked design."""
    if not check_lock(job):
        update_draft(job)
    record_design(job)
    write_design_report(job)


def update_draft(job: Job) -> None:
    """Make the draft the design of the spec and its files as they are now."""
    experiment, spec = job.experiment, job.spec
    seed = experiment_row(experiment).default_seed if spec.design.seed is None else spec.design.seed
    basis = Basis(
        settings=design_settings(spec),
        analysis=analysis_settings(spec),
        seed=seed,
        inputs=hash_inputs(spec),
        versions=package_versions(),
    )
    job.record(seed=seed, inputs=[item.model_dump() for item in basis.inputs])
    if not (experiment.draft.exists() and read_manifest(experiment.draft).basis == basis):
        with progress_bar("Reading the units and their ties"):
            population = read_population(spec)
        try:
            made = make_design(spec, population, seed)
        except ne.NetexpError as error:
            raise type(error)(f"{job.spec_path}: {error}") from error
        folder = experiment.temporary()
        save_design(folder, made.design if isinstance(made, ne.Assignment) else made, population, basis)
        if isinstance(made, ne.Assignment):
            save_draw(folder, made, population)
        if experiment.draft.exists():
            experiment.draft.rename(experiment.temporary())
        commit(folder, experiment.draft)
    record_basis(job, read_manifest(experiment.draft))
    try:
        check_enrolment(job.stored.design, spec.enrolment.ramp, spec.enrolment.holdout)
    except ne.NetexpError as error:
        raise type(error)(f"{job.spec_path}: {error}") from error


def make_design(spec: Spec, population: Population, seed: int) -> "ne.Design | ne.Assignment":
    """The design that a spec asks for. An experiment that was randomised elsewhere comes with its assignment."""
    network, columns, settings = population.network, population.columns, spec.design
    shared: dict[str, Any] = settings.model_dump(include={"spillover", "outcome_sd", "control"}) | dict(
        spec.analysis.options
    )
    shared |= {"clusters": columns.get("clusters"), "blocks": columns.get("blocks")}
    if settings.assigned:
        declared = ne.declare_assignment(network, columns["assigned"], probability=columns.get("probability"), **shared)
        if settings.observational and len(arms := declared.design.arms) > 2:
            raise ne.InputError(f"`design.observational` compares two arms, but there are {len(arms)}. Merge some.")
        return declared
    shared |= settings.model_dump(include={"method", "rule", "arms", "largest_cluster", "fewest_clusters"})
    shared |= {"together": columns.get("together"), "balance": settings.balance, "saturations": settings.saturations}
    with progress_bar("Choosing the design") as bar:
        chosen = ne.choose_design(network, covariates=population.covariates or None, seed=seed, progress=bar, **shared)
    if spec.analysis.conditions is not None:
        chosen.require_plain_coins("exposure conditions")
    if not (chosen.choice and network.edges):
        return chosen
    # The bound is stored with the design, so that no later report has to prove it again.
    # Its matrices are small, and on a busy machine threads spend most of their time waiting for each other.
    with progress_bar("Bounding the best possible clustering"):
        bound = lower_bound(network, chosen.choice.xi, effort="quick")
    return replace(chosen, choice=replace(chosen.choice, lower_bound=bound))
