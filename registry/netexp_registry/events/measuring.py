"""Working out every unit's metrics from the stored events, for one analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from netexp_core.arrays import Array, Floats
from netexp_core.errors import InputError

from ..duck import Connection, connect
from ..ledger.experiments import Batch, current
from ..observed import define_ids
from ..store.columns import unmasked
from . import MEMORY
from .queries import PERIODS, EventQueries

MARKS_AT_ONCE = 60_000_000  # 8 bytes each


@dataclass(frozen=True)
class Measure:
    """One metric over one period. `parts` is its total, or numerator and denominator, with NaN if not enrolled."""

    parts: list[Floats]
    cap: float | None
    capped: int


@dataclass(frozen=True)
class Measured:
    during: dict[str, Measure]
    before: dict[str, Measure]
    counted: int  # the units' events from the start until the cut-off
    later: int  # those after it
    unknown: int  # events in that span whose id is no unit's
    newest: datetime | None  # before the cut-off
    merged: dict[str, int]  # rows that another row stands for, by stored file
    corrected: int  # events whose rows differ


def in_precedence(history: Sequence[Batch]) -> list[Batch]:
    """The current batches, by when their contents were first loaded. Reading a file again does not move it up."""
    first = {batch.sha256: place for place, batch in reversed(list(enumerate(history)))}
    return sorted(current(history), key=lambda batch: first[batch.sha256])


def measure(queries: EventQueries, units: int) -> Measured:
    with connect(memory_limit=MEMORY) as duck:
        define_ids(duck, queries.experiment, queries.roster)
        events, merged, corrected = queries.rows(), {}, 0
        if len(marks := _repeated_marks(duck, queries)):
            duck.register("marks", {"mark": marks})
            duck.execute("CREATE TABLE repeated AS FROM marks; SET preserve_insertion_order = false")
            duck.execute(f"CREATE TABLE versions AS FROM {queries.versions('repeated')}")
            events, corrected = queries.events("repeated", "versions"), _count_corrected(duck, queries)
            dropped = "FROM versions WHERE NOT kept AND written::VARCHAR IN (SELECT written FROM ids)"
            counts = duck.execute(f"SELECT file, count(*) {dropped} GROUP BY file").fetchall()
            merged = {queries.batches[file].stored: count for file, count in counts}
        duck.execute(f"CREATE TABLE totals AS FROM {queries.totals(duck, events, 'ids')}")
        ((counted, later, newest, unknown),) = duck.execute("""
            SELECT sum(counted) FILTER (known), sum(later) FILTER (known), max(newest) FILTER (known),
                sum(counted) FILTER (NOT known)
            FROM (SELECT *, position IS NOT NULL AS known FROM totals)
        """).fetchall()
        found = unmasked(duck.execute(f"SELECT * EXCLUDE (unit_id) FROM {queries.values('totals')}").fetchnumpy())

    def collect(name: str, parts: int) -> Measure:
        values = np.full((parts, units), np.nan)
        values[:, found["position"]] = [found[f"{name}_{j}"] for j in range(parts)]
        cap = float(found[f"{name}_cap"].max(initial=0))
        return Measure(list(values), cap if cap > 0 else None, int(found[f"{name}_capped"].sum()))

    metrics = list(enumerate(queries.spec.metrics.items()))
    during, before = ({name: collect(f"{p}_{i}", len(m.totals)) for i, (name, m) in metrics} for p in PERIODS)
    newest = newest and newest.replace(tzinfo=UTC)
    return Measured(during, before, counted or 0, later or 0, unknown or 0, newest, merged, corrected)


def _repeated_marks(duck: Connection, queries: EventQueries) -> Array:
    """What `EventQueries.repeated` gives. Sorting the marks takes far less time and memory than grouping them."""
    found = [np.empty(0, dtype=np.uint64)]
    if queries.settings.key or len(queries.batches) > 1:
        shares = 1 + sum(batch.account["rows"] for batch in queries.batches) // MARKS_AT_ONCE
        for share in range(shares):
            selection = f"SELECT hash({queries.identity}) AS mark FROM {queries.rows()}"
            marks = duck.execute(selection + f" WHERE mark % {shares} = {share}" * (shares > 1)).fetchnumpy()["mark"]
            marks.sort()
            again = marks[1:][marks[1:] == marks[:-1]]
            found.append(np.append(again[:1], again[1:][again[1:] != again[:-1]]))
    return np.concatenate(found)


def _count_corrected(duck: Connection, queries: EventQueries) -> int:
    """A key that many events of different units share is no key, and would lose those events."""
    if not queries.settings.key:
        return 0
    ((corrected, moved, example),) = duck.execute(f"""
        SELECT count(*) FILTER (differs), coalesce(sum(rows - 1) FILTER (shared), 0), min(key) FILTER (shared) FROM (
            SELECT key, count(*) AS rows, min(written) <> max(written) AS shared,
                min(hash({queries.fields})) <> max(hash({queries.fields})) AS differs
            FROM versions GROUP BY key
        )
    """).fetchall()
    if moved > max(10, 0.05 * sum(batch.account["rows"] for batch in queries.batches)):
        raise InputError(
            f"The column {queries.settings.key!r} does not identify events: {moved:,} rows repeat a key, such as "
            f"{str(example)!r}, that belongs to several units. Name a column that is unique across all the files in "
            "`outcomes.key`, or remove that setting."
        )
    return int(corrected)
