"""Reading one file of events into Parquet, without holding it in memory."""

from pathlib import Path
from typing import Any

import duckdb

from ..duck import literal
from ..reading.account import FileAccount
from ..reading.formats import open_table
from ..reading.labels import id_expression, key_expression
from ..reading.numbers import number_expressions
from ..reading.table import Request, Table, trimmed
from ..reading.times import time_expression
from ..spec import Spec
from ..store.columns import parquet
from . import MEMORY

NO_TIME = "blank time"


def event_reading(spec: Spec) -> dict[str, Any]:
    """What shapes a stored file, beside the settings under [outcomes]."""
    assert spec.outcomes
    # Without a key, a hash of the other columns is stored, and DuckDB may change its hash between releases.
    hashed = {} if spec.outcomes.key else {"hashed_by": duckdb.__version__.rpartition(".")[0]}
    return {"columns": sorted(spec.metric_columns), "filters": sorted(spec.filter_columns), **hashed}


def stage_events(spec: Spec, path: Path, destination: Path) -> FileAccount:
    """Write every event that has an id and a time, repeats too, in the file's order.

    The columns are `unit_id`, `happened` (UTC), `key`, and `value_i` and `label_i` for the `columns` and `filters`
    of `event_reading`. Ids and keys that are all whole numbers stay BIGINT, which is much quicker to match.
    """
    outcomes, reading = spec.outcomes, event_reading(spec)
    assert outcomes
    assert outcomes.time
    wanted = [outcomes.id, outcomes.time, *filter(None, [outcomes.key]), *reading["columns"], *reading["filters"]]
    with open_table(Request(path, path, outcomes, wanted), memory_limit=MEMORY) as table:
        at = {name: table.column(name) for name in wanted}
        unit = id_expression(table, at[outcomes.id])
        time = time_expression(table, at[outcomes.time], outcomes.timezone or "UTC")
        numbers = number_expressions(table, [at[name] for name in reading["columns"]])
        others = [f"c{column}" for column in table.named if column not in at.values()]
        key = key_expression(table, at[outcomes.key]) if outcomes.key else f"hash({', '.join(others) or 0})"
        selected = [
            f"{unit} AS unit_id, {time} AS happened, {key} AS key",
            *(f"nullif({numbers[at[name]]}, 'NaN') AS value_{i}" for i, name in enumerate(reading["columns"])),
            *(f"lower({trimmed(at[name])}) AS label_{i}" for i, name in enumerate(reading["filters"])),
        ]
        # Ids that are respelled are looked up in a join, which does not keep the order.
        order = "ORDER BY row" if "SELECT" in unit else ""
        table.connection.execute(f"""
            COPY (
                FROM (SELECT {", ".join(selected)} FROM cells {order})
                WHERE unit_id IS NOT NULL AND happened IS NOT NULL
            ) TO {literal(destination.absolute())} (FORMAT parquet, PARQUET_VERSION v2)
        """)
        used, keyed = table.summarise("count(*), count(key)", parquet(destination))
        if keyed < used:
            row = table.first_row(f"{key} IS NULL AND {unit} IS NOT NULL AND {time} IS NOT NULL")
            raise table.refusal(row or 0, at[outcomes.key or ""], ". Give every event a key, or remove `outcomes.key`.")
        return _account(table, used, unit, at[outcomes.time])


def _account(table: Table, used: int, unit: str, time_column: int) -> FileAccount:
    (rows,) = table.summarise("count(*)")
    (named,) = table.summarise(f"count({unit})") if used < rows else (rows,)
    if named and not used:
        raise table.refusal(0, time_column, ", and no other row has a time. Check `outcomes.time`.")
    return table.account("outcomes", used, 0, {"blank id": rows - named, NO_TIME: named - used})
