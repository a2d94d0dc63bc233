"""Checking a spec and its data, without clustering, locking or recording anything."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from netexp_core.errors import DesignError, NetexpError
from netexp_registry.checking import check_outcomes
from netexp_registry.home import Experiment, find_home
from netexp_registry.population import read_population
from netexp_registry.spec import load_spec
from netexp_registry.store.basis import differences
from netexp_registry.store.designs import read_manifest

from .steps.design import make_design


def check(path: Path, home: Path | None = None) -> dict[str, Any]:
    """What the files hold and what becomes of their rows. A fault is refused as the lifecycle would refuse it."""
    spec = load_spec(path)
    experiment = Experiment(find_home(home, path), spec.name)
    if experiment.lock.exists() and (changed := differences(read_manifest(experiment.lock).basis, spec)):
        raise DesignError(f"{path}: the design is locked, but {'; '.join(changed)}. Put that back, or rename the spec.")
    population = read_population(spec)
    if spec.design.assigned:  # declaring a draw takes no search
        try:
            make_design(spec, population, seed=0)
        except NetexpError as error:
            raise type(error)(f"{path}: {error}") from error
    outcomes = check_outcomes(experiment, spec, population)
    kinds = {name: "category" if values.dtype == object else "number" for name, values in population.covariates.items()}
    return {
        "experiment": spec.name,
        "units": population.network.units,
        "edges": population.network.edges,
        "covariates": kinds,
        "metrics": list(spec.metrics),
        "outcome_files": len(outcomes),
        "accounts": [*map(asdict, population.accounts), *outcomes],
    }
