"""What an analysis sees at a given moment: each unit's metrics, from rows of units or from events."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from netexp_core.arrays import Floats
from netexp_core.errors import EstimationError, InputError, listing
from netexp_core.interference.ratios import linearised
from netexp_registry.events.measuring import Measured, in_precedence, measure
from netexp_registry.events.queries import EventQueries, unsuited
from netexp_registry.ledger.experiments import Batch, all_batches
from netexp_registry.observed import read_outcomes, value_columns
from netexp_registry.spec import column_key
from netexp_registry.store.enrolment import Stage, load_stage
from netexp_registry.store.roster import read_roster

from ..job import Job
from .enrolment import stage_observed
from .ingestion import record_batches


class NothingYetError(InputError):
    """Events are loaded, but none counts towards the primary metric."""


@dataclass(frozen=True)
class Observation:
    batches: Sequence[Batch]
    stage: Stage | None  # unless everyone was enrolled at the lock
    outcomes: dict[str, Floats]
    circumstances: dict[str, Any]  # fields of `Circumstances`
    summary: dict[str, Any] = field(default_factory=dict)  # how the metrics were made, for the report


def moment_of(job: Job) -> datetime:
    """The moment that `--as-of` names, where a date means its close; or else now."""
    given, zone, now = job.options.as_of, ZoneInfo(job.spec.timezone), datetime.now(UTC)
    if given is None:
        return now
    text = str(given).strip()
    try:
        with suppress(ValueError):
            day = date.fromisoformat(text)
            close = datetime.combine(day + timedelta(days=1), time(), zone).astimezone(UTC)
            return now if day == now.astimezone(zone).date() else close
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--as-of has {text!r}. Give a day such as 2025-03-31, or 2025-03-31T18:00.") from None


def observe(job: Job, as_of: datetime) -> Observation:
    return (_from_events if job.spec.has_events else _from_units)(job, as_of)


def _from_units(job: Job, as_of: datetime) -> Observation:
    """Rows of units have no time of their own, so what counts is the files that were in use at that moment."""
    _refuse_future(job, as_of)
    batches = [
        batch
        for batch in all_batches(job.experiment)
        if datetime.fromisoformat(batch.loaded_at) <= as_of
        and not (batch.retired_at and datetime.fromisoformat(batch.retired_at) <= as_of)
    ]
    held = set(map(column_key, value_columns(batches)))
    if absent := [column for column in job.spec.metric_columns if column_key(column) not in held]:
        remedy = "Give a later --as-of." if job.options.as_of else "Run `netexp ingest` first."
        raise InputError(f"{job.spec_path}: no outcomes are loaded for {listing(absent)}. {remedy}")
    if job.options.as_of:
        record_batches(job, batches)
    stage = stage_observed(job, batches)
    units = (stage or job.stored).population.network.units
    columns = read_outcomes(job.experiment, batches, job.spec.metric_columns, units)
    if stage:
        columns = {name: np.where(stage.enrolment.enrolled, values, np.nan) for name, values in columns.items()}
    parts = {name: [columns[total.column or ""] for total in each.totals] for name, each in job.spec.metrics.items()}
    outcomes, denominators = _as_outcomes(job, parts)
    return Observation(batches, stage, outcomes, {"denominators": denominators})


def _from_events(job: Job, as_of: datetime) -> Observation:
    spec, roster = job.spec, read_roster(job.experiment)
    batches = in_precedence(all_batches(job.experiment))
    if not batches:
        raise InputError(f"{job.spec_path}: no events are loaded. Run `netexp ingest` first.")
    if stale := unsuited(spec, batches):
        raise InputError(
            f"{listing(batch.source for batch in stale)}: loaded before [outcomes] or [metrics] changed. Run "
            "`netexp ingest`, with --drop-missing if a file is no longer there."
        )
    if spec.design.assigned and not spec.decision.start:
        raise InputError(
            f"{job.spec_path}: the arms were set elsewhere, so netexp cannot tell which events came after treatment. "
            "Give the first day under [decision], such as `start = 2025-03-01`."
        )
    start, until = EventQueries(job.experiment, spec, roster, batches, as_of).period
    if not spec.design.assigned and start < datetime.fromisoformat(roster.times[0]):
        job.note(
            "`decision.start` is before the arms were drawn, so events from before any treatment count as outcomes. "
            "Unless this is a rehearsal, that shrinks the effect: remove `start`."
        )
    rounds = tuple(each for each in roster.rounds if datetime.fromisoformat(each.at) < (until or as_of))
    roster = replace(roster, rounds=rounds)
    stage = None if roster.is_plain else load_stage(roster, job.stored)
    queries = EventQueries(job.experiment, spec, roster, batches, as_of)
    found = measure(queries, (stage or job.stored).population.network.units)
    if not found.counted:
        raise NothingYetError(_nothing_yet(job, found, start, until or as_of))
    if not (found.newest and found.newest > datetime.now(UTC)):  # events dated ahead can rehearse later days
        _refuse_future(job, as_of)
    record_batches(job, batches, found.merged)
    if found.later and until == as_of and not job.options.as_of:
        job.note(f"{found.later:,} events are dated in the future, and do not count yet. Check `outcomes.timezone`.")

    for place, (name, each) in enumerate(found.during.items()):
        if not np.nan_to_num(each.parts[0]).any():
            empty = f"No event counts towards {name!r} so far. If that is a surprise, check its `where` and its window."
            if not place:
                raise NothingYetError(empty)
            job.note(empty)

    outcomes, denominators = _as_outcomes(job, {name: each.parts for name, each in found.during.items()})
    before = {name: values for name, each in found.before.items() if (values := _covariate(each.parts)) is not None}
    circumstances = {
        "events": True,
        "ongoing": True,
        "newest_event": found.newest,
        "unknown_share": found.unknown / (found.unknown + found.counted),
        "denominators": denominators,
        "before": before,
    }
    return Observation(batches, stage, outcomes, circumstances, {"events": _described(queries, found, before)})


def _as_outcomes(job: Job, parts: Mapping[str, Sequence[Floats]]) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """One value a unit for each metric, and the denominators of those that are ratios."""
    outcomes, denominators = {}, {}
    for name, (top, *rest) in parts.items():
        if not rest:
            outcomes[name] = top
            continue
        try:
            outcomes[name], denominators[name] = linearised(top, rest[0]), rest[0]
        except EstimationError as error:
            if name == next(iter(parts)):
                raise EstimationError(f"The primary metric {name!r} cannot be analysed. {error}") from None
            outcomes[name] = np.full(len(top), np.nan)
    return outcomes, denominators


def _covariate(parts: Sequence[Floats]) -> Floats | None:
    """A metric before the experiment, unless it is the same for everyone."""
    if parts[1:] and not np.nansum(parts[1]) > 0:
        return None
    values = linearised(*parts) if parts[1:] else parts[0]
    return values if np.nanmin(values) < np.nanmax(values) else None


def _refuse_future(job: Job, as_of: datetime) -> None:
    if as_of > datetime.now(UTC):
        raise InputError(f"--as-of has {job.options.as_of}, which is still to come. Give today or an earlier day.")


def _nothing_yet(job: Job, found: Measured, start: datetime, until: datetime) -> str:
    began, cut = (f"{moment:%Y-%m-%d %H:%M} UTC" for moment in (start, until))
    if found.later:
        remedy = "Give a later --as-of, or check `outcomes.timezone` and the dates under [decision]."
        return f"No event falls between the start, at {began}, and {cut}; {found.later:,} come later. {remedy}"
    if not found.newest:
        return "The loaded files hold no event of any unit, so there is nothing to analyse yet. Load newer events."
    key = "Correct `decision.start`" if job.spec.decision.start else "Give its first day as `start` under [decision]"
    return (
        f"Every event precedes the start of the experiment, at {began}: the newest is from "
        f"{found.newest:%Y-%m-%d %H:%M} UTC. {key} if it began earlier, or else load newer events."
    )


def _described(queries: EventQueries, found: Measured, before: Mapping[str, Floats]) -> dict[str, Any]:
    start, until = queries.period
    assert until
    last_enrolled = max([start, *map(datetime.fromisoformat, queries.roster.times[1:])])
    metrics = [
        {
            "metric": name,
            **metric.model_dump(include={"kind", "window_days", "skip_days", "cap_percentile"}),
            "totals": [total._asdict() for total in metric.totals],
            "cap": found.during[name].cap,
            "capped": found.during[name].capped,
            "open": bool(metric.window_days and last_enrolled + timedelta(days=metric.window_days) > until),
            "adjusted": name in before,
        }
        for name, metric in queries.spec.metrics.items()
    ]
    return {
        "start": start.isoformat(),
        "until": until.isoformat(),
        "before_days": queries.settings.before_days,
        "keyed": bool(queries.settings.key),
        "counted": found.counted,
        "later": found.later,
        "merged": sum(found.merged.values()),
        "corrected": found.corrected,
        "metrics": metrics,
    }
