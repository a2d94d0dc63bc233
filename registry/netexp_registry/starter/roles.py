"""Guessing which file is the network, which the units and which the outcomes."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from netexp_core.errors import InputError

from ..home import DEFAULT_NAME
from ..outcomes import matching_files
from .samples import Sample, read_sample, says

MOST_FILES = 30
SUFFIXES = re.compile(r"\.(csv|tsv|txt|gz|parquet|xlsx?|ods|dta|jsonl|ndjson|graphml|gml|edges)", re.IGNORECASE)
_TIES = "edges?|edgelist|ties|friends|friendships|contacts|links|network|graph|follows"
_UNITS = "units|users|people|households|members|customers|students|nodes|baseline|census|roster"
_OUTCOMES = "outcomes?|events?|results?|endline|follow_?up|after|post|orders|purchases"


@dataclass(frozen=True)
class Files:
    edges: Sample | None = None
    units: Sample | None = None
    outcomes: Sample | None = None
    guessed: bool = False  # found in a folder, and not named by the user
    unused: list[str] = field(default_factory=list)  # a sentence for each file that was passed over


def named_files(edges: Path | None, units: Path | None, outcomes: Path | None) -> Files:
    """The files that the user named. `outcomes` may be a pattern."""
    sample = None
    if outcomes:
        if not (matches := matching_files(outcomes.absolute())):
            raise InputError(f"{outcomes}: no file matches. Check the path, or leave out --outcomes for now.")
        sample = _series(outcomes, matches)
    return Files(_read_edges(edges) if edges else None, read_sample(units) if units else None, sample)


def find_files(folder: Path) -> Files:
    """The data files in a folder and in the folders directly within it, by their names and first rows."""
    samples, unused = [], []
    series = _numbered_series(folder)
    if len(series) > MOST_FILES:
        raise InputError(f"{folder} holds over {MOST_FILES} data files. Name yours: --edges, --units and --outcomes.")
    for pattern, paths in series.items():
        try:
            samples.append(_series(pattern, paths) if len(paths) > 1 else _read_any(paths[0]))
        except InputError as error:
            unused.append(f"Passed over {error}")

    def take(*tests: Callable[[Sample], bool]) -> Sample | None:
        found = next((sample for test in tests for sample in samples if test(sample)), None)
        if found:
            samples.remove(found)
        return found

    def named(words: str) -> Callable[[Sample], bool]:
        return lambda sample: says(str(sample.path.relative_to(folder)), words)

    edges = take(lambda sample: named(_TIES)(sample) and not named(_UNITS)(sample), _holds_ties)
    outcomes = take(named(_OUTCOMES), lambda sample: sample.pattern is not None)
    units = take(lambda sample: named(_UNITS)(sample) and _holds_units(sample), _holds_units)
    outcomes = outcomes or take(lambda sample: bool(sample.of_kind("number")))
    if outcomes and not (edges or units) and _holds_units(outcomes):
        units = outcomes
    if outcomes and not outcomes.pattern and says(outcomes.path.relative_to(folder).parent.name, _OUTCOMES):
        outcomes = replace(outcomes, pattern=outcomes.path.with_name(f"*{outcomes.path.suffix}"))
    unused += [f"Passed over {sample.pattern or sample.path}." for sample in samples]
    return Files(_read_edges(edges.path) if edges else None, units, outcomes, True, unused)


def _series(pattern: Path, paths: list[Path]) -> Sample:
    """The largest file stands for them all, since it is the likeliest to show a unit twice."""
    return read_sample(max(paths, key=lambda path: path.stat().st_size), pattern=pattern)


def _numbered_series(folder: Path) -> dict[Path, list[Path]]:
    """The data files, with those whose names differ only in their digits under one pattern."""
    series = defaultdict(list)
    for path in _data_files(folder):
        series[path.with_name(re.sub(r"\d([\d_-]*\d)?", "*", glob.escape(path.name)))].append(path)
    return series


def _data_files(folder: Path) -> Iterator[Path]:
    for path in (*matching_files(folder / "*"), *matching_files(folder / "*" / "*")):
        top = path.relative_to(folder).parts[0]
        if SUFFIXES.fullmatch(path.suffix) and top != DEFAULT_NAME and not top.startswith("."):
            yield path


def _read_any(path: Path) -> Sample:
    """A graph file or a matrix as its ties, and anything else as a table."""
    with suppress(InputError):
        if (ties := read_sample(path, ties=True, header=None)).is_graph:
            return ties
    return read_sample(path)


def _read_edges(path: Path) -> Sample:
    """An edge list may have no header. Where the reader cannot tell, the draft names the columns, as a guess."""
    try:
        return read_sample(path, ties=True, header=None)
    except InputError:
        return read_sample(path, ties=True)


def _holds_ties(sample: Sample) -> bool:
    if sample.is_graph or len(sample.columns) < 2:
        return sample.is_graph
    first, second = sample.columns[:2]
    if says(first.name, "source|src|from|ego") and says(second.name, "target|dst|to|alter"):
        return True
    return not first.unique and not sample.of_kind("time") and first.overlap(second.values) > 0.3


def _holds_units(sample: Sample) -> bool:
    return not sample.pattern and any(column.unique for column in sample.columns[:2])
