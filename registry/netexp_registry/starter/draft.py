"""Writing a commented spec. Whatever is not plain from the user's own words is marked as a guess."""

import json
import os
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from netexp_core.errors import InputError

from . import columns
from .roles import Files
from .samples import Column, Sample, says

GUESS = "GUESS"


@dataclass(frozen=True)
class _Parts:
    """The columns with a part to play. Each is None where its file is absent, or has no such column."""

    ends: tuple[Column, Column] | None
    unit_id: Column | None
    arms: Column | None
    clusters: Column | None
    outcomes: Sample | None
    outcome_id: Column | None


def write_draft(files: Files, path: Path, name: str) -> str:
    """Write the spec to a new file, and give its text."""
    parts, folder = _parts(files), path.parent.resolve()
    sections = [
        [*_comment(f"Read each line marked {GUESS}, and correct it. Then run `netexp check` on this file.")],
        [_setting("name", name)],
        [*_network(files, parts, folder)],
        [*_units(files, parts, folder)],
        [*_design(files, parts)],
        [*_outcomes(files, parts, folder)],
    ]
    text = "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"
    try:
        content = text.encode()
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} already exists, and is left as it is. Name a new file with --out.") from None
    except UnicodeEncodeError:
        raise InputError("A file's name is not valid Unicode, so a spec cannot hold it. Rename the file.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Name another file with --out.") from None
    return text


def _parts(files: Files) -> _Parts:
    if not (files.edges or files.units):
        found = "found" if files.guessed else "named"
        missing = f"No edge list or table of units was {found}. Give one with --edges or --units."
        raise InputError(" ".join([missing, *files.unused]))
    if files.edges and len(files.edges.columns) < 2:
        raise InputError(f"{files.edges.path}: an edge list needs two columns. Name another file with --edges.")
    ends = columns.tie_ends(files.edges) if files.edges else None
    known, names = frozenset[str]().union(*(end.values for end in ends or ())), [end.name for end in ends or ()]
    unit_id = arms = clusters = None
    if files.units:
        unit_id, arms = columns.unit_id(files.units, known, names, unique=True), columns.arm(files.units)
        clusters = columns.randomised_groups(files.units, arms) if arms else None
        known, names = unit_id.values, [unit_id.name]
    outcomes = files.outcomes or (files.units if arms else None)  # a finished experiment is often one table
    outcome_id = columns.unit_id(outcomes, known, names, unique=False) if outcomes else None
    return _Parts(ends, unit_id, arms, clusters, outcomes, outcome_id)


def _network(files: Files, parts: _Parts, folder: Path) -> Iterator[str]:
    if not (files.edges and parts.ends):
        yield from _comment("There is no [network], so no spillover is modelled.")
        return
    yield "[network]"
    yield _setting("edges", _relative(files.edges.path, folder), "the ties" if files.guessed else None)
    if files.edges.is_graph:
        return
    if not re.fullmatch(r"column\d+", parts.ends[0].name):  # as the reader calls those of a file without a header
        yield _setting("source", parts.ends[0].name, "one end of a tie")
        yield _setting("target", parts.ends[1].name, "the other end")
    others = [column for column in files.edges.columns if column not in parts.ends]
    if weight := next((column for column in others if column.kind == "number"), None):
        yield _offer("weight", weight.name, "if this is each tie's strength")
    if layer := next((column for column in others if column.kind == "text"), None):
        yield _offer("layer", layer.name, "if this is each tie's kind")


def _units(files: Files, parts: _Parts, folder: Path) -> Iterator[str]:
    if not (files.units and parts.unit_id):
        return
    yield "[units]"
    yield _setting("table", _relative(files.units.path, folder), "one row a unit" if files.guessed else None)
    yield _setting("id", parts.unit_id.name, "each unit's id")
    taken = parts.unit_id, parts.clusters
    free = [column for column in files.units.columns if column not in taken and not columns.is_arm(column)]
    earlier = [column.name for column in free if columns.is_earlier(column)]
    if earlier:
        yield _setting("covariates", earlier, "measured before treatment")
    if rest := [column.name for column in free if column.name not in earlier]:
        yield from _comment(
            f"List more `covariates` only if treatment cannot have moved them. The other columns are {_quoted(rest)}."
        )


