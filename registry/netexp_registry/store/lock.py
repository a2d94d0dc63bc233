"""The lock: a draft design becomes the experiment's, with its draw, by one rename that can happen only once."""

from typing import Any

from pydantic import BaseModel

from netexp_core.errors import DesignError

from ..home import Experiment, commit
from ..ledger.database import now
from ..ledger.experiments import experiment_row, update_experiment
from ..spec import Spec

RECORD = "lock.json"


class Lock(BaseModel):
    locked_at: str
    run_id: str
    spec: dict[str, Any]  # all of it, as it stood


def read_lock(experiment: Experiment) -> Lock | None:
    """The lock, if there is one. One that is on record but has gone is refused, so that no second draw follows."""
    on_record = experiment_row(experiment).locked_at
    if not experiment.lock.exists():
        if on_record:
            raise DesignError(
                f"{experiment.name!r} was randomised at {on_record}, but {experiment.lock} is gone. "
                "Restore that folder, or give the spec a new name to start another experiment."
            )
        return None
    lock = Lock.model_validate_json((experiment.lock / RECORD).read_bytes())
    if not on_record:  # the command that locked it was killed before it could say so
        update_experiment(experiment, locked_at=lock.locked_at)
    return lock


def lock_draft(experiment: Experiment, spec: Spec, run_id: str) -> None:
    """Make the draft, which must hold its draw, final."""
    lock = Lock(locked_at=now(), run_id=run_id, spec=spec.model_dump(mode="json"))
    (experiment.draft / RECORD).write_text(lock.model_dump_json(indent=2), encoding="utf-8")
    commit(experiment.draft, experiment.lock)
    update_experiment(experiment, locked_at=lock.locked_at)


def undo_declaration(experiment: Experiment, run_id: str) -> None:
    """Remove a lock that this run made on an experiment randomised elsewhere. A draw of ours is never undone."""
    lock = read_lock(experiment) if experiment.lock.exists() else None
    if lock and lock.run_id == run_id and lock.spec["design"]["assigned"]:
        update_experiment(experiment, locked_at=None)
        experiment.lock.rename(experiment.temporary())
        experiment.export.unlink(missing_ok=True)
