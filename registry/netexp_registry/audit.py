"""The registry as an audit trail: where an experiment stands, how it got there, and how two runs differ."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from netexp_core.errors import InputError

from .home import Experiment, find_home
from .ledger.database import now
from .ledger.experiments import all_batches, current, experiment_names, experiment_row, require_known, update_experiment
from .ledger.runs import list_runs, read_run, runs_with
from .store.roster import read_roster

Record = dict[str, Any]

COMPARED = ("spec", "seed", "as_of", "inputs", "versions", "status", "error", "verdict", "estimates")
# What identifies an item of a list, so that one more file or metric does not shift the others.
_IDENTITY = {"inputs": ("role", "path"), "estimates": ("metric", "arm", "estimand", "method")}


def runs(name: str | None = None, home: str | Path | None = None) -> list[Record]:
    """The runs of every experiment, or of one, without their results. The newest is first."""
    return list_runs(find_home(home), name)


def show(run_id: str, home: str | Path | None = None) -> Record:
    """One run with its results. The start of an id will do."""
    return read_run(find_home(home), run_id)


def experiments(home: str | Path | None = None) -> list[Record]:
    """The state of every experiment, without its history."""
    folder = find_home(home)
    return [_state(Experiment(folder, name)) for name in experiment_names(folder)]


def status(name: str, home: str | Path | None = None) -> Record:
    """An experiment's state, and under "history" what has happened to it, oldest first."""
    experiment = require_known(Experiment(find_home(home), name))
    return _state(experiment) | {"history": _history(experiment)}


def conclude(name: str, home: str | Path | None = None, reason: str | None = None) -> Record:
    """End an experiment's schedule for good, and give its state. A second call changes nothing."""
    experiment = require_known(Experiment(find_home(home), name))
    if not (row := experiment_row(experiment)).concluded_at:
        update_experiment(experiment, concluded_at=now(), conclusion=reason)
    elif reason not in (None, row.conclusion):
        raise InputError(f"{name!r} was concluded at {row.concluded_at}, and that record stays. Leave out --reason.")
    return _state(experiment)


def diff(first: str, second: str, home: str | Path | None = None) -> Record:
    """What differs between two runs: their specs, inputs, versions and results."""
    pair = [show(run_id, home) for run_id in (first, second)]
    before, after = ({key: run.get(key) for key in COMPARED} for run in pair)
    return {"first": pair[0]["run_id"], "second": pair[1]["run_id"], "differences": differences(before, after)}


def differences(before: Record, after: Record, tolerance: float = 0.0) -> list[Record]:
    """Each value that is not the same in two records, by dotted key. The tolerance is relative."""
    first, second = dict(_leaves(before)), dict(_leaves(after))
    pairs = [(key, first.get(key), second.get(key)) for key in first | second]
    return [
        {"key": key, "first": one, "second": other} for key, one, other in pairs if not _same(one, other, tolerance)
    ]


def state_name(concluded: object, analysed: object, collecting: object, assigned: object) -> str:
    """The furthest state that an experiment has reached, given whether it has reached each."""
    reached = {"concluded": concluded, "analysed": analysed, "collecting": collecting, "assigned": assigned}
    return next((state for state, has in reached.items() if has), "draft")


def _same(one: Any, other: Any, tolerance: float) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=tolerance, abs_tol=tolerance**2)
    return bool(one == other)


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        if path == ("spec", "metrics"):  # their order says which is primary
            yield "spec.metrics", list(value)
        for key, item in value.items():
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list) and len(path) == 1 and (identity := _IDENTITY.get(path[0])):
        for item in value:
            label = ", ".join(str(item[key]) for key in identity)
            yield from _leaves({key: item[key] for key in item if key not in identity}, (f"{path[0]}[{label}]",))
    elif isinstance(value, list) and path[0] != "spec":
        for place, item in enumerate(value):
            yield from _leaves(item, (*path, str(place)))
    else:
        yield ".".join(path), value


def _state(experiment: Experiment) -> Record:
    row = experiment_row(experiment)
    analysed = runs_with(experiment.home, experiment.name, "results")
    latest = read_run(experiment.home, analysed[-1]) if analysed else {}
    files = len(current(all_batches(experiment)))
    return {
        "experiment": experiment.name,
        "state": state_name(row.concluded_at, analysed, files, row.locked_at),
        **{key: getattr(row, key) for key in ("created_at", "locked_at", "concluded_at", "conclusion")},
        "outcome_files": files,
        "last_run": runs(experiment.name, experiment.home)[0],
        "last_analysis": {key: latest.get(key) for key in ("run_id", "report", "verdict", "estimates")}
        if latest
        else None,
    }


def _history(experiment: Experiment) -> list[Record]:
    """Each run, followed by what it changed. The conclusion stands among them by its time."""
    changes: dict[str, list[tuple[str, str, str]]] = {}
    if experiment.lock.exists():
        roster = read_roster(experiment)
        changes[roster.lock.run_id] = [(roster.lock.locked_at, "locked", "the plan and the assignment")]
        for each in roster.rounds:
            detail = f"{each.arrivals:,} new units, with the ramp at {each.reached:g}"
            changes.setdefault(each.run_id, []).append((each.at, "enrolled", detail))
    for batch in all_batches(experiment):
        if batch.retired_by and batch.retired_at:
            changes.setdefault(batch.retired_by, []).append((batch.retired_at, "retired", batch.source))
        changes.setdefault(batch.loaded_by, []).append((batch.loaded_at, "loaded", batch.source))
    history: list[Record] = []
    spec: Record = {}
    for run in reversed(list_runs(experiment.home, experiment.name)):
        earlier, spec = spec, {"spec": read_run(experiment.home, run["run_id"])["spec"]}
        events = [(run["started_at"], run["command"], f"{run['status']} (trigger: {run['trigger']})")]
        if edits := differences(earlier or spec, spec):
            events.append((run["started_at"], "edited", ", ".join(edit["key"] for edit in edits)))
        for at, event, detail in [*events, *changes.get(run["run_id"], [])]:
            history.append({"at": at, "event": event, "detail": detail, "run_id": run["run_id"]})
    if (row := experiment_row(experiment)).concluded_at:
        history.append({"at": row.concluded_at, "event": "concluded", "detail": row.conclusion or "", "run_id": None})
    return sorted(history, key=lambda item: item["at"])
