"""What the ledger knows of one experiment: its seed, its lock, and its batches of outcomes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from netexp_core.errors import InputError, suggestion

from ..home import Experiment
from .database import has_ledger, now, transaction
from .tables import batches, experiments


@dataclass(frozen=True)
class Batch:
    """One version of one outcome file, stored as Parquet that never changes. `tables` describes the fields."""

    source: str
    sha256: str
    pattern: str
    reading: dict[str, Any]
    stored: str
    account: dict[str, Any]
    loaded_by: str
    loaded_at: str
    retired_at: str | None = None
    retired_by: str | None = None


def experiment_row(experiment: Experiment) -> sa.Row[Any]:
    with transaction(experiment.home) as ledger:
        return ledger.execute(experiments.select().where(experiments.c.name == experiment.name)).one()


def update_experiment(experiment: Experiment, **columns: Any) -> None:
    with transaction(experiment.home) as ledger:
        ledger.execute(experiments.update().where(experiments.c.name == experiment.name).values(columns))


def experiment_names(home: Path) -> list[str]:
    if not has_ledger(home):
        return []
    with transaction(home) as ledger:
        return list(ledger.scalars(sa.select(experiments.c.name).order_by(experiments.c.name)))


def require_known(experiment: Experiment) -> Experiment:
    if experiment.name not in (names := experiment_names(experiment.home)):
        remedy = suggestion(experiment.name, names) if names else "Say where it is with --home."
        raise InputError(f"There is no experiment {experiment.name!r} in {experiment.home}. {remedy}")
    return experiment


def concluded_at(experiment: Experiment) -> str | None:
    known = experiment.name in experiment_names(experiment.home)
    return experiment_row(experiment).concluded_at if known else None


def all_batches(experiment: Experiment) -> list[Batch]:
    """Every batch, retired ones too, oldest first."""
    columns = [batches.c[field.name] for field in fields(Batch)]
    query = sa.select(*columns).where(batches.c.experiment == experiment.name).order_by(batches.c.number)
    with transaction(experiment.home) as ledger:
        return [Batch(*row) for row in ledger.execute(query)]


def current(history: Sequence[Batch]) -> list[Batch]:
    return [batch for batch in history if batch.retired_at is None]


def replace_batches(experiment: Experiment, run_id: str, retired: Sequence[Batch], added: Sequence[Batch]) -> None:
    """Retire some batches and register others, in one step."""
    in_use = (batches.c.experiment == experiment.name) & batches.c.retired_at.is_(None)
    with transaction(experiment.home) as ledger:
        for batch in retired:
            chosen = in_use & (batches.c.source == batch.source)
            ledger.execute(batches.update().where(chosen).values(retired_by=run_id, retired_at=now()))
        for batch in added:
            ledger.execute(batches.insert().values(experiment=experiment.name, **asdict(batch)))


def undo_batches(experiment: Experiment, run_id: str) -> None:
    """Forget the batches that a run loaded, and restore those that it retired."""
    loaded = batches.c.loaded_by == run_id
    with transaction(experiment.home) as ledger:
        files = ledger.scalars(sa.select(batches.c.stored).where(loaded)).all()
        ledger.execute(batches.delete().where(loaded))
        ledger.execute(batches.update().where(batches.c.retired_by == run_id).values(retired_by=None, retired_at=None))
    for stored in files:
        (experiment.home / stored).unlink()
