"""Runs: each command's record, from its start to however it ends."""

import platform
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa
from filelock import FileLock, Timeout
from sqlalchemy.dialects.sqlite import insert

from netexp_core.errors import InputError, NetexpError

from ..home import StorageError
from .database import has_ledger, now, open_ledger, transaction
from .tables import batches, experiments, runs

Trigger = Literal["command", "schedule", "on_demand"]

PACKAGES = ("netexp-core", "numpy", "scipy", "numba", "duckdb", "prefect")
SEED_BITS = 48  # exact in every reader of JSON
STORED_PATHS = ("report", "design_report", "assignment_file", "unit_effects_file", "database", "index")
_ORDER = ("number", "turn")
_LISTED = [column for column in runs.c if not isinstance(column.type, sa.JSON) and column.name not in _ORDER]


def package_versions() -> dict[str, str]:
    return {**{package: version(package) for package in PACKAGES}, "python": platform.python_version()}


@contextmanager
def recording(
    home: Path, experiment: str, *, command: str, trigger: Trigger, spec_path: Path, spec: dict[str, Any]
) -> Iterator[str]:
    """Record a run around the block, and give its id.

    The process holds a file lock for as long as the run lasts. A run that is on record as running while its lock is
    free has therefore crashed, and the next reader says so.
    """
    run_id = secrets.token_hex(6)
    with open_ledger(home), _sign_of_life(home, run_id):
        row = {"run_id": run_id, "experiment": experiment, "command": command, "trigger": trigger, "spec": spec}
        row |= {"status": "running", "started_at": now(), "spec_path": str(spec_path), "results": {}}
        first = {"name": experiment, "created_at": now(), "default_seed": secrets.randbits(SEED_BITS)}
        with transaction(home) as ledger:
            _mark_crashed(ledger, home)
            ledger.execute(insert(experiments).values(first).on_conflict_do_nothing())
            ledger.execute(runs.insert().values(**row, versions=package_versions()))
        try:
            yield run_id
        except BaseException as error:
            status = "failed" if isinstance(error, Exception) else "crashed"
            message = str(error) if isinstance(error, (NetexpError, StorageError)) else repr(error)
            update_run(home, run_id, status=status, error=message, finished_at=now())
            raise
        update_run(home, run_id, status="completed", finished_at=now())


def update_run(home: Path, run_id: str, **columns: Any) -> None:
    with transaction(home) as ledger:
        ledger.execute(runs.update().where(runs.c.run_id == run_id).values(columns))


def record_turn(home: Path, run_id: str) -> None:
    """Say that the run now has its experiment, and so comes after every run that has had it."""
    update_run(home, run_id, turn=sa.select(sa.func.coalesce(sa.func.max(runs.c.turn), 0) + 1).scalar_subquery())


def run_of_flow(home: Path, flow_run_id: str) -> str | None:
    with transaction(home) as ledger:
        return ledger.scalar(sa.select(runs.c.run_id).where(runs.c.flow_run_id == flow_run_id))


def runs_with(home: Path, experiment: str, key: str) -> list[str]:
    """The ids of the completed runs that recorded the key, in the order of their turns."""
    chosen = runs.c.experiment == experiment, runs.c.status == "completed"
    query = sa.select(runs.c.run_id).where(*chosen, sa.func.json_type(runs.c.results, f"$.{key}").is_not(None))
    with transaction(home) as ledger:
        return list(ledger.scalars(query.order_by(runs.c.turn)))


def list_runs(home: Path, experiment: str | None = None) -> list[dict[str, Any]]:
    """The runs without their results, newest first."""
    if not has_ledger(home):
        return []
    query = sa.select(*_LISTED).order_by(runs.c.number.desc())
    if experiment is not None:
        query = query.where(runs.c.experiment == experiment)
    with transaction(home) as ledger:
        _mark_crashed(ledger, home)
        return [dict(row) for row in ledger.execute(query).mappings()]


def overview(home: Path) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Every experiment, and every run with its verdict and its reports' paths within the home, newest first."""
    found = [runs.c.results[key].as_string().label(key) for key in ("report", "design_report")]
    found += [runs.c.results["verdict", key].as_string().label(key) for key in ("decision", "reason")]
    in_use = sa.select(batches.c.experiment).where(batches.c.retired_at.is_(None))
    queries = (
        sa.select(experiments, experiments.c.name.in_(in_use).label("has_outcomes")),
        sa.select(*_LISTED, runs.c.turn, *found).order_by(runs.c.number.desc()),
    )
    with transaction(home) as ledger:
        _mark_crashed(ledger, home)
        known, history = ([dict(row) for row in ledger.execute(query).mappings()] for query in queries)
    return known, history


def read_run(home: Path, run_id: str) -> dict[str, Any]:
    """A run and its results in one flat record, with full paths. The start of an id will do."""
    found: list[sa.RowMapping] = []
    if has_ledger(home):
        with transaction(home) as ledger:
            _mark_crashed(ledger, home)
            query = runs.select().where(runs.c.run_id.startswith(run_id, autoescape=True)).limit(2)
            found = list(ledger.execute(query).mappings())
    if len(found) != 1:
        cause = "Several runs" if found else "No runs"
        raise InputError(f"{cause} in {home} start with {run_id!r}. `netexp runs` lists them; --home says where.")
    (run,) = found
    paths = {key: str(home / path) for key, path in run["results"].items() if key in STORED_PATHS}
    listed = {column.name: run[column.name] for column in _LISTED}
    return {**listed, **run["results"], **paths, "spec": run["spec"], "versions": run["versions"]}


@contextmanager
def _sign_of_life(home: Path, run_id: str) -> Iterator[None]:
    """Hold the run's lock, or raise Timeout if another holds it."""
    path = home / "running" / f"{run_id}.lock"
    with FileLock(path, blocking=False):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _mark_crashed(ledger: sa.Connection, home: Path) -> None:
    for run_id in ledger.scalars(sa.select(runs.c.run_id).where(runs.c.status == "running")).all():
        with suppress(Timeout), _sign_of_life(home, run_id):
            error = "The process ended before the run did."
            ledger.execute(runs.update().where(runs.c.run_id == run_id).values(status="crashed", error=error))
