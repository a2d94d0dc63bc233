"""Loading outcome files. All the new and changed files of one command are registered together, or none is."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from netexp_core.errors import InputError, listing

from .digests import file_digests
from .duck import Connection, connect
from .events.staging import event_reading, stage_events
from .home import Experiment, commit
from .ledger.database import now
from .ledger.experiments import Batch, all_batches, current, replace_batches
from .observed import define_ids, holds_events, matched_rows
from .outcomes import outcome_files, stage_outcomes
from .spec import Spec
from .store.columns import parquet

UNKNOWN = "not a unit of the experiment"


@dataclass(frozen=True)
class Changes:
    """How the user's files differ from what has been loaded. Files go by their path from the spec's folder."""

    pattern: str
    reading: dict[str, Any]
    unchanged: list[Batch]
    to_load: dict[str, tuple[Path, str]]  # the file and its hash
    superseded: list[Batch]  # corrected, renamed, or no longer named by the spec
    missing: list[Batch]  # still named by the spec, but gone from the folder


def reading_of(spec: Spec) -> dict[str, Any]:
    """The settings that shape a stored file. When they change, the files are read again."""
    assert spec.outcomes
    reading = spec.outcomes.model_dump(mode="json", exclude={"table", "before_days"}, exclude_defaults=True)
    return reading | (event_reading(spec) if spec.has_events else {"columns": spec.metric_columns})


def files_to_read(experiment: Experiment, spec: Spec) -> list[Path]:
    """The outcome files without our own exports, which a pattern such as **/*.csv would take in."""
    return [path for path in outcome_files(spec) if not path.resolve().is_relative_to(experiment.folder.parent)]


def find_changes(experiment: Experiment, spec: Spec, folder: Path) -> Changes:
    assert spec.outcomes
    pattern = os.path.relpath(spec.outcomes.table, folder)
    reading = reading_of(spec)
    paths = files_to_read(experiment, spec)
    digests = file_digests(experiment, paths)
    files = {os.path.relpath(path, folder): (path, digest) for path, digest in zip(paths, digests, strict=True)}
    hashes = set(digests)
    missing: list[Batch]
    unchanged, superseded, missing = [], [], []
    for batch in current(all_batches(experiment)):
        if batch.source in files and (batch.sha256, batch.reading) == (files[batch.source][1], reading):
            unchanged.append(batch)
            del files[batch.source]
        elif batch.source in files or batch.sha256 in hashes or (paths and batch.pattern != pattern):
            superseded.append(batch)
        else:  # events and rows of units cannot be read together
            (missing if holds_events(batch) == spec.has_events else superseded).append(batch)
    return Changes(pattern, reading, unchanged, files, superseded, missing)


def load_changes(
    experiment: Experiment,
    spec: Spec,
    changes: Changes,
    run_id: str,
    *,
    drop_missing: bool = False,
    progress: Callable[[float], None] = lambda done: None,
) -> list[Batch]:
    """Check and store the files, retire what they replace, and give the new batches."""
    added: list[Batch] = []
    if changes.to_load:
        with connect() as duck:
            define_ids(duck, experiment)
            for source, (path, digest) in changes.to_load.items():
                staged = experiment.temporary(".parquet")
                account = to_jsonable_python((stage_events if spec.has_events else stage_outcomes)(spec, path, staged))
                # A quiet hour may bring no event of any unit, which is no fault once other files have shown the ids.
                proven = spec.has_events and any(batch.account["used"] for batch in [*changes.unchanged, *added])
                account = count_unknown(duck, staged, account, proven)
                stored = staged.relative_to(experiment.home).as_posix()
                added.append(Batch(source, digest, changes.pattern, changes.reading, stored, account, run_id, now()))
                progress(len(added) / len(changes.to_load))
            if not spec.has_events:
                batches = [*changes.unchanged, *added]
                rows = matched_rows(experiment, batches, spec.metric_columns)
                refuse_conflicts(duck, rows, [batch.source for batch in batches], spec.metric_columns)
    added = [_keep(experiment, batch) for batch in added]
    replace_batches(experiment, run_id, [*changes.superseded, *(changes.missing if drop_missing else [])], added)
    return added


def count_unknown(duck: Connection, staged: Path, account: dict[str, Any], proven: bool) -> dict[str, Any]:
    """Move the rows of people outside the experiment from `used` to `left_out`."""
    ((unknown, examples),) = duck.execute(f"""
        SELECT sum(rows), min(id, 3)
        FROM (SELECT unit_id::VARCHAR AS id, count(*) AS rows FROM {parquet(staged)} GROUP BY unit_id)
        WHERE id NOT IN (SELECT written FROM ids)
    """).fetchall()
    if not unknown:
        return account
    if unknown == account["used"] and not proven:
        ((known,),) = duck.execute("SELECT min(unit_id, 3) FROM ids").fetchall()
        raise InputError(
            f"{account['path']}: none of its ids is a unit of the experiment. It has ids such as {listing(examples)}, "
            f"and the units {listing(known)}. Check `id` under [outcomes], and that this is the right file."
        )
    return account | {"used": account["used"] - unknown, "left_out": account["left_out"] | {UNKNOWN: unknown}}


def refuse_conflicts(duck: Connection, rows: str, sources: Sequence[str], columns: list[str]) -> None:
    """Refuse two values for one unit. `rows` is SQL as from `matched_rows`, whose `file` is a place in `sources`."""
    for i, column in enumerate(columns):
        conflict = duck.execute(f"""
            SELECT unit_id, min(value_{i}) AS low, max(value_{i}) AS high,
                arg_min(file, value_{i}), arg_max(file, value_{i}), count(*) OVER ()
            FROM ({rows}) GROUP BY unit_id HAVING low != high ORDER BY unit_id LIMIT 1
        """).fetchone()
        if conflict:
            unit, low, high, first, second, count = conflict
            raise InputError(
                f"{sources[first]} and {sources[second]} disagree on {column!r} for {count:,} of the "
                f"units: {unit!r} has both {low} and {high}. Keep one row a unit. To correct a file, save the new "
                "version under the same name."
            )


def _keep(experiment: Experiment, batch: Batch) -> Batch:
    staged = experiment.home / batch.stored
    destination = experiment.folder / "outcomes" / staged.name
    commit(staged, destination)
    return replace(batch, stored=destination.relative_to(experiment.home).as_posix())