def _design(files: Files, parts: _Parts) -> Iterator[str]:
    yield "[design]"
    if parts.arms:
        yield _setting("assigned", parts.arms.name, "the arms were drawn at random elsewhere; remove to draw them here")
        if parts.clusters:
            yield _setting("clusters", parts.clusters.name, "these were randomised whole, as none is in two arms")
        yield from _comment(
            f"The arms are {_quoted(sorted(parts.arms.values))}. If the control is not plain, name it in `control`. If "
            "they were drawn within groups, name that column in `blocks`; if not at random, set `observational = true`."
        )
        return
    if files.edges:
        yield from _comment(
            "The most that treating all of a unit's neighbours could move its outcome, in standard deviations. It "
            "decides the design, and no file can tell it."
        )
        yield _setting("spillover", 0.1, "put your own figure")
    if group := next(filter(columns.is_group, files.units.columns if files.units else ()), None):
        yield _offer("clusters", group.name, 'to randomise these whole; `method = "cluster"` insists')
    yield "# arms = { control = 0.5, treatment = 0.5 }"


def _outcomes(files: Files, parts: _Parts, folder: Path) -> Iterator[str]:
    outcomes, ids = parts.outcomes, parts.outcome_id
    time = columns.event_time(outcomes, ids) if outcomes and ids else None
    measures = [c for c in outcomes.columns if c not in (ids, time) and columns.is_measure(c)] if outcomes else []
    measures = [column for column in measures if not (parts.clusters and column.name == parts.clusters.name)]
    if not (outcomes and ids and (measures or time)):
        yield from _comment("No outcomes were found. Say what will be measured before you randomise:")
        yield from (
            "# [outcomes]",
            '# table = "outcomes/*.csv"',
            '# id = "id"',
            "# [metrics.NAME]",
            '# column = "NAME"',
        )
        return
    yield "[outcomes]"
    rows = "one row an event" if time else "one row a unit"
    guessed = files.guessed or not files.outcomes
    yield _setting("table", _relative(outcomes.pattern or outcomes.path, folder), rows if guessed else None)
    yield _setting("id", ids.name, "the unit's id")
    if time:
        yield _setting("time", time.name, "the rows are events, and this is when each happened")
        if key := columns.event_key(outcomes, ids):
            yield _setting("key", key.name, "identifies an event across all the files")
        yield _offer("timezone", "UTC", "of times that carry none")
    yield ""
    yield from _metrics(measures, counted=time is not None)
    if time:
        yield from ("", "[decision]", f"# start = YYYY-MM-DD  # the first day{', which is needed' * bool(parts.arms)}")
        yield "# end = YYYY-MM-DD  # the planned last day, with which daily looks cost little"


def _metrics(measures: Sequence[Column], *, counted: bool) -> Iterator[str]:
    yield from _comment(
        'The first metric is the primary one. Add `better = "lower"` where less is better, and `guardrail = true` '
        "where harm must stop a launch."
    )
    for column in sorted(measures, key=lambda column: not says(column.name, "outcome|primary")):
        key = column.name if re.fullmatch(r"[A-Za-z0-9_-]+", column.name) else _quoted(column.name)
        yield f"[metrics.{key}]"
        yield _setting("column", column.name, "added up for each unit" if counted else "an outcome")
    if counted and all(column.name != "events" for column in measures):
        yield "[metrics.events]"
        yield _setting("kind", "count", "each unit's number of events")


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()


def _quoted(value: str | float | list[str]) -> str:
    """JSON's strings are TOML's, but for the one control character that JSON leaves bare."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _setting(key: str, value: str | float | list[str], guess: str | None = None) -> str:
    return f"{key} = {_quoted(value)}" + (f"  # {GUESS}: {guess}" if guess else "")


def _offer(key: str, value: str, when: str) -> str:
    return f"# {_setting(key, value)}  # {when}"


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")
