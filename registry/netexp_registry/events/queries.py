"""Each unit's metrics as SQL over the stored events. The analysis and the `outcomes` table share these definitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo

from ..duck import Connection, identifier, literal
from ..home import Experiment
from ..ingestion import reading_of
from ..ledger.experiments import Batch
from ..reading.numbers import NO, YES
from ..spec import MetricSpec, OutcomesSpec, Spec
from ..spec.metrics import Filter, Total
from ..store.columns import parquet
from ..store.roster import Roster

PERIODS = ("during", "before")


def unsuited(spec: Spec, batches: Sequence[Batch]) -> list[Batch]:
    """The batches that were read under other settings, or without a column that the metrics need."""
    wanted = reading_of(spec)
    lists = "columns", "filters"
    return [
        batch
        for batch in batches
        if any(batch.reading.get(key) != wanted.get(key) for key in {*wanted, *batch.reading} - {*lists, "hashed_by"})
        or any(set(wanted[key]) - set(batch.reading[key]) for key in lists)
    ]


@dataclass(frozen=True)
class EventQueries:
    """`batches` are in order of precedence, the lowest first. Only events before `as_of` count, if it is given."""

    experiment: Experiment
    spec: Spec
    roster: Roster
    batches: Sequence[Batch]
    as_of: datetime | None = None

    @property
    def settings(self) -> OutcomesSpec:
        assert self.spec.outcomes
        return self.spec.outcomes

    @cached_property
    def period(self) -> tuple[datetime, datetime | None]:
        """When the experiment began, and the moment from which nothing counts."""
        locked = datetime.fromisoformat(self.roster.times[0])
        start, end = self.spec.decision.period(locked, self.spec.timezone)
        if not self.spec.design.assigned and start < locked < start + timedelta(days=1):
            start = locked  # the arms were drawn during the first day
        return start, min(filter(None, (end, self.as_of)), default=None)

    @property
    def fields(self) -> str:
        """What is stored of an event."""
        values = [f"value_{i}" for i in range(len(self.spec.metric_columns))]
        labels = [f"label_{i}" for i in range(len(self.spec.filter_columns))]
        return ", ".join(["written", "happened", "key", *values, *labels])

    @property
    def identity(self) -> str:
        """The columns in which two rows agree if they are one event."""
        return "key" if self.settings.key else self.fields

    def rows(self) -> str:
        """Every stored row: `fields`, then its `file` (a place in `batches`) and `row`."""
        selections = []
        for place, batch in enumerate(self.batches):
            stored = [
                f"{prefix}_{batch.reading[key].index(name)} AS {prefix}_{i}"
                for prefix, key, names in (
                    ("value", "columns", self.spec.metric_columns),
                    ("label", "filters", self.spec.filter_columns),
                )
                for i, name in enumerate(names)
            ]
            selected = ", ".join(["unit_id AS written, happened, key", *stored, f"{place} AS file"])
            scan = parquet(self.experiment.home / batch.stored, ", file_row_number = true")
            selections.append(f"SELECT {selected}, file_row_number AS row FROM {scan}")
        return "(" + " UNION ALL ".join(selections) + ")"

    def repeated(self) -> str:
        """The `mark`, a hash of `identity`, of each event that may have several rows."""
        return f"(SELECT hash({self.identity}) AS mark FROM {self.rows()} GROUP BY mark HAVING count(*) > 1)"

    def versions(self, repeated: str) -> str:
        """The rows that have those marks, and whether each is `kept`. Events whose marks merely collide stay apart."""
        rows = f"SELECT * FROM {self.rows()} SEMI JOIN {repeated} ON hash({self.identity}) = mark"
        # Without a key, equal rows in one file are distinct events, and another file repeats them one for one.
        copy = "1" if self.settings.key else f"row_number() OVER (PARTITION BY {self.identity}, file)"
        return f"""(
            SELECT *, row_number() OVER (PARTITION BY {self.identity}, nth ORDER BY file DESC, row DESC) = 1 AS kept
            FROM (SELECT *, {copy} AS nth FROM ({rows}))
        )"""

    def events(self, repeated: str, versions: str) -> str:
        """Each event once, in its last version."""
        return f"""(
            SELECT {self.fields} FROM {self.rows()} ANTI JOIN {repeated} ON hash({self.identity}) = mark
            UNION ALL SELECT {self.fields} FROM {versions} WHERE kept
        )"""

    def totals(self, duck: Connection, events: str, ids: str) -> str:
        """A row for each `position` that has events, and one for all unknown ids, with `{period}_{metric}_{part}`.

        `ids` is as `observed.define_ids` makes it. The totals of a unit that is not enrolled mean nothing.
        """
        start, until = self.period
        opened = [start, *(max(start, datetime.fromisoformat(time)) for time in self.roster.times[1:])]
        enrolled = f"[{', '.join(map(_moment, opened))}][since + 1]"
        origin = "enrolled" if self.roster.rounds else _moment(start)  # a constant is much quicker
        spelling, among = "written", "true"
        if duck.sql(f"SELECT written FROM {self.rows()}").types[0].id == "bigint":
            spelling, among = "try_cast(written AS BIGINT)", "try_cast(written AS BIGINT)::VARCHAR = written"
        units = f"SELECT {spelling} AS written, position, {enrolled} AS enrolled FROM {ids} WHERE {among}"
        so_far = f"happened < {_moment(until)}" if until else "true"
        columns = [
            f"count(if(happened >= {_moment(start)} AND {so_far}, 1, NULL)) AS counted",
            f"count(if({so_far}, NULL, 1)) AS later",
            f"max(if({so_far}, happened, NULL)) AS newest",
        ]
        for i, metric in enumerate(self.spec.metrics.values()):
            window = f"{so_far} AND happened >= {origin} + {_days(metric.skip_days)}"
            if metric.window_days:
                window += f" AND happened < {origin} + {_days(metric.window_days)}"
            for period, within in zip(PERIODS, (window, self._before()), strict=True):
                columns += [f"{self._total(t, within)} AS {period}_{i}_{j}" for j, t in enumerate(metric.totals)]
        joined = f"{events} LEFT JOIN ({units}) USING (written)"
        return f"(SELECT position, {', '.join(columns)} FROM {joined} GROUP BY position)"

    def values(self, totals: str, periods: Sequence[str] = PERIODS) -> str:
        """A row for each enrolled unit, with zeros where it has no events, and the caps applied.

        Beside `unit_id`, `position` and the totals it has `{period}_{metric}_cap` and `{period}_{metric}_capped`.
        """
        filled, caps, columns = [], ["count(*) AS units"], []
        for i, metric in enumerate(self.spec.metrics.values()):
            for name in (f"{period}_{i}" for period in periods):
                parts = [f"{name}_{j}" for j in range(len(metric.totals))]
                filled += [f"coalesce({part}, 0)::DOUBLE AS {part}" for part in parts]
                top, scale = parts[0], f"if({parts[1]} > 0, {parts[1]}, NULL)" if parts[1:] else "1"
                caps.append(f"{_cap(metric, f'{top} / {scale}')} AS {name}_cap")
                over = f"coalesce({top} / {scale} > {name}_cap, false)"
                columns += [f"if({over}, {name}_cap * {scale}, {top}) AS {top}", *parts[1:]]
                columns += [f"{name}_cap", f"{over} AS {name}_capped"]
        return f"""(
            WITH filled AS MATERIALIZED (
                SELECT unit_id, position, {", ".join(filled)}
                FROM ({self.roster.members()}) LEFT JOIN {totals} USING (position) WHERE status = 'enrolled'
            )
            SELECT unit_id, position, {", ".join(columns)} FROM filled, (SELECT {", ".join(caps)} FROM filled)
        )"""

    def outcomes(self, duck: Connection, ids: str) -> str:
        """The `outcomes` table, as one query that needs nothing but the stored files."""
        named = []
        for i, (name, metric) in enumerate(self.spec.metrics.items()):
            top, bottom = f"during_{i}_0", f"during_{i}_1"
            if len(metric.totals) == 1:
                named.append(f"{top} AS {identifier(name)}")
            else:
                parts = {"": f"{top} / nullif({bottom}, 0)", "_numerator": top, "_denominator": bottom}
                named += [f"{value} AS {identifier(name + suffix)}" for suffix, value in parts.items()]
        totals = self.totals(duck, self.events("repeated", self.versions("repeated")), ids)
        return f"""
            WITH repeated AS MATERIALIZED {self.repeated()}
            SELECT unit_id, {", ".join(named)} FROM {self.values(totals, PERIODS[:1])} ORDER BY position
        """

    def _before(self) -> str:
        """It ends at the start for later arrivals too, whom treated neighbours may have moved before they enrolled."""
        start, _ = self.period
        zone = ZoneInfo(self.settings.timezone or "UTC")
        # An event that has only a date falls at midnight, and on the first day may well have followed treatment.
        midnight = start.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
        first = start - timedelta(days=self.settings.before_days)
        return f"happened < {_moment(start)} AND happened >= {_moment(first)} AND happened <> {_moment(midnight)}"

    def _total(self, total: Total, within: str) -> str:
        value = f"value_{self.spec.metric_columns.index(total.column)}" if total.column else "1"
        chosen = f"CASE WHEN {' AND '.join([within, *self._tests(total.where)])} THEN {value} END"
        # Compensated sums hardly depend on the order in which threads finish.
        ways = {"sum": f"fsum({chosen})", "count": f"count({chosen})", "any": f"bool_or({chosen} <> 0)::INTEGER"}
        return ways[total.how]

    def _tests(self, where: Filter) -> list[str]:
        tests = []
        for name, value in where.items():
            label = f"label_{self.spec.filter_columns.index(name)}"
            if isinstance(value, bool):
                tests.append(f"{label} IN ({YES if value else NO}, '{value:d}', '{value:d}.0')")
            elif isinstance(value, int):
                tests.append(f"{label} IN ('{value}', '{value}.0')")
            else:
                tests.append(f"{label} = lower({literal(value)})")
        return tests


def _cap(metric: MetricSpec, value: str) -> str:
    """A percentile is of the values above zero, and over all arms together, so that the draw cannot move it."""
    if metric.cap_percentile:
        return f"quantile_cont({value}, {metric.cap_percentile / 100}::DOUBLE) FILTER ({value} > 0)"
    return f"{metric.cap or 'NULL'}::DOUBLE"


def _moment(time: datetime) -> str:
    return f"TIMESTAMP '{time.astimezone(UTC).replace(tzinfo=None)}'"


def _days(days: float) -> str:
    return f"to_seconds({round(days * 86400)})"
