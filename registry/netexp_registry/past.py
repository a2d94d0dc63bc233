"""An experiment as it stood at an earlier run, in a home of its own that is thrown away."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from .home import Experiment
from .ledger.database import FILE_NAME, open_ledger, transaction
from .ledger.tables import batches, runs
from .store.looks import keep_looks
from .store.roster import rewind_rounds

_NOT_INPUTS = shutil.ignore_patterns("draft", "reports", "scratch", "unit-effects", "turn.lock", "assignment.csv")


@contextmanager
def as_it_stood(experiment: Experiment, run_id: str) -> Iterator[Experiment]:
    """The experiment without the outcomes, enrolments and looks of the runs that took their turn after this one.

    Stored files are linked, not copied. Whatever is written replaces a link, so the real home stays as it is.
    """
    with tempfile.TemporaryDirectory(prefix="netexp-") as folder:
        past = Experiment(Path(folder).resolve(), experiment.name)
        with open_ledger(experiment.home) as ledger:
            ledger.exec_driver_sql("VACUUM INTO ?", (str(past.home / FILE_NAME),))
        shutil.copytree(
            experiment.folder,
            past.folder,
            ignore=_NOT_INPUTS,
            copy_function=lambda real, link: Path(link).symlink_to(real),
        )
        turn = sa.select(runs.c.turn).where(runs.c.run_id == run_id).scalar_subquery()
        so_far = sa.select(runs.c.run_id).where(runs.c.turn <= turn)
        with transaction(past.home) as ledger:
            ledger.execute(batches.delete().where(batches.c.loaded_by.not_in(so_far)))
            restored = batches.update().where(batches.c.retired_by.not_in(so_far))
            ledger.execute(restored.values(retired_by=None, retired_at=None))
            earlier = set(ledger.scalars(so_far))
            moments = ledger.scalars(sa.select(runs.c.results["as_of"].as_string()).where(runs.c.turn < turn)).all()
        with past.turn(on_wait=lambda: None):
            rewind_rounds(past, earlier)
            keep_looks(past, {datetime.fromisoformat(moment) for moment in moments if moment})
            yield past
