"""What the first rows of a file hold, column by column."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from netexp_core.arrays import Ints
from netexp_core.errors import InputError
from netexp_core.labels import MISSING, as_text

from ..reading.formats import open_table
from ..reading.labels import read_labels
from ..reading.numbers import number_expressions
from ..reading.table import Request, Table
from ..reading.times import holds_times
from ..spec import FileSection, NetworkSpec, column_key

ROWS = 100_000

Kind = Literal["number", "time", "text", "unclear"]


def says(name: str, words: str) -> bool:
    """Whether a name, in snake or camel case or with spaces, has a word that matches the pattern."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return bool(re.search(rf"(?<![a-z])({words})(?![a-z])", column_key(spaced)))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    kind: Kind  # "unclear" where the reader would refuse it as numbers, though it is mostly numbers
    codes: Ints  # each row's place among the distinct values, or MISSING
    values: frozenset[str]

    @cached_property
    def unique(self) -> bool:
        return len(self.values) == np.count_nonzero(self.codes != MISSING)

    def overlap(self, values: frozenset[str]) -> float:
        """The share of all the values, here and in `values`, that are in both."""
        return len(self.values & values) / len(self.values | values)

    def decides(self, other: "Column") -> bool:
        """Whether rows that agree in this column always agree in the other."""
        return np.unique([self.codes, other.codes], axis=1).shape[1] == len(np.unique(self.codes))


@dataclass(frozen=True)
class Sample:
    path: Path
    columns: list[Column]  # those with a name of their own and some value
    pattern: Path | None  # of the series of files that this is one of
    is_graph: bool  # a graph file or a matrix, whose ends the spec does not name

    def of_kind(self, *kinds: Kind) -> list[Column]:
        return [column for column in self.columns if column.kind in kinds]


def read_sample(path: Path, *, ties: bool = False, header: bool | None = True, pattern: Path | None = None) -> Sample:
    with open_table(Request(path, path, NetworkSpec(edges=path) if ties else FileSection(), [], header)) as table:
        # A temporary table hides the view of the same name from the readers of columns.
        table.connection.execute(f"CREATE TEMP TABLE cells AS FROM cells LIMIT {ROWS}")
        columns = [_column(table, at) for at in table.named if table.names.count(table.names[at]) == 1]
    if not (columns := [column for column in columns if column.values]):
        raise InputError(f"{path}: no column has both a name and a value. Write its section of the spec by hand.")
    return Sample(path, columns, pattern, table.graph is not None)


def _column(table: Table, at: int) -> Column:
    codes, levels = read_labels(table, at)
    return Column(table.names[at], _kind(table, at), codes, frozenset(as_text(levels).tolist()))


def _kind(table: Table, at: int) -> Kind:
    if holds_times(table, at):
        return "time"
    try:
        return "number" if number_expressions(table, [at], or_categories=[at]) else "text"
    except InputError:
        return "unclear"
