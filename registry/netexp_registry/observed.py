"""Stored batches of outcomes, matched to the locked units."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from netexp_core.arrays import Floats

from .duck import Connection, connect, identifier
from .export import spreadsheet_text
from .home import Experiment
from .ledger.experiments import Batch
from .spec import column_key
from .store.columns import parquet, unmasked
from .store.roster import Roster, read_roster


def ids_query(roster: Roster) -> str:
    """SQL for `written`, `unit_id`, `position` and `since`."""
    return written_ids(f"SELECT unit_id, position, since FROM ({roster.members()})")


def written_ids(members: str) -> str:
    """SQL that adds `written` to a query of units, with a row for each way that its `unit_id` may be written.

    An id comes back as it is, or as the exported CSV has it.
    """
    return f"""(
        WITH members AS MATERIALIZED ({members})
        SELECT unit_id AS written, * FROM members
        UNION ALL SELECT {spreadsheet_text("unit_id", "members")} AS exported, * FROM members WHERE exported != unit_id
    )"""


def define_ids(duck: Connection, experiment: Experiment, roster: Roster | None = None) -> None:
    """Make `ids_query` the temporary table `ids`, by default for the whole roster."""
    duck.execute(f"CREATE TEMP TABLE ids AS FROM {ids_query(roster or read_roster(experiment))}")


def holds_events(batch: Batch) -> bool:
    return "time" in batch.reading


def value_columns(batches: Sequence[Batch]) -> list[str]:
    """The columns of outcomes that any of the batches holds, as the latest one spells them."""
    return list({column_key(name): name for batch in batches for name in batch.reading["columns"]}.values())


def matched_rows(experiment: Experiment, batches: Sequence[Batch], columns: Sequence[str]) -> str:
    """SQL for the rows of locked units in the batches. It needs `define_ids`.

    The result has `unit_id`, `position`, `file` (a place in `batches`) and `value_i` for each of `columns`.
    A file that already existed when a unit was enrolled cannot hold its outcome, so that row is passed over.
    """
    selections, roster = [], read_roster(experiment)
    for place, batch in enumerate(batches):
        names = {column_key(name): identifier(name) for name in batch.reading["columns"]}
        values = [f"{names.get(column_key(name), 'NULL')}::DOUBLE AS value_{i}" for i, name in enumerate(columns)]
        rounds = roster.rounds_before(batch.sha256)
        selected = ", ".join(["unit_id AS written", f"{place} AS file", f"{rounds} AS rounds", *values])
        selections.append(f"SELECT {selected} FROM {parquet(experiment.home / batch.stored)}")
    return f"""
        SELECT * EXCLUDE (written, rounds, since)
        FROM ({" UNION ALL ".join(selections)}) JOIN ids USING (written) WHERE since <= rounds
    """


def current_values(experiment: Experiment, batches: Sequence[Batch], columns: Sequence[str]) -> str:
    """SQL for one row a unit that has any outcome: `unit_id`, `position` and each `value_i`.

    Ingestion refuses files that disagree, unless one has since left the user's folder. The later batch then holds.
    """
    values = [f"value_{i}" for i in range(len(columns))]
    return f"""
        SELECT unit_id, position, {", ".join(f"arg_max({value}, file) AS {value}" for value in values)}
        FROM ({matched_rows(experiment, batches, columns)})
        WHERE coalesce({", ".join(values)}) IS NOT NULL
        GROUP BY unit_id, position
    """


def joint_accounts(
    experiment: Experiment, batches: Sequence[Batch], merged: Mapping[str, int] | None = None
) -> list[dict[str, Any]]:
    """Each batch's account of its rows, with a row counted as merged if a later batch has the same unit.

    Repeated events are found only by an analysis, which gives their number for each stored file in `merged`.
    """
    repeated = {place: (merged or {}).get(batch.stored, 0) for place, batch in enumerate(batches)}
    if len(batches) > 1 and not any(map(holds_events, batches)):
        with connect() as duck:
            define_ids(duck, experiment)
            rows = matched_rows(experiment, batches, [])
            earlier = f"SELECT file FROM ({rows}) QUALIFY file < max(file) OVER (PARTITION BY position)"
            repeated = dict(duck.execute(f"SELECT file, count(*) FROM ({earlier}) GROUP BY file").fetchall())
    accounts = [dict(batch.account) for batch in batches]
    for place, count in repeated.items():
        accounts[place]["used"] -= count
        accounts[place]["merged"] += count
    return accounts


def read_outcomes(
    experiment: Experiment, batches: Sequence[Batch], columns: Sequence[str], units: int
) -> dict[str, Floats]:
    """Each column in the order of the locked units, with NaN where nothing was observed."""
    with connect() as duck:
        define_ids(duck, experiment)
        query = f"SELECT * EXCLUDE (unit_id) FROM ({current_values(experiment, batches, columns)})"
        found = unmasked(duck.execute(query).fetchnumpy())
    outcomes = np.full((len(columns), units), np.nan)
    for i, outcome in enumerate(outcomes):
        outcome[found["position"]] = found[f"value_{i}"]
    return dict(zip(columns, outcomes, strict=True))
