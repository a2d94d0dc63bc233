"""A user's file as a table in DuckDB, whatever its format."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from netexp_core.arrays import Array
from netexp_core.errors import InputError, listing, suggestion

from ..duck import Connection
from ..spec import FileSection, NetworkSpec, column_key
from .account import FileAccount

BLANK = "blank"
_UNNAMED = re.compile(r"(Unnamed: \d+)?")  # as R and pandas head their row numbers


@dataclass(frozen=True)
class Request:
    """Which file to read, and what the spec says about it."""

    path: Path
    shown: Path  # the path to name in messages
    options: FileSection
    wanted: Sequence[str]  # the columns that the spec names; they mark the header
    header: bool | None = True  # None leaves it to the file
    line: str = "line"  # what messages call a line of the text

    @property
    def network(self) -> NetworkSpec | None:
        """The spec's section, if it is ties that are wanted."""
        return self.options if isinstance(self.options, NetworkSpec) else None

    def refusal(self, message: str) -> InputError:
        return InputError(f"{self.shown}: {message}")

    def damaged(self, error: BaseException) -> InputError:
        cause = str(error).partition("\n")[0][:200]
        return self.refusal(f"the file is damaged or incomplete ({cause}). Export it again.")

    def too_large(self, most: int) -> InputError:
        return self.refusal(f"it holds more than {most / 1024**3:g} GB when unpacked. Convert it to Parquet.")

    def part(self, key: str, names: Sequence[str]) -> str:
        """Which of the file's sheets or tables to read: the one that the spec's `key` names, or the only one."""
        if not names:
            raise self.refusal("the file holds no table. Export it again.")
        if (wanted := getattr(self.options, key)) is None:
            if len(names) > 1:
                raise self.refusal(f"the file holds {listing(names)}. Name one of them in `{key}`.")
            return names[0]
        found = [name for name in names if name == wanted] or [n for n in names if column_key(n) == column_key(wanted)]
        if len(found) != 1:
            raise self.refusal(f"`{key}` is {wanted!r}, which the file does not hold. {suggestion(wanted, names)}")
        return found[0]


@dataclass(frozen=True)
class Graph:
    """What a graph file or a matrix says besides its ties."""

    nodes: Sequence[str]  # those without ties too
    directed: bool
    weight: str | None  # the column of weights


@dataclass(frozen=True)
class Table:
    """The rows stand in the relation `cells`: their position in `row`, then the columns `c0`, `c1` and so on.

    No name from the file or the spec is ever part of a query.
    """

    connection: Connection
    request: Request
    names: Sequence[str]
    place: Callable[[int], str]  # where a user finds the row at this position
    skipped: Mapping[str, int] = field(default_factory=dict)  # lines that are not in `cells`, by reason
    decimal_points: bool = True  # false where 1.234 may well mean 1234
    labelled: Collection[int] = ()  # the columns in which value labels stand for codes
    graph: Graph | None = None

    @property
    def named(self) -> list[int]:
        """The columns that have a name."""
        return [i for i, name in enumerate(self.names) if not _UNNAMED.fullmatch(name)]

    def column(self, name: str) -> int:
        """Find a column by its exact name, or else whatever its letter case and spaces."""
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if column_key(own) == column_key(name)]
        if len(found) > 1:
            raise self.request.refusal(f"{len(found)} columns are named {name!r}. Rename all but one.")
        if not found:
            hint = suggestion(name, self.names)
            if not hint.endswith("?"):
                hint = f"The header has {listing(self.names)}. Correct the name in the spec or in the header."
            raise self.request.refusal(f"there is no column {name!r}. {hint}")
        return found[0]

    def type_of(self, column: int) -> str:
        """DuckDB's name for the column's type, in lower case."""
        return self.connection.sql(f"SELECT c{column} FROM cells").types[0].id

    def fetch(self, expression: str) -> Array:
        """One value a row, in the file's order."""
        return self.connection.execute(f"SELECT {expression} AS value FROM cells").fetchnumpy()["value"]

    def summarise(self, aggregates: str, source: str = "cells") -> tuple[Any, ...]:
        return self.connection.execute(f"SELECT {aggregates} FROM {source}").fetchall()[0]

    def first_row(self, condition: str) -> int | None:
        """The first row that meets the condition, if any does."""
        # Numbering the rows of a Parquet file is slow, so that waits until there is one to find.
        if not self.connection.execute(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall():
            return None
        return int(self.connection.execute(f"SELECT row FROM cells WHERE {condition} LIMIT 1").fetchall()[0][0])

    def refusal(self, row: int, column: int, problem: str) -> InputError:
        """An error that points at one cell. `problem` continues the sentence "column 'age' has '12 years'"."""
        (value,) = self.summarise(f"c{column}::VARCHAR", f"cells WHERE row = {int(row)}")
        value = (value or "").strip()
        cell = f"has {value[:60]!r}" if value else "is blank"
        return InputError(f"{self.request.shown}, {self.place(row)}: column {self.names[column]!r} {cell}{problem}")

    def account(self, role: str, used: int, merged: int, left_out: Mapping[str, int]) -> FileAccount:
        reasons = Counter(self.skipped) + Counter({reason: int(count) for reason, count in left_out.items()})
        rows = self.summarise("count(*)")[0] + sum(self.skipped.values())
        return FileAccount(role, str(self.request.shown), rows, int(used), int(merged), dict(reasons))


def numbered_row(row: int) -> str:
    return f"row {row + 1:,}"


def load_columns(connection: Connection, columns: Sequence[Sequence[str]]) -> None:
    """Make columns of text the relation `cells`."""
    arrays = {f"c{i}": np.array(column, dtype=object) for i, column in enumerate(columns)}
    connection.register("given", {"row": np.arange(len(columns[0])), **arrays})
    texts = ", ".join(f"nullif({name}::VARCHAR, '') AS {name}" for name in arrays)
    connection.execute(f"CREATE TABLE cells AS SELECT row, {texts} FROM given")


def trimmed(column: int) -> str:
    """SQL for a column as text without surrounding space, and empty where it is null."""
    return f"trim(coalesce(c{column}::VARCHAR, ''), ' \t\n\u00a0\u202f\u3000')"
