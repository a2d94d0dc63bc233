"""An experiment as DuckDB tables: published as a file for analysts, or built in memory for one query."""

import hashlib
from collections.abc import Sequence
from typing import Any

import duckdb

from netexp_core.errors import InputError

from .duck import Connection, connect, identifier, literal
from .events import MEMORY
from .events.measuring import in_precedence
from .events.queries import EventQueries, unsuited
from .home import Experiment, commit
from .ledger.experiments import Batch, all_batches, current, experiment_row, require_known, update_experiment
from .observed import current_values, define_ids, holds_events, ids_query, value_columns
from .spec import Spec
from .store.designs import UNITS, read_manifest
from .store.roster import read_roster

OLDEST_CLIENT = "v1.0.0"
_UNDEFINED = "The loaded events do not fit the metrics. Run `netexp ingest`, with --drop-missing if a file has gone."


def define_outcomes(experiment: Experiment, spec: Spec) -> None:
    """Keep the spec whose metrics the `outcomes` table of events shows, since `sql` is given none."""
    batches, text = current(all_batches(experiment)), spec.model_dump_json(exclude_unset=True)
    if spec.has_events and batches and not unsuited(spec, batches) and text != _definition(experiment):
        experiment.write(experiment.folder / "metrics.json", text)


def _definition(experiment: Experiment) -> str | None:
    path = experiment.folder / "metrics.json"
    return path.read_text(encoding="utf-8") if path.exists() else None


def publish(experiment: Experiment) -> None:
    """Bring `<experiment>.duckdb` up to date. It is replaced whole, so a notebook that has it open blocks nothing."""
    history, row = all_batches(experiment), experiment_row(experiment)
    state = read_roster(experiment).times, history, _definition(experiment), experiment.home
    digest = hashlib.sha256(repr(state).encode()).hexdigest()
    if row.published == digest and experiment.database.exists():
        return
    built = experiment.temporary(".duckdb")
    with connect(built, storage_compatibility_version=OLDEST_CLIENT) as duck:
        _create_tables(duck, experiment, history, lazy=True)
        duck.execute("CHECKPOINT")
    # A log left by a client that wrote to the old file would be replayed into the new one.
    experiment.database.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    commit(built, experiment.database)
    update_experiment(experiment, published=digest)


def query(experiment: Experiment, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """The column names and rows of a query that can change nothing, and reach no file and no network.

    It runs on a private copy of the tables, because a client with the published file open would lock it out.
    """
    require_known(experiment)
    if not experiment.lock.exists():
        raise InputError(f"{experiment.name!r} has no tables until it is randomised. Run `netexp assign` first.")
    with connect(memory_limit=MEMORY) as duck:
        _create_tables(duck, experiment, all_batches(experiment), lazy="outcomes" not in sql.casefold())
        duck.execute("""
            SET enable_external_access = false;
            SET autoload_known_extensions = false;
            SET python_enable_replacements = false;
            SET lock_configuration = true
        """)
        try:
            statements = duck.extract_statements(sql)
            if len(statements) != 1 or statements[0].type.name not in ("SELECT", "MULTI"):  # PIVOT is a MULTI
                raise InputError("`netexp sql` only reads. Give it one query, such as SELECT * FROM assignment.")
            result = duck.execute(sql)
            return [column[0] for column in result.description], result.fetchall()
        except duckdb.PermissionException:
            raise InputError("`netexp sql` cannot reach files or the network. SHOW TABLES lists what it can.") from None
        except duckdb.Error as error:
            raise InputError(f"The query failed. {error}") from None


def _create_tables(duck: Connection, experiment: Experiment, history: Sequence[Batch], *, lazy: bool) -> None:
    """With `lazy`, outcomes from events are a view, so that nothing here takes longer as events pile up."""
    covariates = [f"covariate_{i} AS {identifier(n)}" for i, n in enumerate(read_manifest(experiment.lock).covariates)]
    roster = read_roster(experiment)
    duck.execute(f"""
        CREATE TABLE assignment AS {roster.assignment()};
        CREATE TABLE units AS {roster.stacked(UNITS, ", ".join(["unit_id", *covariates]))};
        CREATE TABLE outcome_files (
            source VARCHAR, sha256 VARCHAR, rows BIGINT, used BIGINT, stored VARCHAR,
            loaded_by VARCHAR, loaded_at VARCHAR, retired_at VARCHAR
        )
    """)
    for b in history:
        counts = b.account["rows"], b.account["used"]
        row = b.source, b.sha256, *counts, b.stored, b.loaded_by, b.loaded_at, b.retired_at
        duck.execute("INSERT INTO outcome_files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    batches, definition = current(history), _definition(experiment)
    spec = Spec.model_validate_json(definition) if definition and any(map(holds_events, batches)) else None
    if spec and not unsuited(spec, batches):
        outcomes = EventQueries(experiment, spec, roster, in_precedence(history)).outcomes(duck, ids_query(roster))
        duck.execute(f"CREATE {'VIEW' if lazy else 'TABLE'} outcomes AS {outcomes}")
    elif any(map(holds_events, batches)):
        duck.execute(f"CREATE VIEW outcomes AS SELECT error({literal(_UNDEFINED)})::VARCHAR AS unit_id")
    elif batches:
        define_ids(duck, experiment)
        columns = value_columns(batches)
        named = ", ".join(f"value_{i} AS {identifier(name)}" for i, name in enumerate(columns))
        values = current_values(experiment, batches, columns)
        duck.execute(f"CREATE TABLE outcomes AS SELECT unit_id, {named} FROM ({values}) ORDER BY position")
        duck.execute("DROP TABLE ids")
    else:
        duck.execute("CREATE TABLE outcomes (unit_id VARCHAR)")
